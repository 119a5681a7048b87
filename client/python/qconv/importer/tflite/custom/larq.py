"""The custom operators of Larq Compute Engine (LCE).

It packs the signs of 32 channels into an int32, with a set bit for -1. Such a
tensor becomes a BIT tensor, with an element for each channel.
"""

import math
from dataclasses import replace

import numpy as np
from google.protobuf.message import Message

from qconv import from_array, v1
from qconv._tensors import Array
from qconv.importer import builder
from qconv.importer.errors import require
from qconv.importer.sizes import Shape
from qconv.importer.tflite.clamps import fused_bounds
from qconv.importer.tflite.graph import (
    Graph,
    check_quantized,
    check_type,
    constant,
    output_spec,
)
from qconv.importer.tflite.reader import Operator, Tensor
from qconv.importer.tflite.windows import slide

_WORD_BITS = 32
_PACKED = "packed signs"
_TO_BITS = v1.Sign(data_type=v1.DATA_TYPE_BIT, zero_is_positive=True)


def _unpacked(graph: Graph, x: Tensor) -> str:
    require(x in graph.unpacked, "its input is not the result of an LCE operator")
    return graph.unpacked[x]


def _write_packed(
    graph: Graph, y: Tensor, shape: Shape, unpacked: str, layer: Message, source: str
) -> None:
    check_type(y, "int32")
    graph.builder.add_node(layer, [source], y.name)
    graph.unpacked[y], y.type, y.shape = unpacked, _PACKED, shape


def _slide(graph: Graph, op: Operator, kernel: Shape) -> tuple[v1.Window, Shape]:
    x = op.input(0)
    require(
        len(x.shape) == 4 and x.shape[0] == graph.batch,
        f"got the shape {list(x.shape)}, expected NHWC with a batch of {graph.batch}",
    )
    names = {
        "Padding": "padding",
        "StrideH": "stride_height",
        "StrideW": "stride_width",
    }
    if len(op.inputs) > 1:
        names["DilationHFactor"] = "dilation_height_factor"
        names["DilationWFactor"] = "dilation_width_factor"
    options = {builtin: op.custom_option(custom) for builtin, custom in names.items()}
    return slide(replace(op, options=options), kernel)


def quantize(graph: Graph, op: Operator) -> None:
    x = op.input(0)
    source = graph.read(x, types=("float32", "int8"))
    _write_packed(graph, op.output, x.shape, source, _TO_BITS, source)


def dequantize(graph: Graph, op: Operator) -> None:
    x, y = op.input(0), op.output
    check_type(y, "float32", "int8")
    layers: list[Message] = [
        v1.Sign(data_type=v1.DATA_TYPE_FLOAT32, zero_is_positive=True)
    ]
    if y.type == "int8":
        check_quantized(y)
        layers.append(v1.Quantize(output=output_spec(y), ties_away=True))
    graph.builder.add_chain(layers, [_unpacked(graph, x)], y.name)
    if y.shape[-1:] != x.shape[-1:]:
        raise ValueError(f"output: got {list(y.shape)}, expected {list(x.shape)}")
    y.shape = x.shape


def max_pool(graph: Graph, op: Operator) -> None:
    """The largest sign is the sign of the largest value."""
    x, y = op.input(0), op.output
    source = _unpacked(graph, x)
    kernel = (op.custom_option("filter_height"), op.custom_option("filter_width"))
    window, shape = _slide(graph, op, kernel)
    layer = v1.MaxPool(kernel=kernel, window=window)
    pooled = graph.add_step(layer, [source], f"{y.name}/unpacked")
    _write_packed(graph, y, (*shape, x.shape[3]), pooled, _TO_BITS, pooled)


def _weights(op: Operator) -> tuple[Array, int]:
    """As OHWI with True for +1, and the number of groups."""
    check_type(op.input(1), "int32")
    words, channels = constant(op.input(1)), op.custom_option("channels_in")
    if words.ndim != 4 or channels != op.input(0).shape[-1]:
        raise ValueError(
            f"got {channels} channels and the weights {list(words.shape)}, expected"
            f" {op.input(0).shape[-1]} and OHWI"
        )
    groups, rest = divmod(-(-channels // _WORD_BITS), words.shape[3])
    if rest or len(words) % groups or (groups > 1 and channels % _WORD_BITS):
        raise ValueError(
            f"weights: got {list(words.shape)}, expected {channels} channels"
        )
    bits = np.unpackbits(words.view(np.uint8), axis=3, bitorder="little")
    return bits[..., : channels // groups] == 0, groups


def _per_filter(op: Operator, index: int, dtype: str) -> Array:
    check_type(op.input(index), dtype)
    return constant(op.input(index)).reshape(op.input(1).shape[0]).astype(np.float64)


def _write_thresholded(
    graph: Graph, op: Operator, layer: v1.BinaryConv, shape: Shape
) -> None:
    """The sign is -1 where more products than the threshold are -1."""
    taps, source = math.prod(layer.weights.shape[1:]), op.input(0).name
    thresholds = _per_filter(op, 4, "int32").clip(-1, taps)
    layer.offsets.extend((2 * thresholds - taps).tolist())
    layer.zero_is_positive = True
    layer.output.data_type = v1.DATA_TYPE_INT8
    unpacked = graph.add_step(layer, [source], f"{op.output.name}/unpacked")
    layer.output.data_type = v1.DATA_TYPE_BIT
    _write_packed(graph, op.output, shape, unpacked, layer, source)


def _output_transform(op: Operator, layer: v1.BinaryConv) -> list[Message]:
    """`layer`, and what makes floats or int8 of its dot products."""
    y, taps = op.output, math.prod(layer.weights.shape[1:])
    gains, shifts = _per_filter(op, 2, "float32"), _per_filter(op, 3, "float32")
    low, high = fused_bounds(op.custom_option("fused_activation_function"))
    layer.output.data_type = v1.DATA_TYPE_FLOAT32
    if y.type == "float32" and math.isinf(low):
        layer.scales.extend(gains.tolist())
        layer.offsets.extend(shifts.tolist())
        return [layer]
    # LCE's own float operations, on taps - dot, so that each rounding is the same.
    layer.scales.append(-1)
    layer.offsets.append(taps)
    layers: list[Message] = [layer]
    if math.isfinite(low):
        layers.append(v1.Activate(min=max(taps - high, 0), max=taps - low))
    scale, zero_point = 1.0, 0
    if y.type == "int8":
        check_quantized(y)
        scale, zero_point = float(y.scale), y.zero_point
    for operator, values in [
        (v1.OPERATOR_MULTIPLY, -gains / scale),
        (v1.OPERATOR_ADD, (shifts + taps * gains) / scale + zero_point),
    ]:
        operand = from_array(values.astype(np.float32))
        layers.append(v1.Elementwise(op=operator, constant=operand))
    if y.type == "int8":
        units = builder.output_spec("int8", builder.quantization(1, 0))
        layers.append(v1.Quantize(output=units, ties_away=True))
        layers.append(builder.table("int8", output_spec(y), lambda q: q))
    return layers


def convolution(graph: Graph, op: Operator) -> None:
    x, y = op.input(0), op.output
    _unpacked(graph, x)
    check_type(y, "float32", "int8", "int32")
    weights, groups = _weights(op)
    window, shape = _slide(graph, op, weights.shape[1:3])
    layer = v1.BinaryConv(
        weights=from_array(weights, v1.LAYOUT_OHWI), window=window, groups=groups
    )
    pad_value = op.custom_option("pad_values")
    require(pad_value in (0, 1), f"pad_values: got {pad_value}, expected 0 or 1")
    if pad_value:
        layer.pad_mode = v1.PAD_MODE_PLUS_ONE
    if y.type == "int32":
        _write_thresholded(graph, op, layer, (*shape, len(weights)))
        return
    graph.builder.add_chain(_output_transform(op, layer), [x.name], y.name)
    y.shape = (*shape, len(weights))


CONVERTERS = {
    "CUSTOM 'LceQuantize'": quantize,
    "CUSTOM 'LceDequantize'": dequantize,
    "CUSTOM 'LceBMaxPool2d'": max_pool,
    "CUSTOM 'LceBconv2d'": convolution,
}
