"""Operators that work on each element by itself."""

from dataclasses import replace

import numpy as np
import onnx

from qconv import v1
from qconv._tensors import data_type_of
from qconv.importer import formulas
from qconv.importer.errors import UnsupportedError, require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators import arithmetic, byte_arithmetic, curves
from qconv.importer.onnx.operators.arithmetic import with_constant
from qconv.importer.onnx.operators.movement import convert_identity, copy, moved
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import (
    EIGHT_BIT,
    FLOAT,
    HALF,
    Affine,
    Curve,
    Tensor,
    Traits,
)

_ON_FLOATS = {"Clip", "HardSigmoid", "HardSwish", "LeakyRelu", "Neg", "Relu", "Sigmoid"}
_BY_FORMULA = {
    *["Abs", "Ceil", "Erf", "Exp", "Floor", "Gelu", "Log", "Pow"],
    *["Reciprocal", "Sqrt", "Tanh"],
}
_IN_CURVES = {
    *["Celu", "Elu", "Mish", "Not", "Round", "Selu", "Sign", "Softplus"],
    *["Softsign", "ThresholdedRelu", "Where"],
}
_CAST_TYPES = (FLOAT, HALF, np.dtype(np.int32), np.dtype(np.int64))
OPS = frozenset(
    {
        "Cast",
        *_ON_FLOATS,
        *_BY_FORMULA,
        *_IN_CURVES,
        *arithmetic.OPS,
        *curves.COMPARISONS,
    }
)
ATTRIBUTES = "alpha approximate beta gamma max min saturate to"
_ACTIVATIONS = {
    "HardSwish": v1.ACTIVATION_HARD_SWISH,
    "Relu": v1.ACTIVATION_RELU,
    "Sigmoid": v1.ACTIVATION_SIGMOID,
}


def _scalar(node: Node, attribute: str, default: float) -> np.ndarray[tuple[()]]:
    return np.array(node.attributes.get(attribute, default), FLOAT)


def _add_clip(graph: Graph, x: Tensor, low: float, high: float, output: str) -> None:
    require(not np.isnan([low, high]).any(), "a bound is NaN")
    # A convolution can take over an activation, but not a clamp.
    named = {(0, np.inf): v1.ACTIVATION_RELU, (0, 6): v1.ACTIVATION_RELU6}
    if activation := named.get((low, high)):  # type: ignore[arg-type]
        layer = v1.Activate(activation=activation)
    else:
        layer = v1.Activate(
            min=min(low, high) if low > -np.inf else None,
            max=high if high < np.inf else None,
        )
    traits = x.traits & Traits.NONZERO if low and high else Traits.NONE
    graph.add(layer, [x], x.like(output, traits=traits))


def _add_hard_sigmoid(
    graph: Graph, x: Tensor, alpha: float, beta: float, output: str
) -> None:
    for op, value, role in [
        (v1.OPERATOR_MULTIPLY, alpha, "scaled"),
        (v1.OPERATOR_ADD, beta, "shifted"),
    ]:
        name = graph.new_name(output, role)
        x = with_constant(graph, op, x, np.array(value, FLOAT), name)
    _add_clip(graph, x, 0, 1, output)


def _add_activation(graph: Graph, node: Node) -> None:
    x, output = graph.tensor(node), node.output
    if x.dtype != FLOAT:
        raise UnsupportedError(f"input 0: got {x.dtype}, expected float32")
    # A scale that follows the values magnifies a change of their last bits, so
    # these two then round as ONNX Runtime does.
    if node.op == "Sigmoid" and graph.quantizes_dynamically:
        graph.add(v1.Activate(function=v1.FUNCTION_LOGISTIC), [x], x.like(output))
    elif node.op == "HardSwish" and graph.quantizes_dynamically:
        _add_hard_sigmoid(graph, x, 1 / 6, 0.5, gate := graph.new_name(output, "gate"))
        product = v1.Elementwise(op=v1.OPERATOR_MULTIPLY)
        graph.add(product, [x, moved(graph, gate)], x.like(output))
    elif node.op in _ACTIVATIONS:
        graph.add(v1.Activate(activation=_ACTIVATIONS[node.op]), [x], x.like(output))
    elif node.op == "Clip":
        _add_clip(graph, x, *graph.bounds(node), output)
    elif node.op == "LeakyRelu":
        with_constant(graph, v1.OPERATOR_PRELU, x, _scalar(node, "alpha", 0.01), output)
    elif node.op == "Neg":
        with_constant(graph, v1.OPERATOR_MULTIPLY, x, np.array(-1, FLOAT), output)
    else:
        alpha, beta = (
            node.attributes.get("alpha", 0.2),
            node.attributes.get("beta", 0.5),
        )
        _add_hard_sigmoid(graph, x, alpha, beta, output)


def _cast_type(node: Node) -> np.dtype[np.generic]:
    return onnx.helper.tensor_dtype_to_np_dtype(node.attributes["to"])


def _add_formula(graph: Graph, node: Node) -> None:
    x, formula = graph.tensor(node), node.op.lower()
    require(x.dtype == FLOAT, f"input 0: got {x.dtype}, expected float32")
    if node.op == "Pow":
        exponent = graph.constant(node, 1).array
        is_scalar = exponent.size == 1 and exponent.ndim <= x.rank
        require(
            is_scalar and exponent.item() in formulas.POWERS,
            f"of floats it needs an exponent among {list(formulas.POWERS)}",
        )
        formula = formulas.POWERS[exponent.item()]
    elif node.choice("approximate", "none", "tanh") == "tanh":
        formula += "_tanh"
    formulas.add_formula(graph.builder, formula, x.name, node.output)
    graph.define(x.like(node.output))


def _add_extremum(graph: Graph, node: Node) -> None:
    """Max and Min."""
    values = [graph.value(node, index) for index in range(len(node.inputs))]
    tensors = [value for value in values if isinstance(value, Tensor)]
    x = tensors[0]
    if len(values) == 2 and len(tensors) == 1 and x.dtype == FLOAT:
        bound = graph.constant(node, int(values[0] is x)).array
        if bound.size == 1 and bound.ndim <= x.rank:
            is_least = node.op == "Min"
            low, high = (-np.inf, bound.item()) if is_least else (bound.item(), np.inf)
            _add_clip(graph, x, low, high, node.output)
            return
    others = list(node.inputs)
    best = others.pop(values.index(x))
    if not others:
        copy(graph, x, node.output)
    while others:
        inputs = [best, others.pop()]
        best = graph.new_name(node.output, "partial") if others else node.output
        arithmetic.add_float(graph, node.changed(inputs=inputs, outputs=[best]))


def _add_arithmetic(graph: Graph, node: Node) -> None:
    if node.op in ("Max", "Min"):
        _add_extremum(graph, node)
    else:
        arithmetic.add_float(graph, node)


def _add_cast(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    dtype = _cast_type(node)
    layer, inputs = x.origin or (None, [])
    if dtype == FLOAT and x.dtype in EIGHT_BIT:
        graph.dequantize(graph.with_affine(x, Affine.of(1, 0, x.dtype)), node.output)
    elif dtype == HALF and x.codes:
        layer = v1.Dequantize(data_type=v1.DATA_TYPE_FLOAT16)
        graph.add(layer, [x.codes], x.like(node.output, dtype=HALF))
    elif dtype == HALF and x.dtype in EIGHT_BIT:
        layer = v1.Dequantize(data_type=v1.DATA_TYPE_FLOAT16)
        units = graph.with_affine(x, Affine.of(1, 0, x.dtype))
        graph.add(layer, [units], x.like(node.output, dtype=HALF, affine=None))
    elif (x.dtype, dtype) == (np.dtype(np.int32), FLOAT) and isinstance(
        layer, v1.Conv | v1.FullyConnected
    ):
        # The sums of a ConvInteger or a MatMulInteger, whose scales are 1.
        as_floats = type(layer)()
        as_floats.MergeFromString(layer.SerializeToString())
        as_floats.output.data_type = v1.DATA_TYPE_FLOAT32
        graph.add(as_floats, inputs, x.floats(node.output))
    elif dtype in (np.int32, np.int64) and isinstance(layer, v1.ArgMax):
        retyped = v1.ArgMax.FromString(layer.SerializeToString())
        retyped.data_type = data_type_of(dtype)
        graph.add(retyped, inputs, x.like(node.output, dtype=dtype))
    elif x.dtype in _CAST_TYPES and dtype in _CAST_TYPES:
        layer = v1.Cast(data_type=data_type_of(dtype))
        graph.add(layer, [x], x.like(node.output, dtype=dtype))
    else:
        raise UnsupportedError(f"from {x.dtype} to {dtype}")


def _add_signs(graph: Graph, x: Tensor, at_zero: int, output: str) -> None:
    sign = v1.Sign(data_type=v1.DATA_TYPE_FLOAT32, zero_is_positive=at_zero > 0)
    if at_zero < 0:
        x = graph.add(sign, [x], x.floats(graph.new_name(output, "ternary")))
        name = graph.new_name(output, "lowered")
        x = with_constant(graph, v1.OPERATOR_ADD, x, np.array(-0.5, FLOAT), name)
    graph.add(sign, [x], x.floats(output))


def _add_directly(graph: Graph, node: Node, curve: Curve | None) -> None:
    """Adds the layers that compute the node's output itself."""
    signs = curve.signs() if curve else None
    if curve and signs and signs[0] == 1:
        _add_signs(graph, curve.source, signs[1], node.output)
    elif curve and curve.source.affine and curve.outputs.dtype in EIGHT_BIT:
        affine = curve.source.affine
        if affine.dtype != curve.outputs.dtype:
            affine = Affine.of(1, 0, curve.outputs.dtype)
        table = v1.Table(entries=curve.outputs.tobytes(), output=affine.output_spec())
        graph.add(table, [curve.source], curve.source.quantized(node.output, affine))
    elif byte_arithmetic.takes(graph, node):
        byte_arithmetic.convert(graph, node, _add_arithmetic)
    elif node.op in arithmetic.OPS:
        _add_arithmetic(graph, node)
    elif node.op in _ON_FLOATS:
        _add_activation(graph, node)
    elif node.op in _BY_FORMULA:
        _add_formula(graph, node)
    elif node.op == "Cast":
        _add_cast(graph, node)
    else:
        raise UnsupportedError(
            "supported only between a DequantizeLinear and a QuantizeLinear,"
            " or as part of a sign"
        )


def convert_pointwise(graph: Graph, node: Node) -> None:
    # PyTorch writes one after each QuantizeLinear.
    if node.op == "Cast" and _cast_type(node) == graph.tensor(node).dtype:
        convert_identity(graph, node)
        return
    if arithmetic.add_quantized(graph, node):
        return
    curve = curves.follow(graph, node)
    try:
        _add_directly(graph, node, curve)
    except UnsupportedError as error:
        if curve is None:
            raise
        # A table or a binary layer may yet take the whole curve.
        graph.unwritten[node.output] = (node, str(error))
        graph.add_placeholder(node, node.output)
        graph.define(
            curve.source.like(node.output, dtype=curve.outputs.dtype, affine=None)
        )
    result = graph.values.get(node.output)
    if curve and isinstance(result, Tensor) and not result.codes and not result.affine:
        graph.define(replace(result, curve=curve))
