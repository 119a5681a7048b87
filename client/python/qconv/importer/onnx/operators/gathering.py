"""Operators that take the elements which indices name."""

import numpy as np

from qconv import v1
from qconv._tensors import Array, from_array
from qconv.importer import chains
from qconv.importer.errors import require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.computed_constants import add_for_each_image
from qconv.importer.onnx.operators.movement import move, moved, reshape, take
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import NHWC, Constant, Tensor
from qconv.importer.sizes import Shape, batch_advice


def _result(x: Tensor, axis: int, places: Shape, count: int, output: str) -> Tensor:
    shape = (*x.shape[:axis], *places, *x.shape[axis + count :])
    require(len(shape) > 1, "it leaves only the batch axis, expected another")
    return x.like(output, shape=shape, layout=chains.layout_of(shape[1:]))


def _take_constant(
    graph: Graph, x: Tensor, axis: int, places: Array, output: str
) -> None:
    layer = v1.Gather(
        axis=axis, indices=from_array(places[np.newaxis, ..., np.newaxis])
    )
    result = _result(x, axis, places.shape, 1, output)
    if axis == x.channel_axis and places.ndim == 1:
        move(graph, layer, x, x.like(output, shape=result.shape))
    else:
        move(graph, layer, graph.with_layout(x, NHWC), result)


def _take_computed(
    graph: Graph, x: Tensor, axis: int, indices: Tensor, output: str
) -> None:
    """The last axis of `indices` holds a position."""
    require(
        indices.dtype.kind == "i" and not indices.affine,
        "its indices are no int32 or int64",
    )
    *places, count = indices.fixed_image()
    require(axis + count <= x.rank, f"indices: got {count} for each place, too many")
    x, indices = graph.with_layout(x, NHWC), graph.with_layout(indices, NHWC)
    result = _result(x, axis, tuple(places), count, output)
    move(graph, v1.Gather(axis=axis), x, result, [indices])


def _look_up(graph: Graph, node: Node, table: Constant) -> None:
    """An embedding: the rows of a constant that each image's indices name."""
    axis = range(table.stored.ndim)[node.attributes.get("axis", 0)]
    require(not axis, f"axis: got {axis} of a constant, expected 0")
    indices, name = graph.tensor(node, 1), graph.new_name(node.output, "indices")
    reshape(graph, indices, (*indices.fixed_image(), 1), name)
    rows = add_for_each_image(graph, table, indices.shape[0], node.input(0))
    _take_computed(graph, rows, 1, moved(graph, name), node.output)


def convert_gather(graph: Graph, node: Node) -> None:
    if isinstance(table := graph.value(node, 0), Constant):
        _look_up(graph, node, table)
        return
    x = graph.tensor(node)
    axis = x.axis(node.attributes.get("axis", 0))
    if isinstance(computed := graph.value(node, 1), Tensor):
        require(
            x.shape[0] == 1,
            "computed indices mix the images of an open batch"
            + batch_advice(x.shape[0]),
        )
        # Their batch of 1 becomes an axis of the result.
        name = graph.new_name(node.output, "indices")
        reshape(graph, computed, (1, *computed.fixed_image(), 1), name)
        _take_computed(graph, x, axis, moved(graph, name), node.output)
        return
    indices = graph.constant(node, 1).array
    places = [range(x.size(axis))[index] for index in indices.ravel()]
    step = places[1] - places[0] if len(places) > 1 else 1
    part = range(places[0], places[-1] + step, step or 1)
    if indices.ndim > 1 or list(part) != places:
        array = np.array(places, np.int32).reshape(indices.shape)
        _take_constant(graph, x, axis, array, node.output)
    elif indices.ndim == 1:
        take(graph, x, {axis: part}, node.output)
    else:
        take(graph, x, {axis: part}, name := graph.new_name(node.output, "slice"))
        image = x.shape[1:axis] + x.shape[axis + 1 :]
        reshape(graph, moved(graph, name), image, node.output)


def convert_gather_nd(graph: Graph, node: Node) -> None:
    require(
        node.attributes.get("batch_dims") == 1,
        "batch_dims: expected 1, which keeps the images of a batch apart",
    )
    indices = graph.tensor(node, 1)
    require(indices.rank > 1, "indices: got only the batch axis, expected another")
    _take_computed(graph, graph.tensor(node), 1, indices, node.output)
