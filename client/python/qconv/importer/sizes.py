"""Arithmetic on shapes that may have open sizes, for every format."""

from collections.abc import Sequence

import numpy as np

from qconv import v1
from qconv._tensors import Array
from qconv.importer.errors import require

Shape = tuple[int, ...]
# A size that each request chooses.
OPEN = -1

NEEDS_FIXED_SIZE = "it needs a fixed height and width, which --shape can give"
GOT_OPEN_SIZE = "got an open size, expected a fixed one, which --shape can give"

SAME = (v1.AUTO_PAD_SAME_UPPER, v1.AUTO_PAD_SAME_LOWER)


def batch_advice(batch: int) -> str:
    """Ends the refusal of a node that some fixed batch may suit."""
    return "; --shape can fix the batch" if batch == OPEN else ""


def widen(shape: Sequence[int], rank: int) -> Shape:
    """With axes of size 1 in front."""
    return (1,) * (rank - len(shape)) + tuple(shape)


def broadcast(first: Shape, second: Shape) -> Shape:
    rank = max(len(first), len(second))
    pairs = zip(widen(first, rank), widen(second, rank), strict=True)
    sizes = [set(pair) - {1} for pair in pairs]
    require(
        all(len(each - {OPEN}) <= 1 for each in sizes),
        f"got the shapes {list(first)} and {list(second)}, which do not broadcast",
    )
    return tuple(max(each, default=1) for each in sizes)


def cut_size(size: int, part: slice) -> int:
    return OPEN if size == OPEN else len(range(size)[part])


def spans(window: v1.Window, kernel: Sequence[int]) -> list[int]:
    """The height and width that the dilated kernel covers."""
    gaps = window.dilations or [1, 1]
    return [(taps - 1) * gap + 1 for taps, gap in zip(kernel, gaps, strict=True)]


def output_sizes(
    window: v1.Window,
    kernel: Sequence[int],
    sizes: Sequence[int],
    *,
    ceil_mode: bool = False,
) -> Shape:
    """The height and width that a convolution or a pool makes of `sizes`."""
    strides, pads = window.strides or [1, 1], window.pads or [0] * 4
    result = []
    for size, span, stride, before, after in zip(
        sizes, spans(window, kernel), strides, pads[:2], pads[2:], strict=True
    ):
        if size == OPEN:
            count = OPEN
        elif window.auto_pad in SAME:
            count = -(-size // stride)
        else:
            padded = before + size + after
            require(
                span <= padded, f"kernel: got {span} across, expected at most {padded}"
            )
            steps, rest = divmod(padded - span, stride)
            count = steps + 1
            # One more window overhangs, unless it would start in the padding.
            if ceil_mode and rest and count * stride < before + size:
                count += 1
        result.append(count)
    return tuple(result)


def shrink(constant: Array, beside: Shape) -> Array:
    """Undoes the broadcasting of a float operand to the shape of the other one."""
    # Above 4 axes, the middle ones cannot be broadcast one by one.
    if constant.dtype != np.float32 or not constant.ndim <= len(beside) <= 4:
        return constant
    for axis in range(-constant.ndim, 0):
        if constant.shape[axis] == beside[axis] > 1:
            first = constant.take([0], axis)
            if (constant.view(np.uint32) == first.view(np.uint32)).all():
                constant = first
    return constant
