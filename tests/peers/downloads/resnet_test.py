"""Trained ResNets beside ONNX Runtime: `./run pytest tests/peers/downloads`."""

import pytest
from onnx_comparison import inexact_operators
from recipes import onnx_networks
from recipes.float_networks import INPUT


@pytest.mark.parametrize("form", onnx_networks.FORMATS)
@pytest.mark.parametrize("name", onnx_networks.RESNETS)
def test_every_tensor_equals_onnx_runtime_s(client, name, form):
    path = onnx_networks.quantized_network(name, form)
    # Not the images that it was calibrated on.
    for seed in (100, 101):
        image = onnx_networks.random_image(seed)
        assert inexact_operators(client, path, {INPUT: image}) == []
