"""Computed indices: arithmetic on them, casts, and the gathers that read them.

The arithmetic is done in float32, which is exact for integers up to 2^24.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from qconv import from_array, v1
from qconv._tensors import data_type_of
from qconv.importer import builder, chains
from qconv.importer.errors import require
from qconv.importer.sizes import Shape
from qconv.importer.tflite.graph import (
    EIGHT_BIT,
    INDEX_TYPES,
    MOVABLE_TYPES,
    Graph,
    check_type,
    fixed_shape,
)
from qconv.importer.tflite.reader import Operator, Tensor

# All their inputs hold elements. The others have options after the first.
_COMBINING = {
    *["ADD", "CONCATENATION", "DIV", "FLOOR_DIV", "FLOOR_MOD"],
    *["MAXIMUM", "MINIMUM", "MUL", "PACK", "SUB"],
}
_MOVING = {"SLICE", "STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK"}
# They take integers as they are, which is shorter unless floats are at hand.
_RESHAPING = {"EXPAND_DIMS", "RESHAPE", "SQUEEZE"}


def _as_floats(graph: Graph, x: Tensor) -> Tensor:
    check_type(x, *INDEX_TYPES)
    if x.data is not None:
        require(
            builder.fits_float32(x.data),
            f"{x.name!r} holds an integer beyond 2^24",
        )
        return replace(x, type="float32", data=x.data.astype(np.float32))
    if x not in graph.as_floats:
        source, floats = graph.read(x, types=INDEX_TYPES), graph.new_floats(x, "floats")
        graph.write(floats, x.shape, v1.Cast(data_type=v1.DATA_TYPE_FLOAT32), [source])
        graph.as_floats[x] = floats
    return graph.as_floats[x]


def _write_integers(graph: Graph, output: Tensor, floats: Tensor) -> None:
    layer = v1.Cast(data_type=data_type_of(output.type))
    graph.write(output, floats.shape, layer, [graph.read(floats)], like=output)


def computes_integers(graph: Graph, op: Operator) -> bool:
    if op.kind in _RESHAPING:
        return op.input(0) in graph.as_floats
    return op.kind in _COMBINING | _MOVING and op.output.type in INDEX_TYPES


def convert_in_floats(
    graph: Graph,
    op: Operator,
    converters: Mapping[str, Callable[[Graph, Operator], None]],
) -> None:
    count = len(op.inputs) if op.kind in _COMBINING else 1
    inputs = [_as_floats(graph, op.input(index)) for index in range(count)]
    results = [graph.new_floats(output, "floats") for output in op.outputs]
    on_floats = replace(op, inputs=[*inputs, *op.inputs[count:]], outputs=results)
    converters[op.kind](graph, on_floats)
    for output, result in zip(op.outputs, results, strict=True):
        _write_integers(graph, output, result)
        # Only the cast drops the fraction of a quotient.
        if op.kind != "DIV":
            graph.as_floats[output] = result


def cast(graph: Graph, op: Operator) -> None:
    x, y = op.input(0), op.output
    check_type(x, *MOVABLE_TYPES)
    check_type(y, "float32", *INDEX_TYPES)
    if x.type in INDEX_TYPES:
        floats = _as_floats(graph, x)
    elif x.type in EIGHT_BIT:
        # It takes the bytes for integers, whatever quantization they state.
        floats = y if y.type == "float32" else graph.new_floats(x, "floats")
        layer = v1.Dequantize(quantization=builder.quantization(1, 0))
        graph.write(floats, x.shape, layer, [graph.read(x)])
    else:
        floats = x
    if y.type in INDEX_TYPES:
        _write_integers(graph, y, floats)
    elif floats is not y:
        same = chains.transpose(range(len(graph.image(x.shape)) + 1))
        graph.write(y, x.shape, same, [graph.read(floats)])


def _gather(graph: Graph, op: Operator, axis: int, places: Shape, count: int) -> None:
    """Each of `places` has `count` indices, for the axes from `axis` on."""
    x, indices = op.input(0), op.input(1)
    check_type(indices, *INDEX_TYPES)
    sizes = x.shape[axis : axis + count]
    if len(sizes) != count:
        raise ValueError(f"indices: got {count} for each place, expected fewer")
    shape = (*x.shape[:axis], *places, *x.shape[axis + count :])
    layer, image = v1.Gather(axis=graph.axis(x, axis)), graph.image(x.shape)
    if layer.axis == 0 or indices.data is None:
        require(
            graph.batch == 1 and not graph.has_open_batch,
            f"it mixes the images of the batch{graph.batch_advice}",
        )
    if layer.axis == 0:
        # The index of the one image is an index like any other.
        layer.axis, image = 1, fixed_shape(x)
    sources = [graph.read(x, image, MOVABLE_TYPES)]
    if indices.data is None:
        sources.append(graph.read(indices, (*places, count), INDEX_TYPES))
    else:
        values = indices.data.reshape(1, *places, count)
        if ((values < 0) | (values >= sizes)).any() and min(sizes) > 0:
            raise ValueError(f"indices: got one outside {list(sizes)}")
        layer.indices.CopyFrom(from_array(values))
    image = (*image[: layer.axis - 1], *places, *image[layer.axis - 1 + count :])
    graph.write(op.output, shape, layer, sources, image=image, like=x)


def gather(graph: Graph, op: Operator) -> None:
    require(not op.option("BatchDims"), "batch_dims")
    axis = range(len(op.input(0).shape))[op.option("Axis")]
    _gather(graph, op, axis, fixed_shape(op.input(1)), 1)


def gather_nd(graph: Graph, op: Operator) -> None:
    *places, count = fixed_shape(op.input(1))
    _gather(graph, op, 0, tuple(places), count)


CONVERTERS = {"CAST": cast, "GATHER": gather, "GATHER_ND": gather_nd}
