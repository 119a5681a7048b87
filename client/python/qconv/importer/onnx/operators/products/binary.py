"""Convolutions of signs with signs."""

from dataclasses import replace

import numpy as np

from qconv import v1
from qconv._tensors import Array, from_array
from qconv.importer.chains import reshape
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.arithmetic import scale_and_offset
from qconv.importer.onnx.values import FLOAT, NHWC, Curve, Tensor, Traits
from qconv.importer.signs import absorb_border, filter_magnitudes


def _absorb_padding(layer: v1.BinaryConv, x: Tensor) -> Curve | None:
    """The signs inside the border of `x`, if `layer` can add that border."""
    padded = x.padded_signs
    if not padded or not (signs := padded.curve.signs()):
        return None
    is_absorbed = absorb_border(layer, padded.pads, padded.value / signs[0])
    return padded.curve if is_absorbed else None


def _bits(graph: Graph, x: Tensor, zero_is_positive: bool) -> Tensor:
    """Has the binary layer that writes `x` write only its signs, if it may."""
    if not x.origin or not graph.has_one_reader(x.name):
        return x
    layer, inputs = x.origin
    if not isinstance(layer, v1.BinaryConv):
        return x
    if layer.zero_is_positive != zero_is_positive and Traits.NONZERO not in x.traits:
        return x
    to_bits = v1.BinaryConv()
    to_bits.CopyFrom(layer)
    to_bits.output.data_type = v1.DATA_TYPE_BIT
    return graph.derive(to_bits, inputs[0], x.like("bits", dtype=np.dtype(bool)))


def add_convolution(
    graph: Graph,
    conv: v1.Conv,
    x: Tensor,
    weights: Array,
    bias: Array | None,
    result: Tensor,
) -> bool:
    """Does nothing unless `x` is signs and each filter has one magnitude."""
    layer = v1.BinaryConv(window=conv.window, groups=conv.groups)
    curve = x.curve or _absorb_padding(layer, x)
    if not curve or not (signs := curve.signs()):
        return False
    if (magnitudes := filter_magnitudes(weights)) is None:
        return False
    factor, at_zero = signs
    layer.weights.CopyFrom(from_array(weights > 0, v1.LAYOUT_OIHW))
    layer.output.data_type = v1.DATA_TYPE_FLOAT32
    layer.zero_is_positive = at_zero > 0
    source = curve.source
    dots = result.like(graph.new_name(result.name, "dots"))
    if at_zero or Traits.NONZERO in source.traits:
        dots = graph.add(layer, [_bits(graph, source, layer.zero_is_positive)], dots)
    else:
        dots = _add_ternary(graph, layer, source, dots)
    scales = magnitudes * FLOAT.type(factor)
    scale_and_offset(graph, dots, scales, bias, result.name, sole_reader=True)
    return True


def add_fully_connected(
    graph: Graph, x: Tensor, weights: Array, bias: Array | None, result: Tensor
) -> bool:
    """As a convolution of one pixel, on the same conditions."""
    if x.rank != 2 or not x.curve or not x.curve.signs():
        return False

    def pixel(like: Tensor, name: str) -> Tensor:
        shape = (like.shape[0], 1, 1, like.shape[1])
        return like.like(name, shape=shape, layout=NHWC, traits=like.traits)

    source, kernels = x.curve.source, weights[..., np.newaxis, np.newaxis]
    source = graph.derive(reshape([1, 1, x.shape[1]]), source, pixel(source, "pixel"))
    signs = replace(pixel(x, x.name), curve=replace(x.curve, source=source))
    sums = pixel(result, graph.new_name(result.name, "pixel"))
    if not add_convolution(graph, v1.Conv(), signs, kernels, bias, sums):
        return False
    graph.add(reshape(result.shape[1:]), [sums], result)
    return True


def _add_ternary(graph: Graph, layer: v1.BinaryConv, x: Tensor, dots: Tensor) -> Tensor:
    """Sign(0) is 0, which is halfway between taking it as -1 and as +1."""
    halves = []
    for zero_is_positive, role in [(False, "below"), (True, "above")]:
        half = v1.BinaryConv(scales=[0.5])
        half.MergeFrom(layer)
        half.zero_is_positive = zero_is_positive
        name = graph.new_name(dots.name, role)
        halves.append(graph.add(half, [x], replace(dots, name=name)))
    return graph.add(v1.Elementwise(op=v1.OPERATOR_ADD), halves, dots)
