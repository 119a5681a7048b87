"""Recognizes convolutions of signs with signs, for every format."""

from collections.abc import Sequence

import numpy as np

from qconv import v1
from qconv._tensors import Array

# A function of the sign alone is known by its values at these.
SIGNS = np.array([-1, 0, 1], np.float32)

# Training code writes a weight as (sign - w) + w, which float32 rounds. This is
# within the tolerance of a float convolution.
_MAGNITUDE_TOLERANCE = 2**-17
_PAD_MODES = {
    0: v1.PAD_MODE_ZERO,
    -1: v1.PAD_MODE_MINUS_ONE,
    1: v1.PAD_MODE_PLUS_ONE,
}


def as_multiple_of_sign(inputs: Array, outputs: Array) -> tuple[float, int] | None:
    """If the tabulated function is one: the factor, and the sign it gives 0."""
    if outputs.dtype != np.float32:
        return None
    nonzero = inputs != 0
    factors = outputs[nonzero] * np.sign(inputs[nonzero])
    factor, at_zero = float(factors[0]), float(outputs[~nonzero][0])
    if factor == 0 or (factors != factor).any() or at_zero / factor not in (-1, 0, 1):
        return None
    return factor, int(at_zero / factor)


def filter_magnitudes(weights: Array) -> Array | None:
    """If each filter's weights, along the axes after the first, have only one."""
    if not weights.size:
        return None
    ordered = np.sort(np.abs(weights).reshape(len(weights), -1))
    middle = ordered[:, ordered.shape[1] // 2]
    spread = ordered[:, -1] - ordered[:, 0]
    return middle if (spread <= middle * _MAGNITUDE_TOLERANCE).all() else None


def absorb_border(layer: v1.BinaryConv, pads: Sequence[int], sign: float) -> bool:
    """Has `layer` add a border of `sign` to its input, if it can.

    `pads` are the top, left, bottom and right.
    """
    window = layer.window
    is_explicit = window.auto_pad in (v1.AUTO_PAD_UNSPECIFIED, v1.AUTO_PAD_VALID)
    if not is_explicit or sign not in _PAD_MODES or (sign and any(window.pads)):
        return False
    layer.pad_mode = _PAD_MODES[int(sign)]
    window.auto_pad = v1.AUTO_PAD_UNSPECIFIED
    window.pads[:] = np.add(window.pads or 0, pads).tolist()
    return True
