"""Pools, means, softmax and arg-max."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qconv import v1
from qconv.importer.errors import UnsupportedError
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.hints import layout_of
from qconv.importer.onnx.operators import windows
from qconv.importer.onnx.operators.movement import move, moved, reshape
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, NCHW, NHWC, Tensor, Traits

# Before it, Softmax ran over its axis and all later ones.
_OPSET_WITH_ONE_AXIS = 13


def _add(
    graph: Graph,
    layer: v1.AveragePool | v1.Mean | v1.Softmax,
    x: Tensor,
    result: Tensor,
) -> None:
    """On the codes if it stands between quantizers of one type, else on floats."""
    if x.dtype != FLOAT:
        raise UnsupportedError(f"input 0: got {x.dtype}, expected float32")
    target = graph.target(result.name)
    if x.codes and target and target.affine.dtype == x.codes.dtype:
        layer.output.CopyFrom(target.output_spec())
        graph.add_at(target, layer, [x.codes], result)
    else:
        traits = Traits.NONE if isinstance(layer, v1.Softmax) else x.traits.after_sum()
        graph.add(layer, [x], replace(result, traits=traits))


def _image(graph: Graph, node: Node) -> Tensor:
    return graph.with_layout(graph.tensor(node, rank=4), layout_of(node))


def _reduced(x: Tensor, axes: Sequence[int], output: str) -> Tensor:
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
    result = _reduced(x, axes, node.output)
    if node.op == "GlobalMaxPool":
        move(graph, v1.MaxPool(kernel=[x.size(axis) for axis in axes]), x, result)
    else:
        _add(graph, v1.Mean(axes=axes, keep_axes=True), x, result)


def _axes(graph: Graph, node: Node, x: Tensor) -> list[int]:
    """None stands for all, and so for the batch too."""
    return sorted({x.axis(axis) for axis in graph.integers(node, 1, "axes") or [0]})


def convert_reduce_max(graph: Graph, node: Node) -> None:
    x = graph.tensor(node, rank=4)
    axes = _axes(graph, node, x)
    if x.channel_axis in axes:
        x = graph.with_layout(x, NHWC if x.layout == NCHW else NCHW)
    if x.channel_axis in axes:
        raise UnsupportedError(f"axes: got {axes}, expected at most one of 1 and 3")
    kernel = [x.size(axis) if axis in axes else 1 for axis in windows.spatial_axes(x)]
    keep = node.choice("keepdims", 1, 0)
    name = node.output if keep else graph.new_name(node.output, "pooled")
    move(graph, v1.MaxPool(kernel=kernel), x, _reduced(x, axes, name))
    if not keep:
        image = [x.size(axis) for axis in (1, 2, 3) if axis not in axes]
        reshape(graph, moved(graph, name), image, node.output)


def convert_reduce_mean(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    axes = _axes(graph, node, x)
    keep = bool(node.choice("keepdims", 1, 0))
    result = _reduced(x, axes, node.output)
    if not keep:
        shape = tuple(x.size(axis) for axis in range(1, x.rank) if axis not in axes)
        result = x.like(
            node.output, shape=(x.shape[0], *shape), layout=v1.LAYOUT_UNSPECIFIED
        )
        if result.rank == 4:
            raise UnsupportedError("keepdims: got 0, expected 1 for five axes")
    # ONNX Runtime has no quantized form of it.
    _add(graph, v1.Mean(axes=axes, keep_axes=keep), replace(x, codes=None), result)


def convert_softmax(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    one_axis = node.attributes.get("opset", node.opset) >= _OPSET_WITH_ONE_AXIS
    axis = x.axis(node.attributes.get("axis", -1 if one_axis else 1))
    later = [] if one_axis else [i for i in range(axis, x.rank) if x.shape[i] != 1]
    axes = later or [axis]
    if axes != [x.channel_axis]:
        x = graph.with_layout(x, NCHW if axes == [1] else NHWC)
    if axes != [x.channel_axis]:
        raise UnsupportedError(f"got the axes {axes}, expected the channels")
    _add(graph, v1.Softmax(), x, x.like(node.output))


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
    result = replace(
        _reduced(x, [axis], node.output), dtype=np.dtype("i8"), affine=None
    )
    if not layer.keep_axis:
        shape = (*x.shape[:axis], *x.shape[axis + 1 :])
        layout = NHWC if len(shape) == 4 else v1.LAYOUT_UNSPECIFIED
        result = replace(result, shape=shape, layout=layout)
    graph.add(layer, [x], result)
