"""Operators that move elements. They move the codes of a dequantized tensor."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from google.protobuf.message import Message

from qconv import v1
from qconv.importer.chains import Chain, cuts
from qconv.importer.errors import UnsupportedError, require
from qconv.importer.onnx.constants import sizes_of
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.hints import TO_OTHER_LAYOUT
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import (
    NCHW,
    NHWC,
    Sizes,
    Tensor,
    Traits,
)
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN, Shape, batch_advice, cut_size


def move(
    graph: Graph,
    layer: Message | Chain,
    x: Tensor,
    result: Tensor,
    others: Sequence[Tensor] = (),
) -> None:
    """Adds a layer that commutes with dequantization. `result` is like `x`.

    `others` are the layer's inputs after `x`.
    """
    if x.affine and not x.affine.per_tensor:
        raise UnsupportedError("got a scale for each channel, expected one")
    if x.codes is None or x.codes.affine is None:
        traits = Traits.NONE if isinstance(layer, v1.Pad) else x.traits
        result = graph.add(layer, [x, *others], replace(result, traits=traits))
        signs = x.curve.signs() if x.curve else None
        if signs and signs[1] and not isinstance(layer, v1.Pad):
            # Two opposite values stay those two, and so a multiple of their sign.
            graph.define(result.as_signs_of(result, abs(signs[0])))
    elif (target := graph.target(result.name)) and target.affine.equals(x.codes.affine):
        graph.add_at(target, layer, [x.codes, *others], result)
    else:
        codes = result.quantized(graph.new_name(result.name, "codes"), x.codes.affine)
        graph.dequantize(graph.add(layer, [x.codes, *others], codes), result.name)


def moved(graph: Graph, name: str) -> Tensor:
    """The result of a move to a name that the ONNX graph does not have."""
    result = graph.values[name]
    assert isinstance(result, Tensor)
    return result


def transpose(graph: Graph, x: Tensor, order: Sequence[int], output: str) -> None:
    if sorted(order) != list(range(x.rank)) or order[0] != 0:
        raise UnsupportedError(
            f"perm: got {list(order)}, expected {x.rank} axes with the batch first"
            + batch_advice(x.shape[0])
        )
    layout = graph.layout_for(output, x.rank)
    if x.rank == 4 and order[1 if x.layout == NCHW else 3] == x.channel_axis:
        layout = x.layout
    elif list(order) == TO_OTHER_LAYOUT.get(x.layout):
        layout = NHWC if x.layout == NCHW else NCHW
    result = x.like(output, shape=tuple(x.shape[i] for i in order), layout=layout)
    move(graph, v1.Transpose(permutation=order, layout=layout), x, result)


def copy(graph: Graph, x: Tensor, output: str) -> None:
    """The server spends nothing on it, and the name is kept."""
    transpose(graph, x, range(x.rank), output)


def copy_stored(graph: Graph, x: Tensor, name: str, shape: Shape, output: str) -> None:
    """`name` holds elements of `x`, or of its codes if it has them, in `shape`."""
    built = (x.codes or x).like(name, shape=shape)
    if x.codes:
        built = graph.dequantize(built, graph.new_name(output, "dequantized"))
    copy(graph, built, output)


def reshape(graph: Graph, x: Tensor, image: Sequence[int], output: str) -> None:
    """`image` is the shape without the batch."""
    count = math.prod(x.fixed_image())
    if min(image, default=1) < 1 or math.prod(image) != count:
        raise UnsupportedError(
            f"shape: got {list(image)} after the batch, expected {count} elements"
        )
    layout = graph.layout_for(output, len(image) + 1)
    result = x.like(output, shape=(x.shape[0], *image), layout=layout)
    move(graph, v1.Reshape(shape=image, layout=layout), x, result)


def _reshape_lone_image(graph: Graph, x: Tensor, shape: Shape, output: str) -> None:
    """With a batch of 1, a `shape` that does not start with it is all image."""
    keeps_batch = len(shape) > 1 and shape[0] == 1
    if not keeps_batch:
        graph.batchless.add(output)
    reshape(graph, x, shape[keeps_batch:], output)


def convert_identity(graph: Graph, node: Node) -> None:
    if (training := graph.array(node, 2)) is not None and training.any():
        raise UnsupportedError("training_mode: got true, expected false")
    x = graph.tensor(node)
    copy(graph, x, node.output)
    if x.affine:
        # Its readers bypass the copy, which would keep them from being fused.
        graph.values[node.output] = x
    elif x.curve and not x.codes:
        graph.define(replace(moved(graph, node.output), curve=x.curve))


def convert_transpose(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    kept = int(node.input(0) in graph.batchless)
    stated = node.attributes.get("perm", reversed(range(x.rank - kept)))
    order = [axis + kept for axis in stated]
    if x.shape[0] != 1 or order[:1] == [0]:
        transpose(graph, x, order, node.output)
        return
    name = graph.new_name(node.output, "ordered")
    transpose(graph, x, [0, *filter(None, order)], name)
    shape = tuple(x.shape[axis] for axis in order)
    _reshape_lone_image(graph, moved(graph, name), shape, node.output)


def _stated_shape(graph: Graph, node: Node, shape: Shape) -> list[int]:
    """What a Reshape of a tensor of `shape` asks for. It may hold a -1."""
    sizes: list[int] = sizes_of(graph, node, 1).array.tolist()
    if node.attributes.get("allowzero"):
        return sizes
    return [size or shape[axis] for axis, size in enumerate(sizes)]


def _completed(sizes: Sequence[int], x: Tensor) -> Shape:
    """With the size for a -1 that gives as many elements as an image of `x` has."""
    if sizes.count(-1) != 1:
        return tuple(sizes)
    missing = math.prod(x.fixed_image()) // max(1, -math.prod(sizes))
    return tuple(missing if size == -1 else size for size in sizes)


def stated_image(graph: Graph, node: Node, batch: int, image: Shape) -> list[int]:
    """What a Reshape of `batch` such images asks for. It may hold a -1."""
    sizes = sizes_of(graph, node, 1)
    shape = _stated_shape(graph, node, (batch, *image))
    # An open batch stands as 1, so a 1 in the file is freed with it.
    if shape[0] not in (-1, abs(batch)) or Sizes.BATCH in sizes.kinds[1:]:
        raise UnsupportedError(
            f"shape: got {shape}, expected the batch first{batch_advice(batch)}"
        )
    if -1 in shape[1:] and batch == OPEN and shape[0] == 1:
        require(
            sizes.kinds[0] != Sizes.KNOWN,
            f"shape: got {shape}, which mixes the images of an open batch"
            + batch_advice(batch),
        )
    return list(shape[1:])


def convert_reshape(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    require(Sizes.UNKNOWN not in sizes_of(graph, node, 1).kinds, NEEDS_FIXED_SIZE)
    if x.shape[0] == 1:
        shape = _completed(_stated_shape(graph, node, x.shape), x)
        _reshape_lone_image(graph, x, shape, node.output)
    else:
        image = stated_image(graph, node, x.shape[0], x.shape[1:])
        reshape(graph, x, _completed(image, x), node.output)


def convert_flatten(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    axis = node.attributes.get("axis", 1)
    sizes = [x.size(i) for i in range(1, x.rank)]
    leading = x.shape[:axis]
    if math.prod(leading[1:]) != 1 or (not leading and x.shape[0] != 1):
        advice = "" if leading else batch_advice(x.shape[0])
        raise UnsupportedError(
            f"axis: got {axis}, expected one that keeps the batch{advice}"
        )
    reshape(graph, x, [math.prod(sizes)], node.output)


def convert_squeeze(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    axes = {range(x.rank)[axis] for axis in graph.integers(node, 1, "axes") or ones}
    advice = batch_advice(x.shape[0]) if 0 in axes else ""
    require(
        axes <= set(ones), f"axes: got {sorted(axes)}, expected some of {ones}{advice}"
    )
    if 0 in axes:
        graph.batchless.add(node.output)
    image = [n for axis, n in enumerate(x.fixed_image(), 1) if axis not in axes]
    reshape(graph, x, image, node.output)


def convert_unsqueeze(graph: Graph, node: Node) -> None:
    x, axes = graph.tensor(node), graph.integers(node, 1, "axes")
    shape = [x.shape[0]] + [x.size(axis) for axis in range(1, x.rank)]
    for axis in sorted(range(x.rank + len(axes))[axis] for axis in axes):
        if axis == 0 and x.shape[0] != 1:
            raise UnsupportedError(
                "axes: got 0, expected the batch to stay first"
                + batch_advice(x.shape[0])
            )
        shape.insert(axis, 1)
    reshape(graph, x, shape[1:], node.output)


def take(
    graph: Graph, x: Tensor, parts: Mapping[int, range | slice], output: str
) -> None:
    """Keeps those positions along those axes, and the whole of the others.

    Only an open axis has a slice.
    """
    slices = [slice(None)] * x.rank
    for axis, part in parts.items():
        if isinstance(part, slice):
            slices[axis] = part
        elif (
            not part
            or not 0 <= min(part[0], part[-1]) <= max(part[0], part[-1]) < x.shape[axis]
        ):
            raise UnsupportedError(
                f"axis {axis}: got {part}, expected a part of {range(x.shape[axis])}"
            )
        else:
            step = part.step if len(part) > 1 else 1
            end = part[-1] + (1 if step > 0 else -1)
            slices[axis] = slice(part.start, None if end < 0 else end, step)
    shape = tuple(map(cut_size, x.shape, slices))
    layer = cuts(slices[1:])
    if OPEN not in shape[1:]:
        layer = v1.Slice(starts=layer.starts, sizes=shape[1:], steps=layer.steps)
    move(graph, layer, x, x.like(output, shape=shape))


def convert_slice(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    starts, ends = graph.integers(node, 1, "starts"), graph.integers(node, 2, "ends")
    axes = graph.integers(node, 3, "axes") or range(len(starts))
    steps = graph.integers(node, 4) or [1] * len(starts)
    parts: dict[int, range | slice] = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = x.shape[axis] if x.shape[axis] != OPEN else np.iinfo(np.int32).max
        if range(size)[start:end:step] != range(size):
            part = slice(start, end, step)
            parts[x.axis(axis)] = part if x.shape[axis] == OPEN else range(size)[part]
    take(graph, x, parts, node.output)


def convert_split(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    axis = x.axis(node.attributes.get("axis", 0))
    total, count = x.size(axis), len(node.outputs)
    most = -(-total // count)
    even = [most] * (count - 1) + [total - most * (count - 1)]
    sizes = graph.integers(node, 1, "split") or even
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    for output, (start, end) in zip(node.outputs, edges, strict=True):
        take(graph, x, {axis: range(start, end)}, output)


def block_steps(node: Node, image: Shape) -> tuple[list[int], list[int], list[int]]:
    """DepthToSpace and SpaceToDepth are a reshape, a transpose and a reshape."""
    mode, block = node.choice("mode", "DCR", "CRD"), node.attributes["blocksize"]
    c, h, w = image
    if node.op == "SpaceToDepth":
        split = [c, h // block, block, w // block, block]
        order = [0, 3, 5, 1, 2, 4] if mode == "DCR" else [0, 1, 3, 5, 2, 4]
        return split, order, [c * block**2, h // block, w // block]
    c //= block**2
    split = [block, block, c, h, w] if mode == "DCR" else [c, block, block, h, w]
    order = [0, 3, 4, 1, 5, 2] if mode == "DCR" else [0, 1, 4, 2, 5, 3]
    return split, order, [c, h * block, w * block]


def convert_blocks(graph: Graph, node: Node) -> None:
    x = graph.tensor(node, rank=4)
    split, order, image = block_steps(node, x.fixed_image())
    blocks, ordered = (graph.new_name(node.output, n) for n in ("blocks", "ordered"))
    reshape(graph, x, split, blocks)
    transpose(graph, moved(graph, blocks), order, ordered)
    reshape(graph, moved(graph, ordered), image, node.output)
