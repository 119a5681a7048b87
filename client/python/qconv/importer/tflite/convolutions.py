"""Operators with weights."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from qconv import from_array, v1
from qconv._tensors import Array
from qconv.importer import builder
from qconv.importer.errors import require
from qconv.importer.tflite.clamps import fused_output
from qconv.importer.tflite.fixed_point import quantize_multiplier
from qconv.importer.tflite.graph import (
    Graph,
    Runtime,
    check_quantized,
    check_type,
    constant,
    fixed_shape,
)
from qconv.importer.tflite.reader import Operator, Tensor
from qconv.importer.tflite.signs import add_binary_convolution
from qconv.importer.tflite.windows import slide, transposed
from qconv.importer.transposed import TransposedConv

# Stands in for the scale 0 of a dead channel: every sum still rounds to 0.
_NEGLIGIBLE_SCALE = np.float32(2.0**-80)


def _weight_quantization(weights: Tensor, channel_axis: int) -> v1.Quantization:
    scales, zero_points = weights.scales, weights.zero_points
    channels = weights.shape[channel_axis]
    per_channel = scales.size == channels and weights.quantized_axis == channel_axis
    require(
        (scales.size == 1 or per_channel) and zero_points.size in (1, scales.size),
        f"{weights.name!r} has {scales.size} scales along axis "
        f"{weights.quantized_axis}, expected 1, or {channels} along {channel_axis}",
    )
    if not np.all(np.isfinite(scales) & (scales >= 0)):
        raise ValueError(f"{weights.name!r} has a negative or infinite scale")
    scales = np.where(scales == 0, _NEGLIGIBLE_SCALE, scales)
    return builder.quantization(scales, zero_points)


def _rounding(graph: Graph, op: Operator) -> v1.Rounding:
    if graph.runtime is Runtime.XNNPACK:
        return v1.ROUNDING_ONNXRUNTIME
    if op.kind == "FULLY_CONNECTED" and graph.runtime is Runtime.LITERT:
        return v1.ROUNDING_FLOAT64
    return v1.ROUNDING_GEMMLOWP


def _dynamic_rule(op: Operator) -> v1.DynamicQuantization:
    """How LiteRT quantizes the float input of a layer with int8 weights."""
    x, weights = op.input(0), op.input(1)
    if op.kind == "CONV_2D":
        is_plain = len(set(weights.scales)) == 1 and weights.shape[3] == x.shape[3]
        if not is_plain:
            return v1.DYNAMIC_QUANTIZATION_LITERT_CHAINED
    elif len(weights.shape) == 4 or op.option("AsymmetricQuantizeInputs"):
        return v1.DYNAMIC_QUANTIZATION_LITERT_ASYMMETRIC
    return v1.DYNAMIC_QUANTIZATION_LITERT_SYMMETRIC


def _weights(op: Operator, rank: int) -> Array:
    check_type(
        op.input(1), op.input(0).type, *["int8"] * (op.input(0).type == "float32")
    )
    values = constant(op.input(1))
    if values.ndim != rank:
        raise ValueError(f"weights: got {values.ndim} axes, expected {rank}")
    return values


def _shared_fields(
    graph: Graph, op: Operator, weights: Array, channel_axis: int = 0
) -> dict[str, Any]:
    """`weights` has its output channels first. The file's are on `channel_axis`."""
    x, bias = op.input(0), op.optional_input(2)
    check_type(op.output, x.type)
    output, activation = fused_output(graph, op)
    fields: dict[str, Any] = {"output": output, "activation": activation}
    quantization = None
    if x.type != "float32":
        check_quantized(x)
        quantization = _weight_quantization(op.input(1), channel_axis)
        takes_zero_point = x.type == "uint8" or (
            weights.ndim == 2 and len(quantization.scales) == 1
        )
        require(
            takes_zero_point or not any(quantization.zero_points),
            "int8 weights with a zero point",
        )
        fields["rounding"] = _rounding(graph, op)
        if op.kind == "BATCH_MATMUL" and graph.runtime is not Runtime.XNNPACK:
            # Its product of the scales is a float32.
            factor = float(x.scale * op.input(1).scale) / float(op.output.scale)
            fields["multipliers"], fields["shifts"] = zip(quantize_multiplier(factor))
    elif weights.dtype == np.int8:
        quantization = _weight_quantization(op.input(1), channel_axis)
        require(not any(quantization.zero_points), "int8 weights with a zero point")
        fields["dynamic_quantization"] = _dynamic_rule(op)
    layout = v1.LAYOUT_OHWI if weights.ndim == 4 else v1.LAYOUT_UNSPECIFIED
    fields["weights"] = from_array(weights, layout, quantization)
    if bias is not None:
        check_type(bias, "float32" if x.type == "float32" else "int32")
        # The kernels never read its quantization, which some files get wrong.
        fields["bias"] = from_array(constant(bias).reshape(len(weights)))
    return fields


def conv(graph: Graph, op: Operator) -> None:
    source = graph.read_nhwc(op.input(0))
    weights, channel_axis = _weights(op, 4), 0
    if op.kind == "DEPTHWISE_CONV_2D":
        weights, channel_axis = weights.transpose(3, 1, 2, 0), 3
    groups, rest = divmod(op.input(0).shape[3], weights.shape[3])
    if rest or len(weights) % groups:
        raise ValueError(
            f"weights: got {list(op.input(1).shape)}, expected a match for "
            f"{op.input(0).shape[3]} input channels"
        )
    window, shape = slide(op, weights.shape[1:3])
    fields = _shared_fields(graph, op, weights, channel_axis)
    layer = v1.Conv(window=window, groups=groups, **fields)
    op.output.shape = (*shape, len(weights))
    if layer.dynamic_quantization or not add_binary_convolution(graph, op, layer):
        graph.write(op.output, op.output.shape, layer, [source])


def _phases(op: Operator, plan: TransposedConv) -> Operator:
    """With the inputs of the CONV_2D that gives the blocks of a TRANSPOSE_CONV."""
    x, kernel, bias = op.input(2), op.input(1), op.optional_input(3)
    plain = replace(op, inputs=[x, kernel, bias])
    values = _weights(plain, 4)
    if values.shape[3] != x.shape[3]:
        raise ValueError(
            f"weights: got {values.shape[3]} channels, expected {x.shape[3]}"
        )
    values = plan.weights(values, kernel.zero_point if kernel.zero_points.size else 0)
    kernel = replace(kernel, data=values, shape=values.shape)
    if kernel.scales.size > 1:
        kernel.scales = plan.per_filter(kernel.scales)
        kernel.zero_points = plan.per_filter(kernel.zero_points)
    if bias is not None:
        bias = replace(bias, data=plan.per_filter(constant(bias)))
    return replace(plain, inputs=[x, kernel, bias])


def transpose_conv(graph: Graph, op: Operator) -> None:
    x = op.input(2)
    source, plan = graph.read_nhwc(x), transposed(op)
    phases, units = _phases(op, plan), op.input(1).shape[0]
    fields = _shared_fields(graph, phases, constant(phases.input(1)))
    steps = [v1.Conv(window=plan.window(), **fields), *plan.interleaving(units)]
    graph.write(op.output, (x.shape[0], *plan.output_sizes, units), steps, [source])


def fully_connected(graph: Graph, op: Operator) -> None:
    require(op.option("WeightsFormat") == 0, "shuffled weights")
    x, weights = op.input(0), _weights(op, 2)
    units, depth = weights.shape
    rows, rest = divmod(math.prod(graph.image(fixed_shape(x))), depth)
    keeps_axes = op.option("KeepNumDims")
    if rest or (keeps_axes and x.shape[-1] != depth):
        raise ValueError(f"input: got {list(x.shape)}, expected rows of {depth}")
    if keeps_axes:
        outer, shape = graph.image(x.shape)[:-1], (*x.shape[:-1], units)
    else:
        outer, shape = (rows,) if rows > 1 else (), (math.prod(x.shape) // depth, units)
    layer = v1.FullyConnected(**_shared_fields(graph, op, weights))
    source = graph.read(x, (*outer, depth))
    graph.write(op.output, shape, layer, [source], image=(*outer, units))


CONVERTERS = {
    "CONV_2D": conv,
    "DEPTHWISE_CONV_2D": conv,
    "TRANSPOSE_CONV": transpose_conv,
    "FULLY_CONNECTED": fully_connected,
}
