"""The Pad operator."""

from dataclasses import replace

import numpy as np

from qconv import v1
from qconv.importer.errors import require
from qconv.importer.margins import add_margins
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.movement import copy_stored, move, moved, take
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, NCHW, PaddedSigns, Tensor
from qconv.importer.sizes import OPEN


def _constant(graph: Graph, node: Node, x: Tensor) -> float:
    fill = graph.array(node, 2, "value")
    value = 0 if fill is None else fill.item()
    if x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype.name)
        # The layer holds the value as a float32.
        is_exact = value % 1 == 0 and float(FLOAT.type(value)) == value
        require(
            is_exact and limits.min <= value <= limits.max,
            f"constant_value: got {value}, expected one of {x.dtype} and of float32",
        )
    return value


def convert_pad(graph: Graph, node: Node) -> None:
    mode = node.choice("mode", "constant", "reflect", "edge", "wrap")
    x, pads = graph.tensor(node), graph.integers(node, 1, "pads")
    axes = graph.integers(node, 3) or range(x.rank)
    before, after = [0] * x.rank, [0] * x.rank
    count = len(axes)
    for axis, first, last in zip(axes, pads[:count], pads[count:], strict=True):
        before[axis], after[axis] = first, last
    require(before[0] == after[0] == 0, f"pads: got {pads}, expected none on the batch")
    if min(pads) < 0:
        require(mode == "constant", f"pads: got {pads}, expected 0 or more for {mode}")
        kept = {
            axis: range(max(-first, 0), x.size(axis) + min(last, 0))
            for axis, (first, last) in enumerate(zip(before, after, strict=True))
            if min(first, last) < 0
        }
        take(graph, x, kept, name := graph.new_name(node.output, "cropped"))
        x = moved(graph, name)
        before, after = ([max(n, 0) for n in side] for side in (before, after))
    shape = tuple(
        size if size == OPEN else size + first + last
        for size, first, last in zip(x.shape, before, after, strict=True)
    )
    if mode != "constant":
        stored = x.codes or x
        name = add_margins(
            graph.builder, stored.name, x.shape[1:], mode, before[1:], after[1:]
        )
        copy_stored(graph, x, name, shape, node.output)
        return
    layer, value = v1.Pad(before=before, after=after), _constant(graph, node, x)
    result = x.like(node.output, shape=shape)
    if x.curve and x.layout == NCHW and not before[1] and not after[1]:
        border = PaddedSigns(x.curve, before[2:] + after[2:], value)
        result = replace(result, padded_signs=border)
    if value:
        x = replace(x, codes=None)
    if not x.codes:
        layer.value = value
    move(graph, layer, x, result)
