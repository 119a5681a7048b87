"""Pools, means, normalizations and arg-max."""

import math
from dataclasses import replace

import numpy as np
from google.protobuf.message import Message

from qconv import v1
from qconv._tensors import data_type_of
from qconv.importer import builder, chains, norms
from qconv.importer.errors import require
from qconv.importer.sizes import Shape
from qconv.importer.tflite.clamps import fused_output
from qconv.importer.tflite.graph import (
    EIGHT_BIT,
    INDEX_TYPES,
    Graph,
    Runtime,
    check_quantized,
    check_type,
    fixed_shape,
    integers,
    output_spec,
)
from qconv.importer.tflite.reader import Operator
from qconv.importer.tflite.windows import slide

# The runtimes divide by no smaller norm.
_LEAST_NORM = 1e-6


def pool(graph: Graph, op: Operator) -> None:
    """8-bit pools work on the bytes, whatever quantization the output states."""
    x = op.input(0)
    source = graph.read_nhwc(x)
    check_type(op.output, x.type)
    kernel = (op.option("FilterHeight"), op.option("FilterWidth"))
    window, shape = slide(op, kernel)
    layer: Message
    if op.kind == "MAX_POOL_2D":
        output, activation = fused_output(graph, op)
        layer = v1.MaxPool(kernel=kernel, window=window, activation=activation)
    else:
        # XNNPACK leaves 8-bit averages to LiteRT.
        output, activation = fused_output(graph, op, Runtime.LITERT)
        layer = v1.AveragePool(
            kernel=kernel,
            window=window,
            activation=activation,
            arithmetic=graph.arithmetic(x),
        )
    shape = (*shape, x.shape[3])
    if not (output.HasField("min") or output.HasField("max")):
        graph.write(op.output, shape, layer, [source], like=x)
        return
    low = output.min if output.HasField("min") else -128
    high = output.max if output.HasField("max") else 255
    clamp = builder.table(x.type, output_spec(op.output), lambda q: q.clip(low, high))
    pooled = graph.add_step(layer, [source], f"{op.output.name}/pooled")
    graph.write(op.output, shape, clamp, [pooled])


def _reduced(graph: Graph, op: Operator) -> tuple[list[int], Shape]:
    """The qconv axes that are reduced, and the output's shape in TFLite."""
    x = op.input(0)
    axes = {graph.axis(x, axis) for axis in integers(op.input(1))}
    require(axes - {0}, "it reduces no axis of an image")
    is_single = x.shape[0] == 1 and not graph.has_open_batch
    require(
        0 not in axes or is_single,
        f"it mixes the images of the batch{graph.batch_advice}",
    )
    kept = [graph.axis(x, axis) not in axes for axis in range(len(x.shape))]
    shape = tuple(
        size if keep else 1
        for size, keep in zip(x.shape, kept, strict=True)
        if keep or op.option("KeepDims")
    )
    return sorted(axes - {0}), shape


def mean(graph: Graph, op: Operator) -> None:
    """And SUM."""
    x = op.input(0)
    source = graph.read(x)
    check_type(op.output, x.type)
    axes, shape = _reduced(graph, op)
    sizes = list(enumerate(graph.image(x.shape), 1))
    keep_axes = bool(op.option("KeepDims")) or len(axes) == len(sizes)
    image = tuple(
        1 if axis in axes else size
        for axis, size in sizes
        if keep_axes or axis not in axes
    )
    layer = v1.Mean(
        axes=axes,
        keep_axes=keep_axes,
        output=output_spec(op.output),
        arithmetic=graph.arithmetic(x),
    )
    chain: chains.Chain = [layer]
    if op.kind == "SUM":
        check_type(x, "float32")
        count = math.prod(graph.image(fixed_shape(x))[axis - 1] for axis in axes)
        chain.append(chains.times(count))
    graph.write(op.output, shape, chain, [source], image=image)


def extreme(graph: Graph, op: Operator) -> None:
    """REDUCE_MAX and REDUCE_MIN."""
    x = op.input(0)
    source = graph.read(x)
    axes, shape = _reduced(graph, op)
    smallest, sizes = op.kind == "REDUCE_MIN", graph.image(fixed_shape(x))
    chain, image = chains.extreme(sizes, axes, output_spec(x), smallest=smallest)
    graph.write(op.output, shape, chain, [source], image=image, like=x)


def softmax(graph: Graph, op: Operator) -> None:
    x = op.input(0)
    source = graph.read(x)
    check_type(op.output, x.type)
    if x.type != "float32":
        check_quantized(x, op.output)
    computed = op.output
    if x.type == "uint8":
        # The runtimes ignore its stated zero point, and all but one its scale.
        scale = computed.scale if graph.runtime is Runtime.XNNPACK else 1 / 256
        computed = replace(
            computed, scales=np.array([scale]), zero_points=np.zeros(1, int)
        )
    layer = v1.Softmax(
        beta=op.options.get("Beta", 0),
        output=output_spec(computed),
        arithmetic=graph.arithmetic(x),
    )
    graph.write(op.output, x.shape, layer, [source], like=computed)


def normalize(graph: Graph, op: Operator) -> None:
    """L2_NORMALIZATION and LOG_SOFTMAX, along the last axis."""
    x, y = op.input(0), op.output
    require(x.type not in EIGHT_BIT, "its 8-bit form is not supported, only float32")
    source, image = graph.read(x), graph.image(x.shape)
    check_type(y, "float32")
    axes = [len(image)]
    if op.kind == "LOG_SOFTMAX":
        layout = chains.layout_of(image)
        norms.add_log_softmax(graph.builder, source, image, layout, axes, y.name)
        y.shape = x.shape
        return
    require(not op.option("FusedActivationFunction"), "it has a fused activation")
    norm = norms.add_norm(graph.builder, source, image, axes)
    least = chains.with_scalar(v1.OPERATOR_MAXIMUM, _LEAST_NORM)
    divisor = graph.add_step(least, [norm], f"{y.name}/divisor")
    graph.write(y, x.shape, v1.Elementwise(op=v1.OPERATOR_DIVIDE), [source, divisor])


def arg_max(graph: Graph, op: Operator) -> None:
    """And ARG_MIN."""
    x, y = op.input(0), op.output
    source = graph.read(x)
    check_type(y, *INDEX_TYPES)
    (stated,) = integers(op.input(1))
    axis = graph.axis(x, stated)
    require(axis > 0, "it works along the batch")
    sizes, at = fixed_shape(x), stated % len(x.shape)
    y.shape = (*sizes[:at], *sizes[at + 1 :])
    layer = v1.ArgMax(
        axis=axis,
        data_type=data_type_of(y.type),
        smallest=op.kind == "ARG_MIN",
        skip_nan=graph.runtime is not Runtime.MICRO,
    )
    image = graph.image(sizes)
    if graph.batch > 1 or graph.image(y.shape) == (*image[: axis - 1], *image[axis:]):
        graph.builder.add_node(layer, [source], y.name)
    else:
        found = graph.add_step(layer, [source], f"{y.name}/step")
        graph.builder.add_node(chains.reshape(graph.image(y.shape)), [found], y.name)


CONVERTERS = {
    **dict.fromkeys(["ARG_MAX", "ARG_MIN"], arg_max),
    "AVERAGE_POOL_2D": pool,
    **dict.fromkeys(["L2_NORMALIZATION", "LOG_SOFTMAX"], normalize),
    "MAX_POOL_2D": pool,
    **dict.fromkeys(["MEAN", "SUM"], mean),
    **dict.fromkeys(["REDUCE_MAX", "REDUCE_MIN"], extreme),
    "SOFTMAX": softmax,
}
