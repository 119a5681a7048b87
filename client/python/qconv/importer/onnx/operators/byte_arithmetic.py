"""Arithmetic on int8 or uint8 as plain integers, which wraps around.

The 8-bit nodes saturate, so it is done in floats, which hold every result exactly.
"""

from collections.abc import Callable

import numpy as np
from google.protobuf.message import Message

from qconv import v1
from qconv.importer import chains
from qconv.importer.errors import require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.movement import moved
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import EIGHT_BIT, FLOAT, Affine, Constant, Tensor

_OPS = ("Add", "Div", "Max", "Min", "Mul", "Sub")
_TRUNCATION: chains.Chain = [
    v1.Cast(data_type=v1.DATA_TYPE_INT32),
    v1.Cast(data_type=v1.DATA_TYPE_FLOAT32),
]
_LOW_BYTE = Affine.of(1 / 256, 0, np.dtype(np.uint8))


def _first_tensor(graph: Graph, node: Node) -> Tensor | None:
    values = (graph.values.get(name) for name in node.inputs)
    return next((value for value in values if isinstance(value, Tensor)), None)


def takes(graph: Graph, node: Node) -> bool:
    x = _first_tensor(graph, node)
    return node.op in _OPS and x is not None and x.dtype in EIGHT_BIT


def _as_floats(graph: Graph, node: Node, index: int, like: Tensor) -> Constant | Tensor:
    if isinstance(x := graph.value(node, index), Tensor):
        require(x.dtype == like.dtype, "its inputs differ in type")
        layer = v1.Dequantize(quantization=Affine.of(1, 0, x.dtype).message())
        return graph.derive(layer, x, x.floats("integers"))
    values = graph.constant(node, index).array
    require(values.dtype == like.dtype, "its inputs differ in type")
    return Constant(values.astype(FLOAT))


def _wrap(graph: Graph, x: Tensor, affine: Affine, output: str) -> None:
    """The low byte of a whole number is 256 times the fraction of its 256th."""

    def step(layer: Message, role: str, *inputs: Tensor) -> Tensor:
        return graph.add(layer, inputs, x.like(graph.new_name(output, role)))

    turns = step(chains.times(1 / 256), "turns", x)
    whole = step(v1.Activate(function=v1.FUNCTION_FLOOR), "whole", turns)
    rest = step(v1.Elementwise(op=v1.OPERATOR_SUBTRACT), "rest", turns, whole)
    relabel = v1.Table(entries=bytes(range(256)), output=affine.output_spec())
    chain: chains.Chain = [v1.Quantize(output=_LOW_BYTE.output_spec()), relabel]
    graph.add(chain, [rest], x.quantized(output, affine))


def convert(graph: Graph, node: Node, on_floats: Callable[[Graph, Node], None]) -> None:
    """`on_floats` converts the same operator where its operands are floats."""
    x = _first_tensor(graph, node)
    assert x
    floats = node.changed(outputs=[graph.new_name(node.output, "unwrapped")])
    for index in range(len(node.inputs)):
        floats = graph.operand(floats, index, _as_floats(graph, node, index, x))
    on_floats(graph, floats)
    result = moved(graph, floats.output)
    if node.op == "Div":
        name = graph.new_name(node.output, "truncated")
        result = graph.add(_TRUNCATION, [result], result.like(name))
    # Its readers most likely give the codes the meaning that those of `x` have.
    kept = x.affine if x.affine and x.affine.per_tensor else None
    _wrap(graph, result, kept or Affine.of(1, 0, x.dtype), node.output)
