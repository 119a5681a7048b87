"""Resize and its forerunner Upsample."""

import numpy as np

from qconv import v1
from qconv.importer.errors import UnsupportedError, require
from qconv.importer.onnx.constants import sizes_of
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.movement import move
from qconv.importer.onnx.operators.sequences import also_in_1d
from qconv.importer.onnx.operators.windows import spatial_axes
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import EIGHT_BIT, FLOAT, NCHW, NHWC, Sizes, Tensor
from qconv.importer.sizes import GOT_OPEN_SIZE, OPEN, batch_advice

# The last three matter only to modes that are not supported.
ATTRIBUTES = (
    "antialias axes coordinate_transformation_mode keep_aspect_ratio_policy mode"
    " nearest_mode scales cubic_coeff_a exclude_outside extrapolation_value"
)
_COORDINATES = {
    "half_pixel": v1.COORDINATES_HALF_PIXEL,
    "pytorch_half_pixel": v1.COORDINATES_PYTORCH_HALF_PIXEL,
    "asymmetric": v1.COORDINATES_ASYMMETRIC,
    "align_corners": v1.COORDINATES_ALIGN_CORNERS,
}
_NEAREST = {
    "round_prefer_floor": v1.NEAREST_TIES_DOWN,
    "round_prefer_ceil": v1.NEAREST_TIES_UP,
    "floor": v1.NEAREST_FLOOR,
    "ceil": v1.NEAREST_CEIL,
}
_OPSET_WITH_MODES = 11
# Where the axes of a 1-D tensor are in an image of one row.
_AXES_OF_ROW = (0, 1, 3)


def _sizes(graph: Graph, node: Node, x: Tensor) -> dict[int, int]:
    """The axes that change, with their new sizes."""
    stated = sizes_of(graph, node, 3)
    axes = node.attributes.get("axes", range(4))
    sizes = {}
    for axis, size, kind in zip(axes, stated.array, stated.kinds, strict=True):
        if kind == Sizes.UNKNOWN or (kind == Sizes.BATCH and axis % 4):
            raise UnsupportedError(f"sizes: {GOT_OPEN_SIZE}")
        if axis % 4 == 0 and x.shape[0] == OPEN and kind == Sizes.KNOWN:
            raise UnsupportedError(
                f"sizes: got {size} for a batch that is open{batch_advice(OPEN)}"
            )
        if size != (x.shape[axis] if axis % 4 else abs(x.shape[0])):
            sizes[x.axis(axis)] = int(size)
    return sizes


def _scales(graph: Graph, node: Node, x: Tensor) -> dict[int, float]:
    """The axes that change, with their factors."""
    index = 2 if node.opset >= _OPSET_WITH_MODES else 1
    stated = graph.array(node, index, "scales")
    if stated is None or not stated.size:
        return {}
    pairs = zip(node.attributes.get("axes", range(4)), stated.tolist(), strict=True)
    return {x.axis(axis): scale for axis, scale in pairs if scale != 1}


def _add_bilinear(
    graph: Graph, layer: v1.ResizeBilinear, x: Tensor, result: Tensor
) -> None:
    target = graph.target(result.name)
    if x.codes and target and target.affine.equals(x.codes.affine):
        graph.add_at(target, layer, [x.codes], result)
    else:
        layer.truncate = x.dtype in EIGHT_BIT
        graph.add(layer, [x], result)


def _resize_image(graph: Graph, node: Node) -> None:
    is_linear = node.choice("mode", "nearest", "linear") == "linear"
    node.choice("antialias", 0)
    node.choice("keep_aspect_ratio_policy", "stretch")
    coordinates = node.choice("coordinate_transformation_mode", *_COORDINATES)
    nearest = node.choice("nearest_mode", *_NEAREST)
    x = graph.tensor(node, rank=4)
    scales = _scales(graph, node, x)
    sizes = _sizes(graph, node, x) if node.input(3) and not scales else {}
    if node.opset < _OPSET_WITH_MODES:
        coordinates, nearest = "asymmetric", "floor"
        if not is_linear and min(scales.values(), default=1) < 1:
            raise UnsupportedError("scales: got less than 1 before opset 11")

    changed = {*scales, *sizes}
    # ONNX Runtime blends a tensor as NCHW unless its axis 1 changes.
    is_planar = is_linear and changed == {2} and OPEN not in x.shape[1:]
    if x.channel_axis in changed or (is_planar and x.layout == NHWC):
        x = graph.with_layout(x, NHWC if x.layout == NCHW else NCHW)
    axes = spatial_axes(x)
    if not changed <= set(axes):
        raise UnsupportedError(f"got the axes {changed}, expected height and width")
    layer = v1.ResizeBilinear() if is_linear else v1.Resize(nearest=_NEAREST[nearest])
    layer.coordinates = _COORDINATES[coordinates]
    shape = list(x.shape)
    for axis in axes:
        if sizes:
            shape[axis] = sizes.get(axis) or x.size(axis)
            layer.sizes.append(shape[axis])
            continue
        layer.scales.append(scales.get(axis, 1))
        if shape[axis] != OPEN:
            shape[axis] = int(np.array([shape[axis], layer.scales[-1]], FLOAT).prod())
    result = x.like(node.output, shape=tuple(shape))
    if isinstance(layer, v1.ResizeBilinear):
        _add_bilinear(graph, layer, x, result)
    else:
        move(graph, layer, x, result)


def convert_resize(graph: Graph, node: Node) -> None:
    x = graph.values.get(node.input(0))
    if not isinstance(x, Tensor) or x.rank != 3:
        _resize_image(graph, node)
        return
    # ONNX Runtime blends 3 axes in another order, which truncation would show.
    require(
        node.attributes.get("mode") != "linear" or x.dtype == FLOAT,
        f"input 0: got {x.dtype}, expected float32 for a linear one of 3 axes",
    )
    axes = [_AXES_OF_ROW[axis] for axis in node.attributes.get("axes", range(3))]
    also_in_1d(_resize_image)(graph, node.changed(axes=axes))
