"""Convolutions and matrix products, with constant weights."""

from dataclasses import dataclass, replace

import numpy as np

from qconv import v1
from qconv._tensors import Array, from_array
from qconv.importer.builder import fits_int32, set_integer_bias
from qconv.importer.errors import UnsupportedError, require
from qconv.importer.onnx.dynamic import DYNAMIC
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.hints import layout_of
from qconv.importer.onnx.operators import windows
from qconv.importer.onnx.operators.arithmetic import scale_and_offset
from qconv.importer.onnx.operators.products import binary
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, NHWC, Affine, Constant, Tensor, Traits

_INT32 = np.dtype(np.int32)
# Quantizers round the product of two scales in several ways.
_BIAS_SCALE_TOLERANCE = 1e-4
# The bits of a float32 that are 0 in a round number, such as 3 or 0.75.
_LOW_BITS = 2**12 - 1


@dataclass(frozen=True)
class _Product:
    """A layer that has all but its weights, its bias and its output's type."""

    layer: v1.Conv | v1.FullyConnected
    x: Tensor
    # Output channels first.
    weights: Constant
    result: Tensor

    @property
    def channels(self) -> int:
        return len(self.weights.stored)

    def fill(self, weights: Array, affine: Affine | None, bias: Array | None) -> None:
        layout = v1.LAYOUT_OIHW if weights.ndim == 4 else v1.LAYOUT_UNSPECIFIED
        quantization = affine.message() if affine else None
        self.layer.weights.CopyFrom(from_array(weights, layout, quantization))
        if bias is not None and affine:
            set_integer_bias(self.layer, bias)
        elif bias is not None:
            self.layer.bias.CopyFrom(from_array(bias))

    def per_channel(self, values: Array) -> Array:
        if values.shape not in [(), (1,), (1, 1), (self.channels,), (1, self.channels)]:
            raise UnsupportedError(
                f"bias: got the shape {list(values.shape)}, expected [{self.channels}]"
            )
        return np.broadcast_to(values.ravel(), self.channels)


def _convolution(graph: Graph, node: Node) -> _Product:
    window, groups = windows.window_of(node), node.attributes.get("group", 1)
    weights = graph.constant(node, 1)
    x = graph.with_layout(graph.tensor(node, rank=4), layout_of(node))
    outputs, inputs, *kernel = weights.stored.shape
    channels = x.size(x.channel_axis)
    if len(kernel) != 2 or inputs * groups != channels or outputs % groups:
        raise UnsupportedError(
            f"weights: got {list(weights.stored.shape)} in {groups} groups,"
            f" expected OIHW for {channels} channels"
        )
    shape = windows.output_shape(x, window, kernel, channels=outputs)
    layer = v1.Conv(window=window, groups=groups)
    return _Product(layer, x, weights, x.floats(node.output, shape=shape))


def _matrix_product(graph: Graph, node: Node) -> _Product:
    require(not node.attributes.get("transA"), "transA makes it sum over the batch")
    weights = graph.constant(node, 1)
    x = graph.with_layout(graph.tensor(node), NHWC)
    if not node.attributes.get("transB"):
        affine = weights.affine and replace(
            weights.affine, axis=1 - weights.affine.axis
        )
        weights = Constant(weights.stored.T, affine)
    if x.rank < 2 or weights.stored.shape[1:] != x.shape[-1:]:
        raise UnsupportedError(
            f"weights: got {list(weights.stored.shape)},"
            f" expected a matrix for {x.shape[-1]} inputs"
        )
    result = x.floats(node.output, shape=(*x.shape[:-1], len(weights.stored)))
    return _Product(v1.FullyConnected(), x, weights, result)


def _has_integer_weights(weights: Constant) -> bool:
    affine = weights.with_positive_scales().affine
    return bool(
        affine and affine.is_servable and (affine.per_tensor or not affine.axis)
    )


def _is_in_units(bias: Constant, units: Array) -> bool:
    """Whether the stored bias can be added to the integer sums as it is."""
    return bias.stored.dtype == _INT32 and (
        bias.affine is None
        or (
            not bias.affine.zero_points.any()
            and np.allclose(np.abs(bias.affine.scales), units, _BIAS_SCALE_TOLERANCE, 0)
        )
    )


def _in_units(graph: Graph, product: _Product, bias: Constant, scale: Array) -> Array:
    """A bias of real values as whole numbers. `scale` is the input's."""
    assert product.weights.affine
    reals, scales = product.per_channel(bias.array), product.weights.affine.scales
    require(np.isfinite(reals).all(), "bias: got infinity or NaN, expected numbers")
    # ONNX Runtime divides in float32.
    sums = np.rint(reals / (scale * scales))
    if graph.builder.wrap_sums and not bias.affine:
        # It then casts, and x86 makes -2^31 of whatever does not fit.
        beyond = np.full(len(sums), -(2.0**31))
    else:
        beyond = np.rint(reals / (scale.astype(np.float64) * scales))
    return np.where(fits_int32(sums), sums, beyond)


def _add_integer(
    graph: Graph, product: _Product, codes: Tensor, bias: Constant | None
) -> None:
    stated = product.weights.affine
    product = replace(product, weights=product.weights.with_positive_scales())
    layer, weights, result = product.layer, product.weights, product.result
    assert codes.affine and weights.affine and stated
    units = codes.affine.scales * weights.affine.scales
    target = graph.target(result.name, can_clamp=True)
    sums, offsets = None, None
    if bias and _is_in_units(bias, units):
        signs = np.sign((bias.affine or stated).scales).astype(np.int64)
        sums = product.per_channel(bias.stored) * signs
    elif bias and target:
        sums = _in_units(graph, product, bias, codes.affine.scales)
    elif bias:
        offsets = product.per_channel(bias.array)
    product.fill(weights.stored, weights.affine, sums)
    if target:
        layer.output.CopyFrom(target.output_spec())
        graph.add_at(target, layer, [codes], result)
        return
    layer.output.data_type = v1.DATA_TYPE_FLOAT32
    if offsets is None:
        graph.add(layer, [codes], result)
        return
    unbiased = result.like(graph.new_name(result.name, "unbiased"))
    scale_and_offset(
        graph, graph.add(layer, [codes], unbiased), None, offsets, result.name
    )


def _add_float(
    graph: Graph, node: Node, product: _Product, bias: Constant | None
) -> None:
    x, weights = product.x, product.weights.array
    offsets = product.per_channel(bias.array) if bias else None
    for dtype in (x.dtype, weights.dtype, FLOAT if offsets is None else offsets.dtype):
        if dtype != FLOAT:
            raise UnsupportedError(f"got an operand of {dtype}, expected float32")
    weights = weights * FLOAT.type(node.attributes.get("alpha", 1))
    if offsets is not None:
        offsets = offsets * FLOAT.type(node.attributes.get("beta", 1))
    layer = product.layer
    operands = x, weights, offsets, product.result
    if isinstance(layer, v1.Conv):
        is_binary = binary.add_convolution(graph, layer, *operands)
    else:
        is_binary = binary.add_fully_connected(graph, *operands)
    if is_binary:
        return
    product.fill(weights, None, offsets)
    graph.add(layer, [x], replace(product.result, traits=_traits(weights, offsets)))


def _add_dynamic(graph: Graph, product: _Product, bias: Constant | None) -> None:
    require(product.x.dtype == FLOAT, f"got {product.x.dtype}, expected float32")
    require(
        _has_integer_weights(product.weights),
        "weights: expected 8 bits, with a finite scale for all or for each channel",
    )
    layer, weights = product.layer, product.weights.with_positive_scales()
    product.fill(weights.stored, weights.affine, None)
    if bias:
        layer.bias.CopyFrom(from_array(product.per_channel(bias.array).astype(FLOAT)))
    layer.dynamic_quantization = v1.DYNAMIC_QUANTIZATION_ONNXRUNTIME
    graph.add(layer, [product.x], product.result)


def _traits(weights: Array, bias: Array | None) -> Traits:
    """Round weights give exact sums, which can cancel a bias."""
    is_learnt = (weights.view(np.uint32) & _LOW_BITS != 0).reshape(len(weights), -1)
    if (is_learnt.sum(axis=1) < 2).any():
        return Traits.NONE
    return Traits.ALL if bias is not None and bias.all() else Traits.NOISY


def _product(graph: Graph, node: Node) -> _Product:
    return (_convolution if node.op.startswith("Conv") else _matrix_product)(
        graph, node
    )


def _scaled_codes(graph: Graph, node: Node, x: Tensor) -> Tensor | None:
    """What an integer layer would read, with `alpha` in its scale."""
    alpha, beta = (node.attributes.get(name, 1) for name in ("alpha", "beta"))
    if alpha == beta == 1:
        return x.codes
    # In a Gemm between quantizers, ONNX Runtime computes these in floats.
    if not node.operator.endswith(".QGemm") or not x.codes or not x.codes.affine:
        return None
    affine = replace(x.codes.affine, scales=FLOAT.type(alpha) * x.codes.affine.scales)
    require(affine.is_servable, f"alpha: got {alpha}, expected a positive value")
    return graph.with_affine(x.codes, affine)


def convert_product(graph: Graph, node: Node) -> None:
    """Conv, Gemm and MatMul, with constant weights and biases."""
    product = _product(graph, node)
    bias = graph.constant(node, 2) if node.input(2) else None
    codes = _scaled_codes(graph, node, product.x)
    if DYNAMIC in node.attributes:
        _add_dynamic(graph, product, bias)
    elif codes and _has_integer_weights(product.weights):
        _add_integer(graph, product, codes, bias)
    else:
        _add_float(graph, node, product, bias)


def unit_affine(
    graph: Graph, node: Node, index: int, dtype: np.dtype[np.generic]
) -> Affine:
    """The zero points that an input of ConvInteger or MatMulInteger holds."""
    zeros = graph.array(node, index)
    return Affine(
        np.ones(1, FLOAT), np.zeros(1, dtype) if zeros is None else zeros.ravel()
    )


def convert_integer_product(graph: Graph, node: Node) -> None:
    """ConvInteger and MatMulInteger."""
    product = _product(graph, node)
    x, weights = product.x, product.weights.stored
    of_input = unit_affine(graph, node, 2, x.dtype)
    of_weights = unit_affine(graph, node, 3, weights.dtype)
    counts = of_input.zero_points.size, of_weights.zero_points.size
    if counts not in [(1, 1), (1, product.channels)] or not of_weights.is_servable:
        raise UnsupportedError(
            f"got {counts[0]} and {counts[1]} zero points, expected 8-bit ones:"
            f" 1 for the input and 1 or {product.channels} for the weights"
        )
    product.fill(weights, of_weights, None)
    product.layer.output.data_type = v1.DATA_TYPE_INT32
    result = replace(product.result, dtype=_INT32)
    graph.add(product.layer, [graph.with_affine(x, of_input)], result)
