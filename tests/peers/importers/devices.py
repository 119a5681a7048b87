"""Runs an imported model in every way that must give the same bytes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

import qconv
from qconv import v1

Tensors = Mapping[str, npt.NDArray[Any]]


def run_everywhere(
    client: qconv.Client, model: v1.Model, images: Sequence[Tensors]
) -> list[Tensors]:
    """Each image's outputs. Asserts that a batch of them, on either device, agrees."""
    served = client.create_model(model)
    singles = [client.run(served, image, device="cpu").outputs for image in images]
    batch = {name: np.concatenate([i[name] for i in images]) for name in images[0]}
    for device in ("cpu", "opencl"):
        result = client.run(served, batch, device=device)
        assert result.stats.device.startswith(device)
        assert not result.warnings
        for name, values in result.outputs.items():
            expected = np.concatenate([single[name] for single in singles])
            np.testing.assert_array_equal(values, expected, name, strict=True)
    return list(singles)
