"""Pools, means, softmax and arg-max."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from google.protobuf.message import Message

from qconv import v1
from qconv.importer import chains
from qconv.importer.errors import UnsupportedError, require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.hints import layout_of
from qconv.importer.onnx.operators import windows
from qconv.importer.onnx.operators.movement import copy, move
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import EIGHT_BIT, FLOAT, NCHW, NHWC, Tensor, Traits

# Before it, Softmax ran over its axis and all later ones.
_OPSET_WITH_ONE_AXIS = 13


def _add(
    graph: Graph,
    layer: v1.AveragePool | v1.Mean | v1.Softmax,
    x: Tensor,
    result: Tensor,
    before: Sequence[Message] = (),
    after: Sequence[Message] = (),
) -> None:
    """On the codes if it stands between quantizers of one type, else on floats."""
    chain = [*before, layer, *after]
    if x.dtype != FLOAT:
        raise UnsupportedError(f"input 0: got {x.dtype}, expected float32")
    target = graph.target(result.name)
    if x.codes and target and target.affine.dtype == x.codes.dtype:
        layer.output.CopyFrom(target.output_spec())
        graph.add_at(target, chain, [x.codes], result)
    else:
        traits = Traits.NONE if isinstance(layer, v1.Softmax) else x.traits.after_sum()
        graph.add(chain, [x], replace(result, traits=traits))


def _image(graph: Graph, node: Node) -> Tensor:
    return graph.with_layout(graph.tensor(node, rank=4), layout_of(node))


def reduced(x: Tensor, axes: Sequence[int], output: str) -> Tensor:
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return x.like(output, shape=shape)


def convert_pool(graph: Graph, node: Node) -> None:
    if len(node.outputs) > 1 and graph.is_read(node.outputs[1]):
        raise UnsupportedError("its output of indices")
    kernel = windows.integers(node, "kernel_shape", 2, 1)
    window, ceil_mode = windows.window_of(node), bool(node.choice("ceil_mode", 0, 1))
    x = _image(graph, node)
    shape = windows.output_shape(x, window, kernel, ceil_mode=ceil_mode)
    result = x.like(node.output, shape=shape)
    if node.op == "MaxPool":
        layer = v1.MaxPool(kernel=kernel, window=window, ceil_mode=ceil_mode)
        move(graph, layer, x, result)
        return
    average = v1.AveragePool(kernel=kernel, window=window, ceil_mode=ceil_mode)
    average.count_padding = bool(node.choice("count_include_pad", 0, 1))
    _add(graph, average, x, result)


def convert_global_pool(graph: Graph, node: Node) -> None:
    x = _image(graph, node)
    axes = windows.spatial_axes(x)
    result = reduced(x, axes, node.output)
    if node.op == "GlobalMaxPool":
        move(graph, v1.MaxPool(kernel=[x.size(axis) for axis in axes]), x, result)
    else:
        _add(graph, v1.Mean(axes=axes, keep_axes=True), x, result)


def _add_extreme(
    graph: Graph, x: Tensor, axes: list[int], result: Tensor, *, smallest: bool
) -> None:
    require(x.dtype in (FLOAT, *EIGHT_BIT), f"got {x.dtype}, expected 8 bits or floats")
    chain: chains.Chain
    is_pool = x.rank == 4 and x.channel_axis not in axes and not smallest
    if is_pool:
        kernel = [x.size(a) if a in axes else 1 for a in windows.spatial_axes(x)]
        chain = [v1.MaxPool(kernel=kernel)]
    else:
        elements = (x.codes or x).elements()
        chain, _ = chains.extreme(x.fixed_image(), axes, elements, smallest=smallest)
    if not is_pool or result.rank != 4:
        chain.append(v1.Reshape(shape=result.fixed_image(), layout=result.layout))
    move(graph, chain, x, result)


def convert_reduction(graph: Graph, node: Node) -> None:
    """ReduceMax, ReduceMean, ReduceMin and ReduceSum."""
    x, stated = graph.tensor(node), graph.integers(node, 1, "axes")
    if not stated and node.attributes.get("noop_with_empty_axes"):
        copy(graph, x, node.output)
        return
    require(stated, "it reduces all axes, and so mixes the images of a batch")
    axes = sorted({x.axis(axis) for axis in stated})
    keep = bool(node.choice("keepdims", 1, 0))
    result = reduced(x, axes, node.output)
    if not keep:
        shape = (x.shape[0], *(x.size(a) for a in range(1, x.rank) if a not in axes))
        layout = graph.layout_for(node.output, len(shape))
        result = x.like(node.output, shape=shape, layout=layout)
    if node.op in ("ReduceMax", "ReduceMin"):
        _add_extreme(graph, x, axes, result, smallest=node.op == "ReduceMin")
        return
    layer = v1.Mean(axes=axes, keep_axes=keep or result.rank == 4)
    after: chains.Chain = []
    if layer.keep_axes and not keep:
        after.append(v1.Reshape(shape=result.shape[1:], layout=result.layout))
    if node.op == "ReduceSum":
        after.append(chains.times(math.prod(map(x.size, axes))))
    # ONNX Runtime has no quantized form of it.
    _add(graph, layer, replace(x, codes=None), result, after=after)


def _has_one_axis(node: Node) -> bool:
    return bool(node.attributes.get("opset", node.opset) >= _OPSET_WITH_ONE_AXIS)


def default_softmax_axis(node: Node) -> int:
    return -1 if _has_one_axis(node) else 1


def softmax_axes(node: Node, x: Tensor) -> list[int]:
    axis = x.axis(node.attributes.get("axis", default_softmax_axis(node)))
    later = [i for i in range(axis, x.rank) if x.shape[i] != 1]
    return [axis] if _has_one_axis(node) or not later else later


def convert_softmax(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    axes = softmax_axes(node, x)
    if axes in ([1], [3]):
        x = graph.with_layout(x, NCHW if axes == [1] else NHWC)
    before: chains.Chain = []
    after: chains.Chain = []
    if len(axes) > 1:
        image, first = x.fixed_image(), axes[0] - 1
        before.append(chains.reshape([*image[:first], math.prod(image[first:])]))
        after.append(v1.Reshape(shape=image, layout=x.layout))
    elif axes != [x.channel_axis]:
        order = [i for i in range(x.rank) if i not in axes] + axes
        before.append(chains.transpose(order))
        after.append(v1.Transpose(permutation=np.argsort(order), layout=x.layout))
    _add(graph, v1.Softmax(), x, x.like(node.output), before, after)


def convert_layer_normalization(graph: Graph, node: Node) -> None:
    require(not any(map(graph.is_read, node.outputs[1:])), "its outputs of statistics")
    node.choice("stash_type", 1)
    x = graph.float_tensor(node)
    axis = x.axis(node.attributes.get("axis", -1))
    sizes = [x.size(later) for later in range(axis, x.rank)]
    layer = v1.LayerNorm(epsilon=node.attributes.get("epsilon", 1e-5))
    for index, values in enumerate([layer.scales, layer.offsets], 1):
        if (array := graph.array(node, index)) is not None:
            values.extend(np.broadcast_to(array, (1,) * axis + tuple(sizes)).ravel())
    target = graph.target(node.output, can_clamp=True)
    layer.output.CopyFrom(target.output_spec() if target else x.elements())
    chain: chains.Chain = [layer]
    if len(sizes) == 1:
        x = graph.with_layout(x, NHWC)
    else:
        image = x.fixed_image()
        rows = chains.reshape([*image[: axis - 1], math.prod(sizes)])
        chain = [rows, layer, v1.Reshape(shape=image, layout=x.layout)]
    if target:
        graph.add_at(target, chain, [x.codes or x], x)
    else:
        graph.add(chain, [x.codes or x], x.like(node.output))


def convert_arg_max(graph: Graph, node: Node) -> None:
    """And ArgMin."""
    x = graph.tensor(node)
    axis = x.axis(node.attributes.get("axis", 0))
    # The codes have the order of their values, unless those overflow.
    if (
        x.codes
        and (affine := x.codes.affine)
        and np.isfinite(affine.dequantize(affine.codes())).all()
    ):
        x = x.codes
    layer = v1.ArgMax(
        axis=axis,
        keep_axis=bool(node.choice("keepdims", 1, 0)),
        data_type=v1.DATA_TYPE_INT64,
        smallest=node.op == "ArgMin",
        last=bool(node.choice("select_last_index", 0, 1)),
    )
    result = replace(reduced(x, [axis], node.output), dtype=np.dtype("i8"), affine=None)
    if not layer.keep_axis:
        shape = (*x.shape[:axis], *x.shape[axis + 1 :])
        layout = NHWC if len(shape) == 4 else v1.LAYOUT_UNSPECIFIED
        result = replace(result, shape=shape, layout=layout)
    graph.add(layer, [x], result)
