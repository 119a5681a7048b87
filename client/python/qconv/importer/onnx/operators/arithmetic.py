"""Sums and products of two operands, and batch normalization."""

from copy import deepcopy as copy_of
from dataclasses import replace

import numpy as np

from qconv import v1
from qconv._tensors import Array, from_array
from qconv.importer.builder import integer_bias, set_integer_bias
from qconv.importer.errors import UnsupportedError
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.movement import copy
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, NCHW, Constant, Tensor, Traits
from qconv.importer.sizes import Shape, broadcast, shrink, widen

_OPERATORS = {
    "Add": v1.OPERATOR_ADD,
    "Sum": v1.OPERATOR_ADD,
    "Sub": v1.OPERATOR_SUBTRACT,
    "Mul": v1.OPERATOR_MULTIPLY,
    "Div": v1.OPERATOR_DIVIDE,
    "Max": v1.OPERATOR_MAXIMUM,
    "Min": v1.OPERATOR_MINIMUM,
    "PRelu": v1.OPERATOR_PRELU,
}
_CHOOSING = (v1.OPERATOR_MAXIMUM, v1.OPERATOR_MINIMUM)
OPS = frozenset(_OPERATORS)
# Relative, of a few float32 operations.
_ROUNDING_ERROR = 2**-21


def _broadcast(x: Tensor, other: Tensor | Array) -> Shape:
    """The shape of the result, in which the batch must stay what it is."""
    shape = widen(other.shape, x.rank)
    keeps_batch = other.rank == x.rank if isinstance(other, Tensor) else shape[0] == 1
    if len(shape) == x.rank and keeps_batch:
        return broadcast(x.shape, shape)
    raise UnsupportedError(
        f"got the shapes {list(x.shape)} and {list(other.shape)},"
        " expected ones that broadcast within an image"
    )


def _operand(array: Array, quantization: v1.Quantization | None = None) -> v1.Tensor:
    """Without the leading axes of size 1, which broadcasting puts back."""
    shape = list(array.shape) or [1]
    while len(shape) > 1 and shape[0] == 1:
        del shape[0]
    return from_array(array.reshape(shape), quantization=quantization)


def _per_channel(x: Tensor, array: Array) -> Array | None:
    """One value for each channel of `x`, if `array` varies along no other axis."""
    shape = widen(array.shape, x.rank)
    channels = x.shape[x.channel_axis]
    if array.size != shape[x.channel_axis] or array.size not in (1, channels):
        return None
    return np.broadcast_to(array.ravel(), channels)


def with_constant(
    graph: Graph,
    op: v1.Operator,
    x: Tensor,
    array: Array,
    output: str,
    *,
    constant_first: bool = False,
) -> Tensor:
    if x.dtype != FLOAT or array.dtype != FLOAT:
        raise UnsupportedError(f"got {x.dtype} and {array.dtype}, expected float32")
    if op in (v1.OPERATOR_MULTIPLY, v1.OPERATOR_PRELU, v1.OPERATOR_DIVIDE):
        traits = x.traits if array.all() else Traits.NONE
    elif op in _CHOOSING:
        traits = Traits.NONE
    elif Traits.NOISY in x.traits and array.all():
        traits = Traits.ALL
    else:
        # Any other value may well meet its like, as a pixel meets the mean.
        traits = x.traits & Traits.NOISY if array.any() else x.traits
    result = x.like(output, shape=_broadcast(x, array), traits=traits)
    layer = v1.Elementwise(
        op=op, constant=_operand(array), constant_first=constant_first
    )
    return graph.add(layer, [x], result)


def _is_foldable(x: Tensor) -> bool:
    return x.origin is not None and isinstance(x.origin[0], v1.BinaryConv)


def _fold(
    graph: Graph, x: Tensor, scales: Array | None, offsets: Array | None, output: str
) -> Tensor:
    """Repeats the binary layer that writes `x`, with the new factors in its own."""
    assert x.origin
    layer = v1.BinaryConv()
    layer.MergeFromString(x.origin[0].SerializeToString())
    factor = np.float64(1) if scales is None else scales.astype(np.float64)
    gains = np.array(layer.scales or [1]) * factor
    shifts = np.array(layer.offsets or [0]) * factor + (
        0 if offsets is None else offsets
    )
    gains, shifts = gains.astype(FLOAT), shifts.astype(FLOAT)
    layer.scales[:], layer.offsets[:] = gains.tolist(), shifts.tolist()
    nearest_dots = np.nan_to_num(np.rint(-shifts / gains))
    # The runtime rounds in other places, so it may get 0 where this is nearly 0.
    clear = np.abs(nearest_dots * gains + shifts) > np.abs(shifts) * _ROUNDING_ERROR
    traits = Traits.NONZERO if clear.all() else Traits.NONE
    return graph.add(layer, x.origin[1], x.like(output, traits=traits))


def scale_and_offset(
    graph: Graph,
    x: Tensor,
    scales: Array | None,
    offsets: Array | None,
    output: str,
    *,
    sole_reader: bool = False,
) -> None:
    """x * scales + offsets, with one value of each for each channel."""
    if _is_foldable(x) and (sole_reader or graph.has_one_reader(x.name)):
        _fold(graph, x, scales, offsets, output)
        return
    shape = [-1] + [1] * (x.rank - 1 - x.channel_axis)
    steps = [(v1.OPERATOR_MULTIPLY, scales), (v1.OPERATOR_ADD, offsets)]
    given = [(op, array.reshape(shape)) for op, array in steps if array is not None]
    for op, array in given[:-1]:
        x = with_constant(graph, op, x, array, graph.new_name(output, "scaled"))
    if given:
        with_constant(graph, given[-1][0], x, given[-1][1], output)
    else:
        copy(graph, x, output)


def convert_batch_normalization(graph: Graph, node: Node) -> None:
    node.choice("training_mode", 0)
    node.choice("spatial", 1)
    x = graph.with_layout(graph.tensor(node), NCHW)
    if x.channel_axis != 1:
        raise UnsupportedError(f"input 0: got {x.rank} axes, expected 2 to 4")
    gamma, beta, mean, variance = (graph.constant(node, i).array for i in range(1, 5))
    epsilon = FLOAT.type(node.attributes.get("epsilon", 1e-5))
    # In the order of ONNX Runtime's operations.
    scales = np.reciprocal(np.sqrt(variance + epsilon)) * gamma
    scale_and_offset(graph, x, scales, beta - mean * scales, node.output)


def _operands(graph: Graph, node: Node) -> tuple[Tensor, Tensor | Constant, bool]:
    """An activation, the other operand, and whether that one comes first."""
    if len(node.inputs) != 2:
        raise UnsupportedError(f"got {len(node.inputs)} inputs, expected 2")
    first = int(not isinstance(graph.value(node, 0), Tensor))
    x, other = graph.tensor(node, first), graph.value(node, 1 - first)
    if isinstance(other, Tensor):
        return x, graph.with_layout(other, x.layout), False
    return x, graph.constant(node, 1 - first), bool(first)


def add_quantized(graph: Graph, node: Node) -> bool:
    """Does nothing unless ONNX Runtime would run a QLinearAdd or a QLinearMul."""
    if node.op not in ("Add", "Mul"):
        return False
    x, other, constant_first = _operands(graph, node)
    target = graph.target(node.output, can_clamp=True)
    if not target or not x.codes or x.codes.dtype != target.affine.dtype:
        return False
    layer = v1.Elementwise(op=_OPERATORS[node.op], output=target.output_spec())
    if isinstance(other, Tensor):
        if not other.codes or other.codes.dtype != x.codes.dtype:
            return False
        inputs, shape = [x.codes, other.codes], _broadcast(x, other)
    else:
        affine = other.affine
        if not affine or not affine.per_tensor or affine.dtype != x.codes.dtype:
            return False
        inputs, shape = [x.codes], _broadcast(x, other.stored)
        layer.constant.CopyFrom(_operand(other.stored, affine.message()))
        layer.constant_first = constant_first
    graph.add_at(target, layer, inputs, replace(x, shape=shape))
    return True


def _add_integer_bias(graph: Graph, node: Node, x: Tensor, array: Array) -> None:
    """To the sums of a ConvInteger or a MatMulInteger."""
    bias = _per_channel(x, array)
    layer, inputs = x.origin or (None, [])
    is_product = isinstance(layer, v1.Conv | v1.FullyConnected)
    if node.op != "Add" or bias is None or not layer or not is_product:
        raise UnsupportedError(f"got {x.dtype}, expected float32")
    biased = copy_of(layer)
    assert isinstance(biased, v1.Conv | v1.FullyConnected)
    total = bias + integer_bias(biased)
    if graph.builder.wrap_sums:
        total = total.astype(np.int64).astype(np.int32)
    set_integer_bias(biased, total)
    graph.add(biased, inputs, x.like(node.output))


def _add_dynamic_bias(graph: Graph, x: Tensor, array: Array, output: str) -> bool:
    """Does nothing unless a dynamically quantized layer can take it."""
    layer, inputs = x.origin or (None, [])
    if not isinstance(layer, v1.Conv | v1.FullyConnected) or array.dtype != FLOAT:
        return False
    is_free = layer.dynamic_quantization and not layer.HasField("bias")
    bias = _per_channel(x, array)
    if not is_free or bias is None or not graph.has_one_reader(x.name):
        return False
    biased = copy_of(layer)
    biased.bias.CopyFrom(from_array(np.array(bias)))
    graph.add(biased, inputs, x.like(output))
    return True


def _gated(x: Tensor, gate: Tensor) -> Tensor | None:
    """`x`, if `gate` is its logistic function."""
    layer, inputs = gate.origin or (None, [])
    is_gate = layer == v1.Activate(function=v1.FUNCTION_LOGISTIC)
    return x if is_gate and inputs[0].name == x.name else None


def add_float(graph: Graph, node: Node) -> None:
    x, other, constant_first = _operands(graph, node)
    op = _OPERATORS[node.op]
    if isinstance(other, Tensor):
        if x.dtype != FLOAT or other.dtype != FLOAT:
            raise UnsupportedError(f"got {x.dtype} and {other.dtype}, expected float32")
        if op == v1.OPERATOR_ADD:
            traits = x.traits.after_sum() | other.traits.after_sum()
        elif op == v1.OPERATOR_SUBTRACT:
            traits = Traits.NONE  # The operands may be equal, as x and its MaxPool.
        else:
            traits = x.traits & other.traits
        result = x.like(node.output, shape=_broadcast(x, other), traits=traits)
        gated = _gated(x, other) or _gated(other, x)
        if gated and op == v1.OPERATOR_MULTIPLY:
            graph.add(v1.Activate(function=v1.FUNCTION_SILU), [gated], result)
        else:
            graph.add(v1.Elementwise(op=op), [x, other], result)
        return

    array = shrink(other.array, x.shape)
    _broadcast(x, array)
    if x.dtype == array.dtype == np.int32:
        _add_integer_bias(graph, node, x, array)
        return
    if node.op == "Add" and _add_dynamic_bias(graph, x, array, node.output):
        return
    if op == v1.OPERATOR_DIVIDE and not constant_first:
        # Dividing by a power of two is the same as the faster product.
        inverse = np.asarray(np.reciprocal(array))
        if _is_foldable(x) or (np.abs(np.frexp([array, inverse])[0]) == 0.5).all():
            op, array = v1.OPERATOR_MULTIPLY, inverse
    values = _per_channel(x, array) if _is_foldable(x) else None
    if values is None or op > v1.OPERATOR_MULTIPLY:
        with_constant(graph, op, x, array, node.output, constant_first=constant_first)
    elif op == v1.OPERATOR_MULTIPLY:
        scale_and_offset(graph, x, values, None, node.output)
    elif op == v1.OPERATOR_ADD:
        scale_and_offset(graph, x, None, values, node.output)
    elif constant_first:
        scale_and_offset(graph, x, np.full_like(values, -1), values, node.output)
    else:
        scale_and_offset(graph, x, None, -values, node.output)
