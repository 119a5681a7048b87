"""Refuses a converted model that the server would refuse to load.

The converters see to it that each node is well formed. What a model can still
exceed is checked here, once for all formats. The limits mirror those of
engine/graph, and import_property_test.py holds the two together.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qconv import v1
from qconv.importer.builder import layer_of
from qconv.importer.chains import layout_of
from qconv.importer.errors import ModelError, UnsupportedNodes, require
from qconv.importer.sizes import (
    NEEDS_FIXED_SIZE,
    OPEN,
    Shape,
    broadcast,
    cut_size,
    output_sizes,
    widen,
)

_MAX_AVERAGED = 2**23
_MAX_BATCH = 2**16
_MAX_BOXES = 2**17
_MAX_CHANNELS = 2**20
_MAX_DETECTIONS = 1024
_MAX_INDEXED_AXES = 4
_MAX_NAME_BYTES = 4096
_MAX_NODES = 4096
_MAX_RANK = 8
_MAX_SIDE = 2**28
_MAX_SUM_SCALE_RATIO = 2**19
_MAX_WINDOW_VALUE = 2**14
_MIN_SOFTMAX_SCALE = 2**-24
_RANGES = {v1.DATA_TYPE_INT8: range(-128, 128), v1.DATA_TYPE_UINT8: range(256)}
_WIDE_INTEGERS = {v1.DATA_TYPE_INT32: "int32", v1.DATA_TYPE_INT64: "int64"}


@dataclass(frozen=True)
class _Tensor:
    data_type: v1.DataType
    shape: Shape
    layout: v1.Layout
    quantization: v1.Quantization

    @property
    def scale(self) -> np.float32:
        return np.float32((self.quantization.scales or [1])[0])

    @property
    def stored_axes(self) -> list[int]:
        """The axes after the batch, with the channels last."""
        is_planar = self.layout == v1.LAYOUT_NCHW
        return [2, 3, 1] if is_planar else list(range(1, len(self.shape)))

    @property
    def image(self) -> list[int]:
        return [self.shape[axis] for axis in self.stored_axes]

    def with_image(self, sizes: Sequence[int]) -> "_Tensor":
        by_axis = sorted(zip(self.stored_axes, sizes, strict=True))
        return replace(self, shape=(self.shape[0], *(size for _, size in by_axis)))


def _at_most(what: str, value: int, limit: int) -> None:
    require(value <= limit, f"{what}: got {value}, expected at most {limit}")


def _check_finite(what: str, values: Iterable[float]) -> None:
    for value in values:
        require(math.isfinite(value), f"{what}: got {value}, expected a finite value")


def _check_numbers(x: _Tensor) -> None:
    name = _WIDE_INTEGERS.get(x.data_type)
    require(not name, f"got {name}, expected 8 bits or floats")


def _check_tensor(name: str, x: _Tensor) -> None:
    require(name, "it has no name")
    _at_most("the bytes of its name", len(name.encode()), _MAX_NAME_BYTES)
    _at_most("the number of axes", len(x.shape), _MAX_RANK)
    require(0 not in x.shape, f"the shape {list(x.shape)} is empty")
    _at_most("the batch", x.shape[0], _MAX_BATCH)
    *sides, channels = x.image or [1]
    _at_most("the number of channels", channels, _MAX_CHANNELS)
    side = max(sides) if len(x.shape) == 4 else math.prod(sides)
    _at_most("the height or width", side, _MAX_SIDE)


def _slide(
    x: _Tensor, window: v1.Window, kernel: Sequence[int], *, ceil_mode: bool = False
) -> Shape:
    largest = max(*kernel, *window.strides, *window.dilations, *window.pads)
    _at_most("a kernel's side, a stride or a pad", largest, _MAX_WINDOW_VALUE)
    return output_sizes(window, kernel, x.image[:2], ceil_mode=ceil_mode)


def _weighted(
    layer: v1.Conv | v1.BinaryConv | v1.FullyConnected, x: _Tensor
) -> _Tensor:
    weights = layer.weights
    require(all(weights.shape), f"weights: got the empty shape {weights.shape}")
    if isinstance(layer, v1.BinaryConv):
        _check_finite("a scale or an offset", [*layer.scales, *layer.offsets])
    elif allowed := _RANGES.get(weights.data_type):
        for zero in weights.quantization.zero_points:
            require(zero in allowed, f"weights: got the zero point {zero}")
        largest = np.float32(max(weights.quantization.scales))
        factor = x.scale * largest / _written(layer.output, x).scale
        _check_finite("the ratio of its scales", [float(factor)])
    if isinstance(layer, v1.FullyConnected):
        return x.with_image([*x.image[:-1], weights.shape[0]])
    first = 1 if weights.layout == v1.LAYOUT_OHWI else 2
    sizes = _slide(x, layer.window, weights.shape[first : first + 2])
    return x.with_image([*sizes, weights.shape[0]])


def _pool(layer: v1.MaxPool | v1.AveragePool, x: _Tensor) -> _Tensor:
    _check_numbers(x)
    if isinstance(layer, v1.AveragePool):
        _check_averaged(x, layer.kernel)
    sizes = _slide(x, layer.window, layer.kernel, ceil_mode=layer.ceil_mode)
    return x.with_image([*sizes, x.image[-1]])


def _check_averaged(x: _Tensor, sizes: Iterable[int]) -> None:
    if x.data_type in _RANGES:
        _at_most("the elements of an average", abs(math.prod(sizes)), _MAX_AVERAGED)


def _mean(layer: v1.Mean, x: _Tensor) -> _Tensor:
    require(len(x.shape) == 4 or OPEN not in x.image, NEEDS_FIXED_SIZE)
    _check_averaged(x, (x.shape[axis] for axis in layer.axes))
    sizes = list(enumerate(x.shape))
    if layer.keep_axes:
        return replace(x, shape=tuple(1 if i in layer.axes else n for i, n in sizes))
    shape = tuple(size for axis, size in sizes if axis not in layer.axes)
    require(OPEN not in shape[1:], NEEDS_FIXED_SIZE)
    return replace(x, shape=shape, layout=v1.LAYOUT_UNSPECIFIED)


def _arg_max(layer: v1.ArgMax, x: _Tensor) -> _Tensor:
    _check_numbers(x)
    require(layer.keep_axis or OPEN not in x.image, NEEDS_FIXED_SIZE)
    shape = (*x.shape[: layer.axis], *[1] * layer.keep_axis, *x.shape[layer.axis + 1 :])
    layout = x.layout if layer.keep_axis else v1.LAYOUT_UNSPECIFIED
    return _Tensor(layer.data_type, shape, layout, v1.Quantization())


def _softmax(layer: v1.Softmax, x: _Tensor) -> _Tensor:
    beta = np.float32(layer.beta if layer.HasField("beta") else 1)
    require(
        np.finfo(beta).smallest_normal <= beta and 0 < beta * x.scale < np.inf,
        f"beta: got {beta}, expected a positive finite value",
    )
    y = _written(layer.output, x)
    if layer.arithmetic in (v1.ARITHMETIC_LITERT, v1.ARITHMETIC_TFLITE_MICRO):
        lowest, zeros = _RANGES[y.data_type][0], y.quantization.zero_points
        require(
            abs(y.scale * 256 - 1) <= np.float32(0.001) and zeros == [lowest],
            f"its output has the scale {y.scale} and the zero point {zeros[0]},"
            f" expected 1/256 and {lowest}",
        )
    require(
        _MIN_SOFTMAX_SCALE <= y.scale <= 1,
        f"its output has the scale {y.scale}, expected one from 2^-24 to 1",
    )
    return x


def _elementwise(
    layer: v1.Elementwise, x: _Tensor, y: _Tensor | None = None
) -> _Tensor:
    if y is None:
        shape = widen(layer.constant.shape, len(x.shape))
        y = replace(x, shape=shape, quantization=layer.constant.quantization)
    require(0 not in y.shape, f"the shape {list(y.shape)} is empty")
    shape = broadcast(x.shape, y.shape)
    for operand in (x, y) if len(shape) > 4 else ():
        require(
            operand.shape[1:-1] == shape[1:-1] or set(operand.shape[1:-1]) == {1},
            f"got the shapes {list(x.shape)} and {list(y.shape)}, expected the middle"
            " axes to broadcast together or not at all",
        )
    if x.data_type in _RANGES and layer.op != v1.OPERATOR_MULTIPLY:
        largest, scale = max(x.scale, y.scale), _written(layer.output, x).scale
        require(
            largest / scale < _MAX_SUM_SCALE_RATIO,
            f"its output has the scale {scale}, expected over 2^-19 times {largest}",
        )
    return replace(x, shape=shape)


def _quantize(layer: v1.Quantize, x: _Tensor) -> _Tensor:
    _check_finite("the inverse of its scale", layer.inverse_scales)
    return x


def _retype(layer: v1.Cast | v1.Dequantize | v1.Sign, x: _Tensor) -> _Tensor:
    default = v1.DATA_TYPE_BIT if isinstance(layer, v1.Sign) else v1.DATA_TYPE_FLOAT32
    data_type = layer.data_type or default
    return replace(x, data_type=data_type, quantization=v1.Quantization())


def _concatenate(layer: v1.Concatenate, *parts: _Tensor) -> _Tensor:
    x = parts[0]
    mismatch = f"got the shapes {[list(part.shape) for part in parts]}"
    require(len({len(part.shape) for part in parts}) == 1, mismatch)
    require(len({part.data_type for part in parts}) == 1, "its inputs differ in type")
    shape = [x.shape[0]]
    for axis in range(1, len(x.shape)):
        sizes = [part.shape[axis] for part in parts]
        if axis == layer.axis:
            shape.append(OPEN if OPEN in sizes else sum(sizes))
        else:
            require(len(set(sizes) - {OPEN}) <= 1, mismatch)
            shape.append(max(sizes))
    if layer.arithmetic and layer.output.quantization.scales:
        inverse = 1 / _written(layer.output, x).scale
        ratios = (float(part.scale * inverse * 256) for part in parts)
        _check_finite("the ratio of its scales", ratios)
    return replace(x, shape=tuple(shape))


def _pad(layer: v1.Pad, x: _Tensor) -> _Tensor:
    require(x.data_type != v1.DATA_TYPE_INT64, "got int64, expected at most 32 bits")
    _at_most("a pad", max(*layer.before, *layer.after), _MAX_SIDE)
    sizes = zip(x.shape, layer.before, layer.after, strict=True)
    return replace(x, shape=tuple(n if n == OPEN else n + a + b for n, a, b in sizes))


def _reshape(layer: v1.Reshape, x: _Tensor) -> _Tensor:
    require(OPEN not in layer.shape, NEEDS_FIXED_SIZE)
    return replace(x, shape=(x.shape[0], *layer.shape), layout=layer.layout)


def _transpose(layer: v1.Transpose, x: _Tensor) -> _Tensor:
    order = layer.permutation
    y = replace(x, shape=tuple(x.shape[i] for i in order), layout=layer.layout)
    moves_nothing = [order[axis] for axis in y.stored_axes] == x.stored_axes
    require(moves_nothing or OPEN not in x.image, NEEDS_FIXED_SIZE)
    return y


def _slice(layer: v1.Slice, x: _Tensor) -> _Tensor:
    if layer.ends:
        parts = map(slice, layer.starts, layer.ends, layer.steps)
        return replace(x, shape=(x.shape[0], *map(cut_size, x.shape[1:], parts)))
    require(OPEN not in x.image, NEEDS_FIXED_SIZE)
    return replace(x, shape=(x.shape[0], *layer.sizes))


def _rearrange(layer: v1.Rearrange, x: _Tensor) -> _Tensor:
    factors = [size for split in layer.splits for size in split.sizes]
    joins = ([factors[index] for index in join.factors] for join in layer.joins)
    image = (OPEN if OPEN in sizes else math.prod(sizes) for sizes in joins)
    return replace(x, shape=(x.shape[0], *image), layout=layer.layout)


def _gather(layer: v1.Gather, x: _Tensor, indices: _Tensor | None = None) -> _Tensor:
    *places, count = (indices or layer.indices).shape[1:]
    _at_most("the number of indexed axes", count, _MAX_INDEXED_AXES)
    end = layer.axis + count
    shape = (*x.shape[: layer.axis], *places, *x.shape[end:])
    is_list = layer.axis == x.stored_axes[-1] and count == len(places) == 1
    require(OPEN not in (places if is_list else x.image + places), NEEDS_FIXED_SIZE)
    _at_most("the indexed positions", math.prod(x.shape[layer.axis : end]), _MAX_SIDE)
    return replace(x, shape=shape, layout=x.layout if is_list else layout_of(shape[1:]))


def _mat_mul(layer: v1.MatMul, a: _Tensor, b: _Tensor) -> _Tensor:
    require(OPEN not in a.image + b.image, NEEDS_FIXED_SIZE)
    ratio = a.scale * b.scale / _written(layer.output, a).scale
    _check_finite("the ratio of its scales", [float(ratio)])
    return replace(a, shape=(*a.shape[:-1], b.shape[-1]))


def _layer_norm(layer: v1.LayerNorm, x: _Tensor) -> _Tensor:
    epsilon = layer.epsilon
    require(0 <= epsilon < np.inf, f"epsilon: got {epsilon}, expected 0 or more")
    return x


def _detect_boxes(layer: v1.DetectBoxes, _: _Tensor, scores: _Tensor) -> _Tensor:
    batch, anchors, classes = scores.shape
    each = min(layer.max_per_class, layer.max_detections)
    _at_most("the number of anchors", anchors, _MAX_BOXES)
    _at_most("the number of detections", layer.max_detections, _MAX_DETECTIONS)
    kept = each * (classes - layer.background_classes)
    _at_most("the boxes that the classes keep", kept, _MAX_BOXES)
    shape = (batch, layer.max_detections, 8)
    return _Tensor(v1.DATA_TYPE_FLOAT32, shape, scores.layout, v1.Quantization())


def _resize(layer: v1.Resize | v1.ResizeBilinear, x: _Tensor) -> _Tensor:
    if isinstance(layer, v1.ResizeBilinear):
        _check_numbers(x)
    _check_finite("scales", layer.scales)
    stated = [*layer.sizes, *layer.scales]
    require(min(stated) > 0, f"got {stated}, expected positive sizes or scales")
    sizes = layer.sizes or [
        size if size == OPEN else int(np.minimum(size * np.float32(scale), 2**62))
        for size, scale in zip(x.image[:2], layer.scales, strict=True)
    ]
    return x.with_image([*sizes, x.image[-1]])


# Each checks a layer with its inputs, and gives its output but for the OutputSpec.
_RULES: dict[type, Callable[..., _Tensor]] = {
    **dict.fromkeys([v1.Conv, v1.BinaryConv, v1.FullyConnected], _weighted),
    **dict.fromkeys([v1.MaxPool, v1.AveragePool], _pool),
    **dict.fromkeys([v1.Cast, v1.Dequantize, v1.Sign], _retype),
    **dict.fromkeys([v1.Activate, v1.Requantize, v1.Table], lambda _, x: x),
    **dict.fromkeys([v1.Resize, v1.ResizeBilinear], _resize),
    v1.ArgMax: _arg_max,
    v1.Concatenate: _concatenate,
    v1.DetectBoxes: _detect_boxes,
    v1.Elementwise: _elementwise,
    v1.Gather: _gather,
    v1.LayerNorm: _layer_norm,
    v1.MatMul: _mat_mul,
    v1.Mean: _mean,
    v1.Pad: _pad,
    v1.Quantize: _quantize,
    v1.Rearrange: _rearrange,
    v1.Reshape: _reshape,
    v1.Slice: _slice,
    v1.Softmax: _softmax,
    v1.Transpose: _transpose,
}


def _written(output: v1.OutputSpec, x: _Tensor) -> _Tensor:
    if not output.data_type:
        return x
    return replace(x, data_type=output.data_type, quantization=output.quantization)


def _output_of(layer: Any, inputs: Sequence[_Tensor]) -> _Tensor:  # noqa: ANN401
    if not isinstance(layer, v1.Dequantize | v1.Table):
        for x in inputs:
            counts = len(x.quantization.scales), len(x.quantization.zero_points)
            require(max(counts) <= 1, "got a scale for each channel, expected one")
    result = _RULES[type(layer)](layer, *inputs)
    return _written(getattr(layer, "output", v1.OutputSpec()), result)


def check(model: v1.Model) -> None:
    """Raises a ModelError. Each node of `model` comes after those it reads from."""
    for field in ("inputs", "nodes", "outputs"):
        if not 0 < (count := len(getattr(model, field))) <= _MAX_NODES:
            raise ModelError(f"got {count} {field}, expected 1 to {_MAX_NODES}")
    batches = sorted({info.shape[0] for info in model.inputs} - {OPEN})
    if len(batches) > 1:
        raise ModelError(f"got inputs with the batches {batches}, expected one batch")
    unsupported = UnsupportedNodes()
    tensors: dict[str, _Tensor] = {}
    for info in model.inputs:
        x = _Tensor(info.data_type, tuple(info.shape), info.layout, info.quantization)
        with unsupported.collect("the input", info.name):
            _check_tensor(info.name, x)
            tensors[info.name] = x
    for node in model.nodes:
        layer = layer_of(node)
        # What follows a refused tensor has no known shape.
        if all(name in tensors for name in node.inputs):
            with (
                unsupported.collect(layer.DESCRIPTOR.name, node.output),
                np.errstate(all="ignore"),
            ):
                require(node.output not in tensors, "another tensor has its name")
                y = _output_of(layer, [tensors[name] for name in node.inputs])
                _check_tensor(node.output, y)
                tensors[node.output] = y
    unsupported.check({node.output for node in model.nodes} - tensors.keys())
