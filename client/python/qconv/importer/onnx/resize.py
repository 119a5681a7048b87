"""Resize and its forerunner Upsample."""

import numpy as np

from qconv import v1
from qconv.importer.errors import UnsupportedError
from qconv.importer.onnx.constants import sizes_of
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.movement import move
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, NCHW, NHWC, Sizes, Tensor
from qconv.importer.onnx.windows import spatial_axes
from qconv.importer.sizes import OPEN

# The last three matter only to other modes.
ATTRIBUTES = (
    "antialias axes coordinate_transformation_mode keep_aspect_ratio_policy mode"
    " nearest_mode scales cubic_coeff_a exclude_outside extrapolation_value"
)
_COORDINATES = {
    "half_pixel": v1.COORDINATES_HALF_PIXEL,
    "pytorch_half_pixel": v1.COORDINATES_HALF_PIXEL,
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


def _sizes(graph: Graph, node: Node, x: Tensor) -> dict[int, int]:
    """The axes that change, with their new sizes."""
    stated = sizes_of(graph, node, 3)
    axes = node.attributes.get("axes", range(4))
    sizes = {}
    for axis, size, kind in zip(axes, stated.array, stated.kinds, strict=True):
        if kind == Sizes.UNKNOWN or (kind == Sizes.BATCH and axis % 4):
            raise UnsupportedError("sizes: got an open size, expected fixed ones")
        if axis % 4 == 0 and x.shape[0] == OPEN and kind == Sizes.KNOWN:
            raise UnsupportedError(f"sizes: got {size} for a batch that is open")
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


def convert_resize(graph: Graph, node: Node) -> None:
    node.choice("mode", "nearest")
    node.choice("antialias", 0)
    node.choice("keep_aspect_ratio_policy", "stretch")
    coordinates = node.choice("coordinate_transformation_mode", *_COORDINATES)
    nearest = node.choice("nearest_mode", *_NEAREST)
    x = graph.tensor(node, rank=4)
    scales = _scales(graph, node, x)
    sizes = _sizes(graph, node, x) if node.input(3) and not scales else {}
    if node.opset < _OPSET_WITH_MODES:
        coordinates, nearest = "asymmetric", "floor"
        if min(scales.values(), default=1) < 1:
            raise UnsupportedError("scales: got less than 1 before opset 11")

    changed = {*scales, *sizes}
    if x.channel_axis in changed:
        x = graph.with_layout(x, NHWC if x.layout == NCHW else NCHW)
    axes = spatial_axes(x)
    if not changed <= set(axes):
        raise UnsupportedError(f"got the axes {changed}, expected height and width")
    layer = v1.Resize(coordinates=_COORDINATES[coordinates], nearest=_NEAREST[nearest])
    shape = list(x.shape)
    for axis in axes:
        if sizes:
            shape[axis] = sizes.get(axis) or x.size(axis)
            layer.sizes.append(shape[axis])
            continue
        layer.scales.append(scales.get(axis, 1))
        if shape[axis] != OPEN:
            shape[axis] = int(np.array([shape[axis], layer.scales[-1]], FLOAT).prod())
    # It differs from half_pixel where an axis shrinks to one element.
    if coordinates == "pytorch_half_pixel" and any(
        shape[axis] == 1 or (shape[axis] == OPEN and scales[axis] < 1)
        for axis in changed
    ):
        raise UnsupportedError("pytorch_half_pixel with an output that may be 1 wide")
    move(graph, layer, x, x.like(node.output, shape=tuple(shape)))
