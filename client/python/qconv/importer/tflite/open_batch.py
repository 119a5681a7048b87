"""Follows an open batch through shapes, and refuses what would depend on its size.

The model is converted for one image, so an open batch is evaluated as 1. That is
right for the size of an axis, and wrong for a number to compute with.

A number's power is k if a batch of N makes it N^k times what it is for one image,
and NaN if it depends on N in another way. Both the sizes of axes and the elements
of evaluated constants have powers.
"""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np

from qconv._tensors import Array
from qconv.importer.errors import require
from qconv.importer.sizes import OPEN, batch_advice
from qconv.importer.tflite import folding, shapes
from qconv.importer.tflite.graph import INDEX_TYPES, constant, integers
from qconv.importer.tflite.reader import Operator, Tensor

_USES_SIZE = f"it takes the size of an open batch as a value{batch_advice(OPEN)}"
_MIXES = f"it mixes the images of the batch{batch_advice(OPEN)}"

# The input from which each takes the sizes of its result.
_SIZES_INPUT = {"BROADCAST_TO": 1, "FILL": 0, "RESHAPE": 1, "TILE": 1}
_SLICES = ("SLICE", "STRIDED_SLICE")
_DIVISIONS = ("DIV", "FLOOR_DIV")
# Their second input lists axes. Only a total changes if its elements are repeated.
_TOTALS = ("REDUCE_PROD", "SUM")
_REDUCTIONS = (*_TOTALS, "ARG_MAX", "ARG_MIN", "MEAN", "REDUCE_MAX", "REDUCE_MIN")
_ALONG_LAST_AXIS = ("L2_NORMALIZATION", "LOG_SOFTMAX", "SOFTMAX")


def _sliced_axes(op: Operator) -> Iterator[tuple[int | None, int | None, bool]]:
    """Each axis of a slice's input or output.

    That is its place in the bounds, its place in the input, and whether it is kept.
    """
    index, axes = shapes.slice_index(op), iter(range(len(op.input(0).shape)))
    stated = sum(part not in (None, ...) for part in index)
    for place, part in enumerate(index):
        if part is ...:
            for _ in range(len(op.input(0).shape) - stated):
                yield None, next(axes), True
        else:
            yield place, None if part is None else next(axes), not isinstance(part, int)
    for axis in axes:
        yield None, axis, True


def _aligned(axes: Array, rank: int) -> Array:
    """For a result that broadcasts these axes, or else has the batch first."""
    if len(axes) <= rank:
        return np.pad(axes, (rank - len(axes), 0))
    return np.pad([axes.sum()], (0, rank))[:rank]


class OpenBatch:
    def __init__(self, inputs: Iterable[Tensor]) -> None:
        # Both leave out the tensors whose powers are all 0.
        self._axes: dict[Tensor, Array] = {
            x: np.eye(len(x.shape))[0]
            for x in inputs
            # Another stated size fixes the batch of the converted model.
            if x.has_open_batch and x.shape[0] == 1
        }
        self._elements: dict[Tensor, Array] = {}

    def follow(self, op: Operator) -> None:
        """Takes each operator once it has been evaluated or converted."""
        if not any(x in self._axes or x in self._elements for x in op.all_inputs()):
            return
        powers = self._result_elements(op)
        if op.output.data is None:
            require(not powers.any(), _USES_SIZE)
            require(not self._combines_images(op), _MIXES)
        elif powers.any():
            # Each multiple of 0 is 0.
            powers = np.where((op.output.data == 0) & ~np.isnan(powers), 0, powers)
            if powers.any():
                self._elements[op.output] = powers
        for y in op.outputs:
            if (axes := self._result_axes(op, len(y.shape))).any():
                self._axes[y] = axes
            if y.data is None:
                self.check_result(y)

    def check_result(self, y: Tensor) -> None:
        """For a tensor that the converted model is to compute."""
        require(y not in self._elements, _USES_SIZE)
        require(np.nansum(self._axes_of(y)) <= 1, _MIXES)

    def _axes_of(self, x: Tensor) -> Array:
        return self._axes.get(x, np.zeros(len(x.shape)))

    def _elements_of(self, x: Tensor) -> Array:
        return self._elements.get(x, np.broadcast_to(0.0, constant(x).shape))

    def _combines_images(self, op: Operator) -> bool:
        """Whether it reduces or normalizes an axis that grows with the batch."""
        x = op.input(0)
        axes = self._axes_of(x)
        if op.kind in _TOTALS or (op.kind in _REDUCTIONS and x.data is None):
            return bool(axes[integers(op.input(1))].any())
        if op.kind == "BATCH_MATMUL":
            return bool(axes[-2 if op.option("AdjX") else -1])
        return op.kind in _ALONG_LAST_AXIS and bool(axes[-1:].any())

    def _takes_only_sizes(self, op: Operator, index: int) -> bool:
        """Whether the powers in that input do no more than size the result."""
        powers = self._elements_of(op.input(index))
        if op.kind == "TRANSPOSE_CONV" and index == 0:
            return not powers[1:].any()
        if op.kind in _SLICES and index == 2:
            # An end may grow with its axis, as in x[:batch].
            axes, ignored = self._axes_of(op.input(0)), op.option("EndMask")
            return all(
                powers[place] in (0, axes[axis]) or ignored >> place & 1
                for place, axis, _ in _sliced_axes(op)
                if place is not None and axis is not None
            )
        return _SIZES_INPUT.get(op.kind) == index

    def _result_elements(self, op: Operator) -> Array:
        """Their powers, which may need broadcasting."""
        inputs, unknown = op.all_inputs(), np.array(np.nan)
        if op.kind == "SHAPE":
            return self._axes_of(op.input(0))
        if op.output.data is not None and self._combines_images(op):
            return unknown
        varying = [
            index
            for index, x in enumerate(op.inputs)
            if x in self._elements and not self._takes_only_sizes(op, index)
        ]
        if not varying:
            return np.array(0.0)
        if any(x.data is None for x in inputs):
            return unknown
        powers, values = [*map(self._elements_of, inputs)], [*map(constant, inputs)]
        if op.kind == "FILL":
            return powers[1]
        if op.kind in folding.JOINS:
            return folding.JOINS[op.kind](op, powers)
        if op.kind in folding.MOVES and varying == [0]:
            return folding.MOVES[op.kind](op, [powers[0], *values[1:]])
        if op.kind == "REDUCE_PROD" and varying == [0]:
            totals = powers[0].sum(tuple(integers(op.input(1))))
            return np.reshape(totals, op.output.shape)
        return _of_arithmetic(op, powers, values)

    def _result_axes(self, op: Operator, rank: int) -> Array:
        """The powers of the sizes of an output that has `rank` axes."""
        axes = self._axes_of(op.input(0))
        if op.kind == "SHAPE":
            return np.zeros(rank)
        if op.kind == "RESHAPE":
            return self._reshaped_axes(op)
        if op.kind in _SIZES_INPUT:
            sizes = self._elements_of(op.input(_SIZES_INPUT[op.kind])).ravel()
            return sizes + axes if op.kind == "TILE" else sizes
        if op.kind in _SLICES:
            kept = [axis for _, axis, is_kept in _sliced_axes(op) if is_kept]
            return np.array([0 if axis is None else axes[axis] for axis in kept])
        if op.kind == "TRANSPOSE":
            return axes[integers(op.input(1))]
        if op.kind == "GATHER":
            at = op.option("Axis") % len(axes)
            return np.hstack([axes[:at], self._axes_of(op.input(1)), axes[at + 1 :]])
        if op.kind in ("EXPAND_DIMS", "PACK"):
            (at,) = [op.option("Axis")] if op.kind == "PACK" else integers(op.input(1))
            return np.insert(axes, at % rank, 0)
        if op.kind == "UNPACK":
            return np.delete(axes, op.option("Axis"))
        if op.kind == "SQUEEZE":
            ones = [axis for axis, size in enumerate(op.input(0).shape) if size == 1]
            return np.delete(axes, op.options.get("SqueezeDims") or ones)
        if op.kind in _REDUCTIONS:
            is_reduced = np.zeros(len(axes), bool)
            is_reduced[integers(op.input(1))] = True
            keeps_axes = rank == len(axes)
            return np.where(is_reduced, 0, axes) if keeps_axes else axes[~is_reduced]
        each = (_aligned(self._axes_of(x), rank) for x in op.all_inputs())
        return reduce(np.maximum, each)

    def _reshaped_axes(self, op: Operator) -> Array:
        sizes, stated = np.array(shapes.stated_sizes(op)), op.optional_input(1)
        powers = np.zeros(len(sizes))
        if stated in self._elements and len(stated.shape) == 1:
            powers = self._elements[stated]
        # An earlier reshape may have spelt out the batch as 1.
        rest = np.maximum(self._axes_of(op.input(0)).sum() - powers.sum(), 0)
        return np.where(sizes == -1, rest, powers)


def _of_arithmetic(op: Operator, powers: list[Array], values: list[Array]) -> Array:
    """The powers of the elements that an operator computes from constants."""
    first, last = powers[0], powers[-1]
    is_rounded = op.output.type in INDEX_TYPES or op.kind == "FLOOR_DIV"
    if op.kind == "MUL":
        return np.asarray(first + last)
    if op.kind in ("ADD", "SUB"):
        # Adding a 0 changes nothing, unless it is 0 for one image only.
        zeros = [(v == 0) & ~np.isnan(p) for v, p in zip(values, powers, strict=True)]
        return np.select([zeros[0], zeros[1] | (first == last)], [last, first], np.nan)
    if op.kind in _DIVISIONS:
        is_whole = (values[0] % values[1] == 0) & (first >= last)
        is_exact = is_whole | (first == last) | (not is_rounded)
        return np.where(is_exact, first - last, np.nan)
    if op.kind == "CAST":
        is_whole = (values[0] % 1 == 0) & (first >= 0)
        return np.where(is_whole | (first == 0) | (not is_rounded), first, np.nan)
    return np.where(np.isnan(first) | (op.kind != "SIGN"), np.nan, 0)
