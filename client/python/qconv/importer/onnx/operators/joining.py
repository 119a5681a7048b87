"""Operators that join tensors, or copies of one."""

import functools
import operator
from dataclasses import replace

from qconv import v1
from qconv.importer import chains
from qconv.importer.errors import require
from qconv.importer.onnx.constants import sizes_of
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.movement import copy_stored
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import (
    FLOAT,
    Sizes,
    Tensor,
)
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN, batch_advice, broadcast, widen


def convert_repetition(graph: Graph, node: Node) -> None:
    """Tile and Expand."""
    x, stated = graph.tensor(node), sizes_of(graph, node, 1)
    counts = widen(stated.array.tolist(), x.rank)
    kinds = stated.kinds[max(len(stated.kinds) - x.rank + 1, 0) :]
    require((kinds == Sizes.KNOWN).all(), NEEDS_FIXED_SIZE)
    require(len(counts) == x.rank and min(counts) > 0, "it adds axes or empties one")
    if node.op == "Expand":
        broadcast(x.shape[1:], counts[1:])
        counts = tuple(
            count if abs(size) == 1 else 1
            for size, count in zip(x.shape, counts, strict=True)
        )
    require(counts[0] == 1, "it repeats along the batch")
    repeated = [(axis, count) for axis, count in enumerate(counts) if count > 1]
    shape = list(x.shape)
    for axis, count in repeated:
        shape[axis] = x.size(axis) * count
    copies = graph.builder.add_copies((x.codes or x).name, repeated)
    copy_stored(graph, x, copies, tuple(shape), node.output)


def _computed(graph: Graph, node: Node, index: int, beside: Tensor) -> Tensor:
    """An input, which becomes a tensor like `beside` if it is a constant."""
    if isinstance(value := graph.value(node, index), Tensor):
        return value
    value = graph.constant(node, index)
    shape, name = value.stored.shape, graph.new_name(node.input(index), "computed")
    require(
        len(shape) == beside.rank and shape[0] == beside.shape[0] == 1,
        f"input {index}: got a constant of {list(shape)}, expected a batch of 1"
        + batch_advice(beside.shape[0]),
    )
    source, values, affine = beside, value.array, beside.affine
    own, codes = value.affine, beside.codes
    if (
        codes
        and own
        and own.per_tensor
        and own.is_servable
        and own.dtype == codes.dtype
    ):
        source, values, affine = codes, value.stored, own
    require(values.dtype == source.dtype, "its inputs differ in type")
    require(affine or values.dtype == FLOAT, f"got a constant of {values.dtype}")
    chain = chains.constant(values[0], affine.message() if affine else None)
    result = graph.add(chain, [source], source.like(name, shape=shape, affine=affine))
    if source is codes:
        return graph.dequantize(result, graph.new_name(name, "dequantized"))
    return result


def convert_concat(graph: Graph, node: Node) -> None:
    indices = range(len(node.inputs))
    first = next((i for i in indices if isinstance(graph.value(node, i), Tensor)), 0)
    tensors = [_computed(graph, node, i, graph.tensor(node, first)) for i in indices]
    x = tensors[0]
    axis = x.axis(node.attributes.get("axis", 1))
    tensors = [graph.with_layout(each, x.layout) for each in tensors]
    shape = [max(sizes) for sizes in zip(*(t.shape for t in tensors), strict=True)]
    sizes = [each.shape[axis] for each in tensors]
    shape[axis] = OPEN if OPEN in sizes else sum(sizes)
    result = x.like(node.output, shape=tuple(shape))
    layer = v1.Concatenate(axis=axis)

    codes = [each.codes for each in tensors if each.codes]
    target = graph.target(node.output) if len(codes) == len(tensors) else None
    if target and all(each.dtype == target.affine.dtype for each in codes):
        layer.output.CopyFrom(target.output_spec())
        graph.add_at(target, layer, codes, result)
        return
    if x.affine:
        # ONNX joins the codes as they are.
        tensors = [graph.with_affine(each, x.affine) for each in tensors]
    traits = functools.reduce(operator.and_, (each.traits for each in tensors))
    graph.add(layer, tensors, replace(result, traits=traits))
