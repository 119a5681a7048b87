"""Evaluates operators on constants: arithmetic on shapes, and on weights."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from qconv._tensors import Array
from qconv.importer.errors import require
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN, Shape, widen
from qconv.importer.tflite import shapes
from qconv.importer.tflite.graph import (
    EIGHT_BIT,
    INDEX_TYPES,
    Graph,
    check_type,
    constant,
    integers,
    quantization,
)
from qconv.importer.tflite.reader import Operator, Tensor

_Fold = Callable[[Operator, list[Array]], Array]

# What a model file could hold.
_MAX_BYTES = 2**31


def _tiled(values: Array, counts: Sequence[int]) -> Array:
    size = values.nbytes * math.prod(counts)
    require(size <= _MAX_BYTES, f"it makes a constant of {size} bytes")
    return np.tile(values, counts)


def _broadcast(values: Array, shape: Sequence[int]) -> Array:
    sizes = zip(widen(values.shape, len(shape)), shape, strict=True)
    return _tiled(values, [new if old == 1 else 1 for old, new in sizes]).reshape(shape)


MOVES: dict[str, _Fold] = {
    **dict.fromkeys(
        ["RESHAPE", "SQUEEZE", "EXPAND_DIMS"],
        lambda op, x: x[0].reshape(shapes.reshaped(op)),
    ),
    **dict.fromkeys(
        ["SLICE", "STRIDED_SLICE"], lambda op, x: x[0][shapes.slice_index(op)]
    ),
    "BROADCAST_TO": lambda op, x: _broadcast(x[0], integers(op.input(1))),
    "GATHER": lambda op, x: np.take(x[0], x[1].astype(np.int64), op.option("Axis")),
    "TILE": lambda op, x: _tiled(x[0], integers(op.input(1))),
    "TRANSPOSE": lambda op, x: x[0].transpose(integers(op.input(1))),
}
JOINS: dict[str, _Fold] = {
    "CONCATENATION": lambda op, x: np.concatenate(x, op.option("Axis")),
    "PACK": lambda op, x: np.stack(x, op.option("Axis")),
}
_ARITHMETIC: dict[str, _Fold] = {
    "ADD": lambda _, x: x[0] + x[1],
    "SUB": lambda _, x: x[0] - x[1],
    "MUL": lambda _, x: x[0] * x[1],
    "FLOOR_DIV": lambda _, x: x[0] // x[1],
    "CAST": lambda _, x: x[0],
    "SIGN": lambda _, x: np.sign(x[0]),
    "REDUCE_PROD": lambda op, x: np.prod(
        x[0], tuple(integers(op.input(1))), keepdims=bool(op.option("KeepDims"))
    ),
}


def _dequantized(weights: Tensor) -> Array:
    values = constant(weights)
    if weights.type == "float16":
        return values
    require(weights.scales.size, f"{weights.name!r} has no scale")
    shape = [1] * values.ndim
    if weights.scales.size > 1:
        shape[weights.quantized_axis] = -1
    steps = values - weights.zero_points.reshape(shape)
    return np.asarray(steps.astype(np.float32) * weights.scales.reshape(shape))


def _shape(graph: Graph, op: Operator) -> Shape:
    x = op.input(0)
    if OPEN not in x.shape:
        return x.shape
    op.output.holds_stand_ins = True
    return (graph.batch, *graph.arrangement(x)[1].stand_ins)


def _evaluate(graph: Graph, op: Operator) -> Array | None:
    inputs, y = op.all_inputs(), op.output
    if op.kind == "SHAPE" and y.type in INDEX_TYPES:
        return np.array(_shape(graph, op))
    if not inputs or any(tensor.data is None for tensor in inputs):
        return None
    if op.option("FusedActivationFunction") or op.option("BatchDims"):
        return None
    values = [constant(tensor) for tensor in inputs]
    types = {inputs[0].type, y.type}
    y.holds_stand_ins = any(tensor.holds_stand_ins for tensor in inputs)
    is_filled = op.kind in ("BROADCAST_TO", "FILL", "TILE")
    require(not (y.holds_stand_ins and is_filled), NEEDS_FIXED_SIZE)
    if op.kind in MOVES and len(types) == 1:
        return MOVES[op.kind](op, values)
    if op.kind == "FILL" and op.input(1).type == y.type:
        return _broadcast(values[1], integers(inputs[0]))
    if op.kind == "DEQUANTIZE" and y.type == "float32":
        check_type(inputs[0], *EIGHT_BIT, "float16")
        return _dequantized(inputs[0])
    if op.kind in JOINS and all(
        (t.type, quantization(t)) == (y.type, quantization(y)) for t in inputs
    ):
        return JOINS[op.kind](op, values)
    if op.kind in _ARITHMETIC and types <= {*INDEX_TYPES, "float32"}:
        return _ARITHMETIC[op.kind](op, values)
    return None


def fold(graph: Graph, op: Operator) -> bool:
    """Makes the operator's output a constant, if it can."""
    result = _evaluate(graph, op)
    if result is not None:
        op.output.data = np.asarray(result).astype(op.output.type)
        op.output.shape = op.output.data.shape
    return result is not None
