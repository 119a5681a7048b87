"""Runs the 1-D form of a convolution or a pool on an image of one row."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qconv import v1
from qconv.importer.errors import ONLY_1D_AND_2D, require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.hints import layout_of
from qconv.importer.onnx.operators.movement import move, moved, reshape
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import NCHW, Tensor

Converter = Callable[[Graph, Node], None]

# The value that each attribute has for the new axis.
_FOR_ONE_ROW = {
    **dict.fromkeys(["dilations", "kernel_shape", "output_shape", "strides"], 1),
    "output_padding": 0,
}


def _as_row(graph: Graph, x: Tensor, layout: v1.Layout) -> Tensor:
    first, second = x.fixed_image()
    image = (first, 1, second) if layout == NCHW else (1, first, second)
    # Reading the row that the layer before wrote saves two transpositions.
    layer, inputs = (x.codes or x).origin or (None, [])
    if isinstance(layer, v1.Reshape) and inputs[0].shape[1:] == image:
        row = graph.with_layout(inputs[0], layout)
        return graph.dequantize(row, graph.new_name(x.name, "row")) if x.codes else row
    row = x.like(graph.new_name(x.name, "row"), shape=(x.shape[0], *image))
    move(graph, v1.Reshape(shape=image, layout=layout), x, replace(row, layout=layout))
    return moved(graph, row.name)


def _on_rows(graph: Graph, node: Node) -> Node:
    attributes = {
        name: [value, *node.attributes[name]]
        for name, value in _FOR_ONE_ROW.items()
        if name in node.attributes
    }
    if "pads" in node.attributes:
        before, after = node.attributes["pads"]
        attributes["pads"] = [0, before, 0, after]
    row = _as_row(graph, graph.tensor(node), layout_of(node))
    node = graph.operand(node.changed(**attributes), 0, row)
    if not node.op.startswith("Conv"):
        return node
    weights = graph.constant(node, 1)
    return graph.operand(node, 1, weights.moved(lambda w: np.expand_dims(w, 2)))


def also_in_1d(convert: Converter) -> Converter:
    """`convert` takes a node on images."""

    def convert_either(graph: Graph, node: Node) -> None:
        def drop_height(y: Tensor, output: str) -> None:
            height = 2 if layout_of(node) == NCHW else 1
            reshape(graph, y, y.shape[1:height] + y.shape[height + 1 :], output)

        rank = graph.tensor(node).rank
        require(rank <= 4, ONLY_1D_AND_2D)
        if rank == 3:
            graph.add_then_move(_on_rows(graph, node), convert, drop_height)
        else:
            convert(graph, node)

    return convert_either
