"""What operators that move elements mean, in numpy's terms."""

import math
from types import EllipsisType

import numpy as np

from qconv.importer.errors import require
from qconv.importer.sizes import Shape
from qconv.importer.tflite.graph import fixed_shape, integers
from qconv.importer.tflite.reader import Operator

Index = tuple[slice | int | EllipsisType | None, ...]


def stated_sizes(op: Operator) -> list[int]:
    """Of a RESHAPE. One of them may be -1."""
    stated = op.optional_input(1)
    if stated is not None and len(stated.shape) == 1:
        return integers(stated)
    return list(op.options.get("NewShape", []))


def reshaped(op: Operator) -> Shape:
    """The output's shape, for RESHAPE, SQUEEZE and EXPAND_DIMS."""
    # A view of one element, on which numpy checks the arguments.
    probe = np.broadcast_to(np.int8(0), fixed_shape(op.input(0)))
    if op.kind == "SQUEEZE":
        return probe.squeeze(tuple(op.options.get("SqueezeDims", ())) or None).shape
    if op.kind == "EXPAND_DIMS":
        return np.expand_dims(probe, integers(op.input(1))).shape
    sizes = stated_sizes(op)
    known = math.prod(size for size in sizes if size != -1)
    shape = tuple(probe.size // max(known, 1) if s == -1 else s for s in sizes)
    if math.prod(shape) != probe.size or min(shape, default=0) < 0:
        raise ValueError(f"shape: got {sizes}, expected one of {probe.size} elements")
    return shape


def slice_index(op: Operator) -> Index:
    """What SLICE or STRIDED_SLICE would put between brackets."""
    starts, stops = integers(op.input(1)), integers(op.input(2))
    if op.kind == "SLICE":
        return tuple(
            slice(start, None if size == -1 else start + size)
            for start, size in zip(starts, stops, strict=True)
        )
    index: list[slice | int | EllipsisType | None] = []
    sizes, steps = op.input(0).shape, integers(op.input(3))
    # What is refused here, LiteRT reads otherwise than TensorFlow or leaves unwritten.
    is_plain = len(steps) == len(sizes) and not (
        op.option("EllipsisMask") or op.option("NewAxisMask")
    )
    require(is_plain or not op.option("Offset"), "offset needs one index an axis")
    for axis, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        ellipsis, new, shrink, from_edge, to_edge = (
            op.option(f"{mask}Mask") >> axis & 1
            for mask in ("Ellipsis", "NewAxis", "ShrinkAxis", "Begin", "End")
        )
        part = slice(None if from_edge else start, None if to_edge else stop, step)
        # Of several masks the first of these counts, as in TensorFlow.
        if ellipsis or new:
            index.append(... if ellipsis else None)
        elif shrink:
            require(step > 0, f"index {axis} shrinks its axis with a negative stride")
            index.append(part.start or 0)
        elif op.option("Offset"):
            index.append(_from_offset(part, stop, fixed_shape(op.input(0))[axis]))
        else:
            index.append(part)
    is_empty = len(index) - index.count(None) > len(sizes)
    require(... not in index[:-1] or not is_empty, "its ellipsis stands for no axis")
    return tuple(index)


def _from_offset(part: slice, offset: int, size: int) -> slice:
    """The end is `offset` past the start, once that is masked and clamped."""
    start, edge, step = slice(part.start, None, part.step).indices(size)
    end = start + offset
    # LiteRT sizes the output by the offset alone, and fills it by the bounds.
    fits = end == edge if part.stop is None else 0 <= end <= size
    require(
        fits and start >= 0,
        f"the offset {offset} from {start} misses the end of the slice",
    )
    return slice(start, None if end < 0 else end, step)


def for_each_axis(rank: int, index: Index) -> Index:
    """A valid `index` without its new axes, and with its ellipsis spelt out."""
    parts = [part for part in index if part is not None]
    if ... not in parts:
        parts.append(...)
    at = parts.index(...)
    parts[at : at + 1] = [slice(None)] * (rank + 1 - len(parts))
    return tuple(parts)


def ranges(shape: Shape, index: Index) -> list[range]:
    """The positions that a valid `index` takes along each axis."""
    taken = []
    for size, part in zip(shape, for_each_axis(len(shape), index), strict=True):
        if isinstance(part, slice):
            taken.append(range(size)[part])
        elif isinstance(part, int):
            taken.append(range(part % size, part % size + 1))
    return taken
