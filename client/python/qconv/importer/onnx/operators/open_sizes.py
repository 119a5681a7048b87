"""Reshapes and transposes of tensors whose height or width is open.

A run of them becomes one Rearrange, as soon as a tensor can hold its result.
"""

from dataclasses import replace

from qconv.importer.errors import require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.hints import TO_OTHER_LAYOUT
from qconv.importer.onnx.operators import movement, pointwise
from qconv.importer.onnx.operators.sequences import Converter
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import Constant, Rearranged, Tensor
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN
from qconv.importer.views import View

_REARRANGING = {"DepthToSpace", "Reshape", "SpaceToDepth", "Transpose"}
_ON_EACH_ELEMENT = {"DequantizeLinear", "Identity", "QuantizeLinear", *pointwise.OPS}
_SWAP = [0, 2, 1]


def takes(graph: Graph, node: Node) -> bool:
    values = [graph.values.get(name) for name in node.inputs]
    if any(isinstance(value, Rearranged) for value in values):
        return node.op != "Shape"
    x = values[0] if node.op in _REARRANGING and values else None
    return isinstance(x, Tensor) and OPEN in x.shape[1:]


def _write(graph: Graph, node: Node, x: Rearranged, output: str) -> None:
    layouts = x.view.layouts()
    if not layouts:
        graph.values[output] = x
        graph.unwritten[output] = (node, NEEDS_FIXED_SIZE)
        graph.add_placeholder(node, output)
        return
    wanted = graph.layout_for(output, 4)
    layout = wanted if wanted in layouts else layouts[0]
    shape = (x.source.shape[0], *x.view.image)
    result = x.source.like(output, shape=shape, layout=layout)
    movement.move(graph, x.view.layer(layout), x.source, result)
    _note_stand_ins(graph, output, x.view)


def _note_stand_ins(graph: Graph, output: str, view: View) -> None:
    """For the tensor that a move has written, which may be the codes of `output`."""
    target = graph.target(output)
    name = target.name if target and target.name in graph.covered else output
    graph.stand_ins[name] = view.stand_ins


def _rearrange(graph: Graph, node: Node) -> None:
    x = graph.arrangement(node)
    view, source = x.view, x.source
    if node.op == "Reshape":
        batch = source.shape[0]
        view = view.reshaped(movement.stated_image(graph, node, batch, view.stand_ins))
    elif node.op == "Transpose":
        order = node.attributes.get("perm", range(len(view.axes), -1, -1))
        view = view.transposed(order)
        moves_nothing = list(order) == TO_OTHER_LAYOUT.get(source.layout)
        if moves_nothing and graph.value(node, 0) is source:
            movement.transpose(graph, source, order, node.output)
            _note_stand_ins(graph, node.output, view)
            return
    else:
        image, block = (
            graph.tensor(node, rank=4).shape[1:],
            node.attributes["blocksize"],
        )
        view = View.of(image, graph.new_stand_ins.draw(image, block))
        split, order, joined = movement.block_steps(node, view.stand_ins)
        view = view.reshaped(split).transposed(order).reshaped(joined)
    _write(graph, node, Rearranged(source, view), node.output)


def _concatenate(graph: Graph, node: Node, function: Converter) -> None:
    """Joins tensors of [N, C, open] as [N, open, C]."""
    joined = node.changed(axis=1, outputs=[graph.new_name(node.output, "swapped")])
    for index in range(len(node.inputs)):
        x = graph.arrangement(node, index)
        is_flattened = len(x.view.axes) == 2 and x.view.image[0] != OPEN
        require(is_flattened and node.attributes["axis"] in (2, -1), NEEDS_FIXED_SIZE)
        name = graph.new_name(node.input(index), "swapped")
        _write(graph, node, replace(x, view=x.view.transposed(_SWAP)), name)
        joined = graph.operand(joined, index, movement.moved(graph, name))
    function(graph, joined)
    result = graph.arrangement(joined.changed(inputs=joined.outputs))
    _write(
        graph, node, replace(result, view=result.view.transposed(_SWAP)), node.output
    )


def _map_elements(graph: Graph, node: Node, function: Converter) -> None:
    """Converts the node for the source, which has the same elements."""
    x = graph.value(node, 0)
    others = (graph.values.get(name) for name in node.inputs[1:] if name)
    require(
        node.op in _ON_EACH_ELEMENT
        and all(
            isinstance(each, Constant) and each.stored.size == 1 for each in others
        ),
        NEEDS_FIXED_SIZE,
    )
    assert isinstance(x, Rearranged)
    name = graph.new_name(node.output, "unmoved")
    function(graph, graph.operand(node.changed(outputs=[name]), 0, x.source))
    _write(graph, node, replace(x, source=movement.moved(graph, name)), node.output)


def convert(graph: Graph, node: Node, function: Converter) -> None:
    """`function` converts the operator where sizes are fixed."""
    if node.op in _REARRANGING:
        _rearrange(graph, node)
    elif node.op == "Concat":
        _concatenate(graph, node, function)
    else:
        _map_elements(graph, node, function)
