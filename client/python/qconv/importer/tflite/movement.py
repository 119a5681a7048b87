"""Operators that move elements."""

from collections.abc import Sequence

import numpy as np

from qconv import v1
from qconv.importer import chains
from qconv.importer.errors import require
from qconv.importer.margins import add_margins
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN, Shape, cut_size
from qconv.importer.tflite import shapes
from qconv.importer.tflite.graph import (
    ARITHMETIC,
    EIGHT_BIT,
    MOVABLE_TYPES,
    Graph,
    check_type,
    constant,
    fixed_shape,
    integers,
    output_spec,
    quantization,
)
from qconv.importer.tflite.reader import Operator, Tensor
from qconv.importer.views import View

_MOVES_BATCH = "it works along the batch"
_MIRROR_MODES = ("reflect", "symmetric")


def _replaced(shape: Shape, axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def reshape(graph: Graph, op: Operator) -> None:
    x, stated = op.input(0), op.optional_input(1)
    is_literal = stated is None or not graph.is_computed(stated)
    if op.kind == "RESHAPE" and is_literal and graph.has_open_batch:
        # A -1 after the first axis would take in the batch.
        sizes = shapes.stated_sizes(op)
        require(
            -1 not in sizes[1:],
            f"the shape {sizes} mixes the images of the batch{graph.batch_advice}",
        )
    if op.kind == "RESHAPE" and OPEN in x.shape:
        (viewed, view), (batch, *image) = graph.arrangement(x), shapes.stated_sizes(op)
        require(batch in (graph.batch, -1), NEEDS_FIXED_SIZE)
        graph.write_view(op.output, viewed, view.reshaped(image))
        return
    shape = shapes.reshaped(op)
    layer = chains.reshape(graph.image(shape))
    source = graph.read(x, types=MOVABLE_TYPES)
    graph.write(op.output, shape, layer, [source], like=x)


def transpose(graph: Graph, op: Operator) -> None:
    x, order = op.input(0), integers(op.input(1))
    if OPEN in x.shape:
        viewed, view = graph.arrangement(x)
        order = [range(len(x.shape))[axis] for axis in order]
        graph.write_view(op.output, viewed, view.transposed(order))
        return
    source, sizes = graph.read(x), (0, *graph.image(fixed_shape(x)))
    moved = [graph.axis(x, axis) for axis in order]
    if len(set(moved)) != len(moved) or len(moved) != len(x.shape):
        raise ValueError(f"permutation: got {order}, expected each axis once")
    require(0 not in moved[1:] or x.shape[0] == 1, _MOVES_BATCH)
    # A batch of 1 goes anywhere by a reshape.
    permutation = [0, *(axis for axis in moved if axis)]
    image = tuple(sizes[axis] for axis in permutation[1:])
    layer = chains.transpose(permutation)
    shape = tuple(x.shape[axis] for axis in order)
    graph.write(op.output, shape, layer, [source], image=image, like=x)


def _join(
    graph: Graph, op: Operator, sources: Sequence[str], parts: list[Shape], axis: int
) -> None:
    """`parts` are the shapes of `sources`, with the batch axis of qconv first."""
    for tensor in op.all_inputs():
        check_type(tensor, op.output.type)
    if len({_replaced(part, axis, 0) for part in parts}) != 1:
        raise ValueError(f"got the shapes {parts}, expected one but for axis {axis}")
    sizes = [part[axis] for part in parts]
    joined = _replaced(parts[0], axis, OPEN if OPEN in sizes else sum(sizes))
    layer = v1.Concatenate(
        axis=axis,
        output=output_spec(op.output),
        arithmetic=graph.arithmetic(op.output),
    )
    rank = len(op.input(0).shape) + (op.kind == "PACK")
    graph.write(op.output, joined[-rank:], layer, sources, image=joined[1:])


def concatenation(graph: Graph, op: Operator) -> None:
    """And PACK, which first gives each input a new axis."""
    require(not op.option("FusedActivationFunction"), "it has a fused activation")
    tensors, axis = op.all_inputs(), op.option("Axis")
    parts = [tensor.shape for tensor in tensors]
    if op.kind == "PACK":
        for tensor in tensors:
            same = quantization(tensor) == quantization(op.output)
            require(same, "its inputs differ in quantization")
        at = range(len(parts[0]) + 1)[axis]
        parts = [(*part[:at], 1, *part[at:]) for part in parts]
    axis = range(len(parts[0]))[axis]
    # Joining along the first axis takes a batch axis before it.
    if axis == 0 or graph.image(parts[0]) == parts[0]:
        require(graph.batch == 1, _MOVES_BATCH)
        parts, axis = [(1, *part) for part in parts], axis + 1
    images = {t: part[1:] for t, part in zip(tensors, parts, strict=True)}
    names = {tensor: graph.read(tensor, image) for tensor, image in images.items()}
    sources = [names[tensor] for tensor in tensors]
    _join(graph, op, sources, parts, axis)


def tile(graph: Graph, op: Operator) -> None:
    """What Keras writes for UpSampling2D."""
    x, counts = op.input(0), integers(op.input(1))
    source = graph.read(x)
    if len(counts) != len(x.shape) or min(counts) < 1:
        raise ValueError(f"multiples: got {counts}, expected a positive one an axis")
    shape = tuple(size * n for size, n in zip(fixed_shape(x), counts, strict=True))
    repeated = [(graph.axis(x, axis), n) for axis, n in enumerate(counts) if n > 1]
    require(all(axis for axis, _ in repeated), _MOVES_BATCH)
    source = graph.builder.add_copies(source, repeated)
    graph.write(op.output, shape, chains.reshape(graph.image(shape)), [source], like=x)


def pad(graph: Graph, op: Operator) -> None:
    """PAD, PADV2 and MIRROR_PAD."""
    x, filler = op.input(0), op.optional_input(2)
    source = graph.read(x)
    amounts = integers(op.input(1))
    before, after = amounts[::2], amounts[1::2]
    if len(amounts) != 2 * len(x.shape) or min(amounts) < 0:
        raise ValueError(f"paddings: got {amounts}, expected two sizes for each axis")
    shape = tuple(
        OPEN if size == OPEN else size + front + back
        for size, front, back in zip(x.shape, before, after, strict=True)
    )
    gained = [0] * graph.axis(x, 0)
    layer = v1.Pad(before=gained + before, after=gained + after)
    require(layer.before[0] == layer.after[0] == 0, _MOVES_BATCH)
    if op.kind == "MIRROR_PAD":
        mode, image = _MIRROR_MODES[op.option("Mode")], graph.image(x.shape)
        padded = add_margins(
            graph.builder, source, image, mode, layer.before[1:], layer.after[1:]
        )
        copy = chains.transpose(range(len(image) + 1))
        graph.write(op.output, shape, copy, [padded], like=x)
        return
    if filler is not None:
        check_type(filler, x.type)
        layer.value = constant(filler).item()
    elif quantization(op.output) not in (None, quantization(x)):
        layer.value = op.output.zero_point
    graph.write(op.output, shape, layer, [source], like=x)


def _write_open_part(
    graph: Graph, x: Tensor, index: shapes.Index, output: Tensor
) -> None:
    parts = shapes.for_each_axis(len(x.shape), index)
    slices = [part for part in parts if isinstance(part, slice)]
    require(len(slices) == len(parts) and None not in index, NEEDS_FIXED_SIZE)
    require(range(x.shape[0])[slices[0]] == range(graph.batch), _MOVES_BATCH)
    shape = tuple(map(cut_size, x.shape, slices))
    graph.write(output, shape, chains.cuts(slices[1:]), [graph.read(x)], like=x)


def _write_part(graph: Graph, x: Tensor, index: shapes.Index, output: Tensor) -> None:
    if OPEN in x.shape:
        _write_open_part(graph, x, index, output)
        return
    source = graph.read(x)
    shape = np.broadcast_to(np.int8(0), fixed_shape(x))[index].shape
    taken = shapes.ranges(x.shape, index)
    if graph.axis(x, 0) == 0:
        require(taken.pop(0) == range(x.shape[0]), _MOVES_BATCH)
    image = tuple(map(len, taken))
    layer = v1.Slice(
        starts=[part.start for part in taken],
        sizes=image,
        steps=[part.step for part in taken],
    )
    graph.write(output, shape, layer, [source], image=image, like=x)


def slice_(graph: Graph, op: Operator) -> None:
    _write_part(graph, op.input(0), shapes.slice_index(op), op.output)


def split(graph: Graph, op: Operator) -> None:
    """SPLIT, SPLIT_V and UNPACK."""
    x, count = op.input(1 if op.kind == "SPLIT" else 0), len(op.outputs)
    if op.kind == "UNPACK":
        axis = op.option("Axis")
    else:
        (axis,) = integers(op.input(0 if op.kind == "SPLIT" else 2))
    total = x.shape[axis]
    require(total != OPEN, NEEDS_FIXED_SIZE)
    sizes = [1 if op.kind == "UNPACK" else total // count] * count
    if op.kind == "SPLIT_V":
        stated = integers(op.input(1))
        sizes = [total - sum(stated) - 1 if size == -1 else size for size in stated]
    if sum(sizes) != total or min(sizes) < 0:
        raise ValueError(f"got parts of {sizes}, expected {total} in all")
    start = 0
    for output, size in zip(op.outputs, sizes, strict=True):
        part = start if op.kind == "UNPACK" else slice(start, start + size)
        index = (*[slice(None)] * (axis % len(x.shape)), part)
        _write_part(graph, x, index, output)
        start += size


def _multiples(graph: Graph, x: Tensor, height: int, width: int) -> list[int]:
    """How many times the open height and width of `x` those stand-ins are."""
    require(x.shape[1:3] == (OPEN, OPEN), NEEDS_FIXED_SIZE)
    own_height, own_width, _ = graph.arrangement(x)[1].stand_ins
    require(height % own_height == width % own_width == 0, NEEDS_FIXED_SIZE)
    return [height // own_height, width // own_width]


def resize(graph: Graph, op: Operator) -> None:
    x = op.input(0)
    source = graph.read_nhwc(x)
    height, width = integers(op.input(1))
    if min(height, width) < 1:
        raise ValueError(f"size: got {[height, width]}, expected positive values")
    corners, centers = op.option("AlignCorners"), op.option("HalfPixelCenters")
    require(not (corners and centers), "align_corners with half_pixel_centers")
    coordinates = v1.COORDINATES_ASYMMETRIC
    if corners or centers:
        coordinates = (
            v1.COORDINATES_ALIGN_CORNERS if corners else v1.COORDINATES_HALF_PIXEL
        )
    # Blending equal integers gives that integer, which a copy does for less.
    copies = x.type in EIGHT_BIT and x.shape[1:3] in [(1, 1), (height, width)]
    layer: v1.Resize | v1.ResizeBilinear
    if op.kind == "RESIZE_NEAREST_NEIGHBOR":
        # The three runtimes share it.
        layer = v1.Resize(coordinates=coordinates, arithmetic=v1.ARITHMETIC_LITERT)
        layer.nearest = v1.NEAREST_TIES_UP if corners or centers else v1.NEAREST_FLOOR
    elif copies:
        layer = v1.Resize()
    else:
        arithmetic = ARITHMETIC[graph.runtime]
        layer = v1.ResizeBilinear(coordinates=coordinates, arithmetic=arithmetic)
    if op.input(1).holds_stand_ins:
        layer.scales[:] = _multiples(graph, x, height, width)
        height = width = OPEN
    else:
        layer.sizes[:] = height, width
    shape = (x.shape[0], height, width, x.shape[3])
    graph.write(op.output, shape, layer, [source], like=x)


def move_blocks(graph: Graph, op: Operator) -> None:
    """SPACE_TO_DEPTH and DEPTH_TO_SPACE swap a block's rows with the columns."""
    x, block = op.input(0), op.option("BlockSize")
    graph.read_nhwc(x)
    n, (h, w, c) = x.shape[0], graph.new_stand_ins.draw(x.shape[1:], block)
    to_depth = op.kind == "SPACE_TO_DEPTH"
    if block < 1 or ((h % block or w % block) if to_depth else c % block**2):
        raise ValueError(
            f"block_size: got {block}, expected one that fits {x.shape[1:]}"
        )
    if to_depth:
        parts = (h // block, block, w // block, block * c)
        shape = (n, h // block, w // block, c * block**2)
    else:
        parts = (h, w, block, c // block)
        shape = (n, h * block, w * block, c // block**2)
    layer = v1.Transpose(permutation=[0, 1, 3, 2, 4])
    if OPEN in x.shape:
        view = View.of(x.shape[1:], (h, w, c)).reshaped(parts)
        view = view.transposed(layer.permutation).reshaped(shape[1:])
        graph.write_view(op.output, x, view)
        return
    image = (parts[0], parts[2], parts[1], parts[3])
    graph.write(op.output, shape, layer, [graph.read(x, parts)], image=image, like=x)


CONVERTERS = {
    **dict.fromkeys(["RESHAPE", "SQUEEZE", "EXPAND_DIMS"], reshape),
    "TRANSPOSE": transpose,
    **dict.fromkeys(["CONCATENATION", "PACK"], concatenation),
    "TILE": tile,
    **dict.fromkeys(["PAD", "PADV2", "MIRROR_PAD"], pad),
    **dict.fromkeys(["SLICE", "STRIDED_SLICE"], slice_),
    **dict.fromkeys(["SPLIT", "SPLIT_V", "UNPACK"], split),
    **dict.fromkeys(["RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"], resize),
    **dict.fromkeys(["SPACE_TO_DEPTH", "DEPTH_TO_SPACE"], move_blocks),
}
