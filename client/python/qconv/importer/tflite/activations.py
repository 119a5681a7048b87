"""Functions of one element. An 8-bit one becomes a table of what the runtime gives."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from google.protobuf.message import Message

from qconv import from_array, v1
from qconv._tensors import Array
from qconv.importer import builder
from qconv.importer.errors import require
from qconv.importer.formulas import POWERS
from qconv.importer.tflite import fixed_point
from qconv.importer.tflite.clamps import quantize_bounds
from qconv.importer.tflite.elementwise import choose, write_formula
from qconv.importer.tflite.fixed_point import high_product, rescale, round_away, shift
from qconv.importer.tflite.graph import (
    Graph,
    Runtime,
    check_quantized,
    check_type,
    constant,
    output_spec,
)
from qconv.importer.tflite.reader import Operator

_RELU_BOUNDS = {
    "RELU": (0, math.inf),
    "RELU6": (0, 6),
    "RELU_N1_TO_1": (-1, 1),
    "RELU_0_TO_1": (0, 1),
}
_FLOAT = {"LOGISTIC": v1.ACTIVATION_SIGMOID, "HARD_SWISH": v1.ACTIVATION_HARD_SWISH}


def _libm(function: Callable[[Array], Array], x: Array) -> Array:
    """Correctly rounded, which numpy's float32 functions are not."""
    return function(x.astype(np.float64)).astype(np.float32)


def _through_floats(
    op: Operator, q: Array, function: Callable[[Array], Array]
) -> Array:
    x, y = op.input(0), op.output
    real = function((q - x.zero_point).astype(np.float32) * x.scale)
    return round_away(real * (1 / y.scale)) + y.zero_point


def _relu(op: Operator, runtime: Runtime, q: Array) -> Array:
    x, y = op.input(0), op.output
    bounds = _RELU_BOUNDS[op.kind]
    if runtime is Runtime.MICRO and op.kind == "RELU6":
        return q.clip(*quantize_bounds(x, bounds, runtime))  # It does not rescale.
    values = rescale(q - x.zero_point, x.scale / y.scale) + y.zero_point
    return values.clip(*quantize_bounds(y, bounds, Runtime.LITERT))


def _leaky_relu(op: Operator, runtime: Runtime, q: Array) -> Array:
    x, y = op.input(0), op.output
    alpha = np.float32(op.options.get("Alpha", 0))
    steps, ratio = q - x.zero_point, x.scale / y.scale
    slopes = np.where(steps < 0, ratio * alpha, ratio)
    # XNNPACK has 8 fractional bits, and leaves other slopes to LiteRT.
    ends = np.abs([ratio, ratio * alpha])
    if runtime is Runtime.XNNPACK and ends.min() >= 2**-8 and ends.max() <= 2**7:
        product = steps * np.rint(slopes * 256).astype(np.int64)
        return np.asarray(((product + 128) >> 8) + y.zero_point)
    # The runtimes round before they apply the sign of alpha.
    negative = rescale(steps, x.scale * abs(alpha) / y.scale) * (-1 if alpha < 0 else 1)
    return np.where(steps < 0, negative, rescale(steps, ratio)) + y.zero_point


def _multiplier16(factor: np.float32) -> tuple[int, int]:
    multiplier, exponent = fixed_point.quantize_multiplier(factor)
    return min((multiplier + 2**15) >> 16, 2**15 - 1), exponent


def _hard_swish(op: Operator, _: Runtime, q: Array) -> Array:
    """x times a gate in [0, 1], in 16-bit fixed point."""
    x, y = op.input(0), op.output
    fine, fine_scale = (q - x.zero_point) * 128, x.scale / np.float32(128)
    multiplier, exponent = _multiplier16(fine_scale / np.float32(3 / 32768))
    gate = high_product(shift(fine, max(exponent - 1, 0), 16), multiplier, 16)
    gate = (shift(gate, min(exponent, 1), 16) + 2**15) >> 1
    multiplier, exponent = _multiplier16(fine_scale / y.scale)
    require(exponent <= 0, "its output's scale is under 1/128 of its input's")
    product = gate * high_product(fine, multiplier, 16)
    return shift(np.sign(product) * (abs(product) >> 15), exponent) + y.zero_point


def _micro_sigmoid(op: Operator, q: Array) -> Array:
    """LOGISTIC or TANH in Q4, with an output quantization that is taken as read."""
    x = op.input(0)
    check_type(x, "int8")
    steps, factor = q - x.zero_point, float(x.scale) * 2**27
    radius = math.floor(15 * 2**27 / 2 ** math.frexp(factor)[1])
    inside = rescale(steps.clip(-radius, radius), factor)
    if op.kind == "TANH":
        values = shift(fixed_point.tanh(inside), -24)
    else:
        values = shift(fixed_point.logistic(inside), -23) - 128
    return np.select([steps <= -radius, steps >= radius], [-128, 127], values)


def _logistic(op: Operator, runtime: Runtime, q: Array) -> Array:
    if runtime is Runtime.MICRO:
        return _micro_sigmoid(op, q)
    return _through_floats(op, q, lambda v: 1 / (1 + _libm(np.exp, -v)))


def _tanh(op: Operator, runtime: Runtime, q: Array) -> Array:
    if runtime is Runtime.MICRO:
        return _micro_sigmoid(op, q)
    return _through_floats(op, q, lambda v: _libm(np.tanh, v))


def _elu(op: Operator, runtime: Runtime, q: Array) -> Array:
    def elu(v: Array) -> Array:
        micro = runtime is Runtime.MICRO
        return np.where(v < 0, _libm(np.exp, v) - 1 if micro else _libm(np.expm1, v), v)

    return _through_floats(op, q, elu)


def _exp(op: Operator, _: Runtime, q: Array) -> Array:
    # Any more is as far outside 8 bits.
    limit = op.output.scale * 1024
    return _through_floats(op, q, lambda v: np.minimum(_libm(np.exp, v), limit))


def _gelu(op: Operator, _: Runtime, q: Array) -> Array:
    def gelu(v: Array) -> Array:
        if op.option("Approximate"):
            gate = np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3))
        else:
            gate = np.vectorize(math.erf)(v / math.sqrt(2))
        return np.asarray(v * (1 + gate) / 2)

    return _through_floats(op, q, lambda v: _libm(gelu, v))


def _abs(op: Operator, _: Runtime, q: Array) -> Array:
    x, y = op.input(0), op.output
    return rescale(np.abs(q - x.zero_point), x.scale / y.scale) + y.zero_point


def _rsqrt(op: Operator, _: Runtime, q: Array) -> Array:
    """Through 20 fractional bits. The runtimes fail below 0, which gets the top."""
    x, y = op.input(0), op.output
    steps = q - x.zero_point
    roots = np.rint(2**20 / np.sqrt(steps.clip(min=1))).astype(np.int64)
    factor = 1 / float(np.sqrt(x.scale) * y.scale) / 2**20
    return np.where(steps > 0, rescale(roots, factor) + y.zero_point, 255)


def _bound(op: Operator) -> float:
    """The second input of a MAXIMUM, a MINIMUM or a POW."""
    bound = constant(op.input(1))
    require(
        bound.size == 1 and bound.ndim <= len(op.input(0).shape),
        "its constant operand is no scalar",
    )
    require(not np.isnan(bound).any(), "its constant operand is NaN")
    return float(bound.item())


def _extremum(op: Operator, _: Runtime, q: Array) -> Array:
    """Of the bytes, as the runtimes take it."""
    choose = np.maximum if op.kind == "MAXIMUM" else np.minimum
    return np.asarray(choose(q, _bound(op)))


_TABLES: dict[str, Callable[[Operator, Runtime, Array], Array]] = {
    **dict.fromkeys(_RELU_BOUNDS, _relu),
    "LEAKY_RELU": _leaky_relu,
    "HARD_SWISH": _hard_swish,
    "LOGISTIC": _logistic,
    "TANH": _tanh,
    "ELU": _elu,
    "EXP": _exp,
    "GELU": _gelu,
    "ABS": _abs,
    "RSQRT": _rsqrt,
    "MAXIMUM": _extremum,
    "MINIMUM": _extremum,
}


def _float_layer(op: Operator) -> Message:
    if op.kind in _RELU_BOUNDS:
        low, high = _RELU_BOUNDS[op.kind]
        return v1.Activate(min=low, max=high if high < math.inf else None)
    if op.kind == "LEAKY_RELU":
        alpha = np.array([op.options.get("Alpha", 0)], np.float32)
        return v1.Elementwise(op=v1.OPERATOR_PRELU, constant=from_array(alpha))
    if op.kind == "MAXIMUM":
        return v1.Activate(min=_bound(op))
    if op.kind == "MINIMUM":
        return v1.Activate(max=_bound(op))
    require(op.kind in _FLOAT, "it is float32, expected int8 or uint8")
    return v1.Activate(activation=_FLOAT[op.kind])


def activation(graph: Graph, op: Operator) -> None:
    x = op.input(0)
    source = graph.read(x)
    check_type(op.output, x.type)
    if x.type == "float32":
        layer = _float_layer(op)
    else:
        check_quantized(x, op.output)
        layer = builder.table(
            x.type,
            output_spec(op.output),
            lambda q: _TABLES[op.kind](op, graph.runtime, q),
        )
    graph.write(op.output, x.shape, layer, [source])


def by_formula(graph: Graph, op: Operator) -> None:
    """One whose float form is a formula."""
    x, formula = op.input(0), op.kind.lower()
    if x.type != "float32" and op.kind in _TABLES:
        activation(graph, op)
        return
    if op.kind == "POW":
        exponent = _bound(op)
        require(exponent in POWERS, f"its exponent is not among {list(POWERS)}")
        formula = POWERS[exponent]
    elif op.option("Approximate"):
        formula += "_tanh"
    write_formula(graph, op.output, formula, x)


def extremum(graph: Graph, op: Operator) -> None:
    """MAXIMUM and MINIMUM."""
    x, other = sorted((op.input(0), op.input(1)), key=lambda t: t.data is not None)
    check_type(other, x.type)
    is_bound = other.data is not None and other.data.size == 1
    if is_bound and len(other.shape) <= len(x.shape):
        activation(graph, replace(op, inputs=[x, other]))
    else:
        choose(graph, op)


CONVERTERS = {
    **dict.fromkeys(_TABLES, activation),
    **dict.fromkeys(["ABS", "CEIL", "EXP", "FLOOR", "GELU", "LOG", "NEG"], by_formula),
    **dict.fromkeys(["POW", "RSQRT", "SQRT", "SQUARE", "TANH"], by_formula),
    **dict.fromkeys(["MAXIMUM", "MINIMUM"], extremum),
}
