"""Follows functions of one 8-bit tensor, or of one sign, by tabulating them."""

from dataclasses import replace

import numpy as np

from qconv import v1
from qconv._tensors import Array
from qconv.importer.onnx.constants import evaluate
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.arithmetic import with_constant
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, Constant, Curve, Tensor
from qconv.importer.signs import SIGNS
from qconv.importer.sizes import shrink

COMPARISONS = frozenset(["Greater", "GreaterOrEqual", "Less", "LessOrEqual"])

# ONNX Runtime's sigmoid is 1/2 + x P(x^2) / Q(x^2). Highest powers first.
_SIGMOID_LIMIT = 18
_SIGMOID_P = [
    4.37031012579801e-11,
    1.15627324459942e-07,
    6.08574864600143e-05,
    8.51377133304701e-03,
    2.48287947061529e-01,
]
_SIGMOID_Q = [
    6.10247389755681e-13,
    5.76102136993427e-09,
    6.29106785017040e-06,
    1.70198817374094e-03,
    1.16817656904453e-01,
    9.93151921023180e-01,
]


def _polynomial(coefficients: list[float], x: Array) -> Array:
    """By fused multiply-adds: a product of two floats is exact as a double."""
    total = np.zeros_like(x)
    for coefficient in np.array(coefficients, FLOAT):
        total = (total.astype(np.float64) * x + coefficient).astype(FLOAT)
    return total


def _sigmoid(x: Array) -> Array:
    x = np.clip(x, -_SIGMOID_LIMIT, _SIGMOID_LIMIT)
    ratio = x * _polynomial(_SIGMOID_P, x * x) / _polynomial(_SIGMOID_Q, x * x)
    return np.asarray(np.clip(ratio + FLOAT.type(0.5), 0, 1))


def _apply(node: Node, arrays: list[Array | None]) -> Array:
    if node.op == "Sigmoid" and arrays[0] is not None:
        return _sigmoid(arrays[0])
    return evaluate(node, arrays)[0]


def _curve_of(x: Tensor) -> Curve | None:
    if x.affine and x.affine.per_tensor:
        codes = x.affine.codes()
        return Curve(x, x.affine.dequantize(codes), codes)
    return x.curve


def _continued(graph: Graph, node: Node) -> Curve | None:
    """If the operands are curves of one source, and scalars."""
    values = [graph.value(node, i) if n else None for i, n in enumerate(node.inputs)]
    curves = [_curve_of(each) for each in values if isinstance(each, Tensor)]
    first = curves[0] if curves else None
    if not first or any(not c or c.source.name != first.source.name for c in curves):
        return None
    arrays: list[Array | None] = []
    for value in values:
        if isinstance(value, Tensor) and (curve := _curve_of(value)):
            arrays.append(curve.outputs)
        elif isinstance(value, Constant) and _is_scalar(value, first.source):
            arrays.append(value.array.reshape(()))
        elif value is None:
            arrays.append(None)
        else:
            return None
    return replace(first, outputs=_apply(node, arrays))


def _is_scalar(constant: Constant, beside: Tensor) -> bool:
    return constant.stored.size == 1 and constant.stored.ndim <= beside.rank


def _started(graph: Graph, node: Node) -> Curve | None:
    """If the node takes the sign of a float, or compares it with a constant."""
    if node.op != "Sign" and node.op not in COMPARISONS:
        return None
    place = int(not isinstance(graph.value(node, 0), Tensor))
    x = graph.tensor(node, place)
    if x.dtype != FLOAT:
        return None
    arrays: list[Array | None] = [SIGNS]
    if node.op in COMPARISONS:
        threshold = shrink(graph.constant(node, 1 - place).array, x.shape)
        if threshold.any() or threshold.size > 1:
            name = graph.new_name(node.output, "difference")
            x = with_constant(graph, v1.OPERATOR_SUBTRACT, x, threshold, name)
        arrays.insert(1 - place, np.zeros((), FLOAT))
    return Curve(x, SIGNS, _apply(node, arrays))


def follow(graph: Graph, node: Node) -> Curve | None:
    """The node's output as a curve, if it is one."""
    return _continued(graph, node) or _started(graph, node)
