"""Transposed convolutions, for every format.

The output is cut from blocks the size of the strides. A plain convolution gives
each block as one pixel, with a set of channels for each of its positions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from qconv import v1
from qconv._tensors import Array
from qconv.importer import chains
from qconv.importer.errors import require
from qconv.importer.sizes import Shape

# The weights grow with the strides and with the dilations.
_MAX_STEP = 64


@dataclass(frozen=True)
class TransposedConv:
    """Each sequence has a value for the height, and one for the width."""

    input_sizes: Sequence[int]
    output_sizes: Sequence[int]
    # What is cut from the top and the left of the whole result.
    crops: Sequence[int]
    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int] = (1, 1)
    groups: int = 1

    def __post_init__(self) -> None:
        steps = [*self.strides, *self.dilations]
        require(
            max(steps) <= _MAX_STEP,
            f"got a stride or a dilation of {max(steps)}, expected at most {_MAX_STEP}",
        )
        require(
            min(self.output_sizes) > 0,
            f"got an output of {list(self.output_sizes)}, expected positive sizes",
        )

    def _taps(self, axis: int) -> int:
        """Of the plain convolution."""
        return (self.kernel[axis] - 1) * self.dilations[axis] // self.strides[axis] + 1

    def _blocks(self, axis: int) -> range:
        """Those that the output needs, and any that cannot be left uncomputed."""
        crop, stride = self.crops[axis], self.strides[axis]
        last = (crop + self.output_sizes[axis] - 1) // stride
        first = min(crop // stride, self._taps(axis) - 1)
        return range(first, max(last + 1, self.input_sizes[axis]))

    def window(self) -> v1.Window:
        before = [self._taps(axis) - 1 - self._blocks(axis).start for axis in (0, 1)]
        after = [self._blocks(axis).stop - self.input_sizes[axis] for axis in (0, 1)]
        return v1.Window(pads=before + after)

    def weights(self, stated: Array, zero_points: npt.ArrayLike) -> Array:
        """From OHWI to OHWI. There is one zero point, or one for each filter."""
        (down, across), rows, columns = self.strides, self._taps(0), self._taps(1)
        depth = stated.shape[3]
        whole = np.empty(
            (len(stated), rows * down, columns * across, depth), stated.dtype
        )
        whole[...] = np.reshape(zero_points, (-1, 1, 1, 1))
        spread = whole[:, :: self.dilations[0], :: self.dilations[1]]
        spread[:, : self.kernel[0], : self.kernel[1]] = stated
        whole = whole.reshape(self.groups, -1, rows, down, columns, across, depth)
        whole = whole[:, :, ::-1, :, ::-1].transpose(0, 3, 5, 1, 2, 4, 6)
        return whole.reshape(-1, rows, columns, depth)

    def per_filter(self, values: Array) -> Array:
        """Repeats a value for each filter, in the order of `weights`."""
        grouped = values.reshape(self.groups, -1)
        return np.tile(grouped, math.prod(self.strides)).ravel()

    def interleaving(self, channels: int) -> chains.Chain:
        """From the plain convolution's output to the result, both NHWC."""
        down, across = self.strides
        rows, columns = self._blocks(0), self._blocks(1)
        block, order = [down, across * channels], [0, 1, 3, 2, 4]
        if self.groups > 1:
            block = [self.groups, down, across, channels // self.groups]
            order = [0, 1, 4, 2, 5, 3, 6]
        whole: Shape = (len(rows) * down, len(columns) * across, channels)
        chain: chains.Chain = [
            chains.reshape([len(rows), len(columns), *block]),
            chains.transpose(order),
            chains.reshape(whole),
        ]
        if whole[:2] != tuple(self.output_sizes):
            top = self.crops[0] - rows.start * down
            left = self.crops[1] - columns.start * across
            sizes = [*self.output_sizes, channels]
            chain.append(v1.Slice(starts=[top, left, 0], sizes=sizes))
        return chain
