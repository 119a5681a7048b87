"""Binary convolution equals OpenVINO's BinaryConvolution on the CPU."""

import numpy as np
import pytest

import openvino_binary
from layer_file import read_layers
from messages import tensor, to_array
from random_layers import random_layer

PAD_MODES = {0: "PAD_MODE_ZERO", 1: "PAD_MODE_PLUS_ONE", -1: "PAD_MODE_MINUS_ONE"}


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("pad_value", PAD_MODES)
def test_random_layers(call, pad_value, seed):
    rng = np.random.default_rng([seed, pad_value + 1])
    # OpenVINO has no groups, refuses wider pads, and mishandles pixels that do not
    # fill whole bytes. onnxruntime_test.py covers those layers.
    layer = random_layer(rng, grouped=False, channel_multiple=8, max_pad=2)
    if pad_value == 0 and layer.dilations[1] > 1:
        # At a stride of 3, OpenVINO's sums here differ from a plain convolution's.
        layer.strides[1] = min(layer.strides[1], 2)
    x = rng.integers(-2, 3, layer.input_shape).astype(np.float32)
    w = rng.random(layer.weights_shape) < 0.5
    model = openvino_binary.compile_layer(
        x.shape, w, pad_value=pad_value, **layer.window
    )
    expected = model(x)[0]

    conv = {
        "weights": tensor(w, "OIHW"),
        "window": layer.window,
        "pad_mode": PAD_MODES[pad_value],
    }
    for image in x, x > 0:
        reply = call("Convolve", input=tensor(image, "NCHW"), binary_conv=conv)
        np.testing.assert_array_equal(to_array(reply.output), expected, str(layer))


def test_the_benchmark_prints_every_row(capsys):
    openvino_binary.print_table(threads=1, batch=2, seconds=1e-6, rounds=1)
    table = capsys.readouterr().out
    assert "| 56x56x64->128 3x3 s2 *1 |" in table
    assert table.count(" *") == sum(row.is_binary for row in read_layers())
