"""A model's graph in PyTorch, as its float original would be written there.

Weights are dequantized, and images are channels-last. Quantizing costs nothing, and a
table is one kernel of the function that it samples, so that PyTorch does no work that
only a quantized network needs.
"""

import functools
import graphlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from runtimes import Array
from torch import Tensor
from torch.nn import functional
from torch_functions import ACTIVATIONS, CURVES, FUNCTIONS, GATED, OPERATORS, Function
from turns import Turn

import qconv
from qconv import v1

_LOWEST: dict[int, int] = {v1.DATA_TYPE_INT8: -128, v1.DATA_TYPE_UINT8: 0}
_TO_OIHW = {v1.LAYOUT_OHWI: (0, 3, 1, 2), v1.LAYOUT_HWIO: (3, 2, 0, 1)}
_PAD_VALUES = {v1.PAD_MODE_MINUS_ONE: -1, v1.PAD_MODE_PLUS_ONE: 1}


@dataclass(frozen=True, eq=False)
class _Value:
    """A tensor of real numbers, with the axes that the model gives it."""

    function: Function | None
    operands: tuple["_Value", ...]
    # What it is for the sample inputs, which fixes every size.
    example: Tensor
    layout: int
    data_type: int
    quantization: v1.Quantization


def _scales(quantization: v1.Quantization) -> Array:
    return np.array(quantization.scales or [1], np.float64)


def _zero_points(quantization: v1.Quantization) -> Array:
    return np.array(quantization.zero_points or [0], np.float64)


def _real(codes: Array, quantization: v1.Quantization, axis: int = -1) -> Array:
    """`axis` is that of the channels."""
    if codes.dtype == bool:
        return np.where(codes, 1.0, -1.0)
    last = np.moveaxis(np.atleast_1d(codes), axis, -1)
    real = (last - _zero_points(quantization)) * _scales(quantization)
    return np.moveaxis(real, -1, axis)


def _to_nchw(x: Tensor, layout: int) -> Tensor:
    return x.permute(0, 3, 1, 2) if layout == v1.LAYOUT_NHWC else x


def _from_nchw(x: Tensor, layout: int) -> Tensor:
    return x.permute(0, 2, 3, 1) if layout == v1.LAYOUT_NHWC else x


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def _channel_axis(layout: int) -> int:
    return 1 if layout in (v1.LAYOUT_NCHW, v1.LAYOUT_NC4HW4) else -1


def _then(x: _Value, function: Function, *others: _Value) -> _Value:
    example = function(*(value.example for value in (x, *others)))
    return replace(x, function=function, operands=(x, *others), example=example)


def _on_images(x: _Value, function: Function) -> _Value:
    return _then(x, lambda t: _from_nchw(function(_to_nchw(t, x.layout)), x.layout))


def _as_output(x: _Value, output: v1.OutputSpec, activation: int = 0) -> _Value:
    """Applies `activation`, or the one that the output's range stands for."""
    data_type = output.data_type or x.data_type
    stated = output.HasField("quantization") or data_type not in _LOWEST
    quantization = output.quantization if stated else x.quantization
    x = replace(x, data_type=data_type, quantization=quantization)
    if activation:
        return _then(x, ACTIVATIONS[activation])
    if data_type not in _LOWEST:
        return x
    lowest = _LOWEST[data_type]
    codes = [
        output.min if output.HasField("min") else lowest,
        output.max if output.HasField("max") else lowest + 255,
    ]
    low, high = (_real(np.array([[code]]), quantization) for code in codes)
    if codes == [lowest, lowest + 255] and low.any():
        return x
    return _then(
        x, functools.partial(torch.clamp, min=float(low.min()), max=float(high.max()))
    )


def _relabel(x: _Value, output: v1.OutputSpec) -> _Value:
    """For a node that keeps its input's range, and so needs no clamp."""
    stated = output.HasField("quantization")
    return replace(
        _then(x, _same),
        data_type=output.data_type or x.data_type,
        quantization=output.quantization if stated else x.quantization,
    )


def _same(x: Tensor) -> Tensor:
    return x


def _slide(
    x: _Value,
    window: v1.Window,
    kernel: Sequence[int],
    function: Function,
    fill: float | None = None,
) -> _Value:
    """Pads by a kernel of its own only for a `fill`, or where the sides differ."""
    strides, dilations = (
        list(window.strides or [1, 1]),
        list(window.dilations or [1, 1]),
    )
    pads = list(window.pads or [0] * 4)
    if window.auto_pad in (v1.AUTO_PAD_SAME_UPPER, v1.AUTO_PAD_SAME_LOWER):
        for i, size in enumerate(_to_nchw(x.example, x.layout).shape[2:]):
            span = (kernel[i] - 1) * dilations[i] + 1
            total = max(
                (math.ceil(size / strides[i]) - 1) * strides[i] + span - size, 0
            )
            pads[i] = (total + (window.auto_pad == v1.AUTO_PAD_SAME_LOWER)) // 2
            pads[i + 2] = total - pads[i]
    top, left, bottom, right = pads
    padding = [top, left]
    if padding != [bottom, right] or (fill is not None and any(pads)):
        # Padding never wins in a max pool.
        is_max = getattr(function, "func", None) is functional.max_pool2d
        sides, value = (left, right, top, bottom), -math.inf if is_max else fill or 0
        x = _on_images(x, lambda t: functional.pad(t, sides, value=value))
        padding = [0, 0]
    settings = {"stride": strides, "padding": padding}
    if dilations != [1, 1]:
        settings["dilation"] = dilations
    return _on_images(x, functools.partial(function, **settings))


class Graph:
    """Its methods that take a layer are named after the fields of v1.Node."""

    def __init__(
        self,
        model: v1.Model,
        inputs: Sequence[v1.Tensor],
        device: str,
        dtype: Any,  # noqa: ANN401
    ) -> None:
        self._place = functools.partial(torch.tensor, device=device, dtype=dtype)
        values = {
            info.name: self._input(info, tensor)
            for info, tensor in zip(model.inputs, inputs, strict=True)
        }
        nodes = {node.output: node for node in model.nodes}
        sources = {name: node.inputs for name, node in nodes.items()}
        for name in graphlib.TopologicalSorter(sources).static_order():
            if node := nodes.get(name):
                kind = node.WhichOneof("layer")
                if not hasattr(self, f"_{kind}"):
                    raise NotImplementedError(f"{kind} has no form in PyTorch")
                operands = (values[each] for each in node.inputs)
                values[name] = getattr(self, f"_{kind}")(getattr(node, kind), *operands)
        self._outputs = [values[name] for name in model.outputs]
        # Only what the outputs need, as a gate is dead once it has been fused.
        needed: dict[_Value, tuple[_Value, ...]] = {}
        waiting = list(self._outputs)
        while waiting:
            if (value := waiting.pop()) not in needed:
                needed[value] = value.operands
                waiting += value.operands
        self._steps = list(graphlib.TopologicalSorter(needed).static_order())
        self._last_reader = {x: step for step in self._steps for x in step.operands}

    def __call__(self) -> list[Tensor]:
        live: dict[_Value, Tensor] = {}
        for step in self._steps:
            operands = [live[x] for x in step.operands]
            live[step] = step.function(*operands) if step.function else step.example
            for x in set(step.operands) - set(self._outputs):
                if self._last_reader[x] is step:
                    del live[x]  # So that its memory is used again while in the cache.
        return [live[value] for value in self._outputs]

    def _input(self, info: v1.TensorInfo, tensor: v1.Tensor) -> _Value:
        axis = _channel_axis(info.layout)
        x = self._place(_real(qconv.to_array(tensor), info.quantization, axis))
        if x.ndim == 4:
            x = _from_nchw(_channels_last(_to_nchw(x, info.layout)), info.layout)
        return _Value(None, (), x, info.layout, info.data_type, info.quantization)

    def _weights(self, tensor: v1.Tensor) -> Array:
        codes = qconv.to_array(tensor)
        codes = codes.transpose(_TO_OIHW.get(tensor.layout, range(codes.ndim)))
        return _real(codes, tensor.quantization, axis=0)

    def _linear(
        self, layer: v1.Conv | v1.FullyConnected, x: _Value
    ) -> tuple[Tensor, Tensor | None]:
        """The weights and the bias."""
        unit = _scales(x.quantization) * _scales(layer.weights.quantization)
        gain = np.ones(1)
        if layer.multipliers:
            factor = np.ldexp(layer.multipliers, np.array(layer.shifts) - 31)
            gain = factor * _scales(layer.output.quantization) / unit
        weights = self._place((self._weights(layer.weights).T * gain).T)
        if not layer.HasField("bias") and not layer.wide_bias:
            return weights, None
        bias = np.array(layer.wide_bias or qconv.to_array(layer.bias))
        if bias.ndim > 1:
            raise NotImplementedError("a bias for each element has no form in PyTorch")
        return weights, self._place(bias * unit * gain)

    def _convolve(
        self,
        layer: v1.Conv | v1.BinaryConv,
        x: _Value,
        weights: Tensor,
        bias: Tensor | None,
        fill: float | None = None,
    ) -> _Value:
        weights, groups = _channels_last(weights), layer.groups or 1

        def conv(t: Tensor, **window: list[int]) -> Tensor:
            return functional.conv2d(t, weights, bias, groups=groups, **window)

        return _slide(x, layer.window, weights.shape[2:], conv, fill)

    def _conv(self, layer: v1.Conv, x: _Value) -> _Value:
        weights, bias = self._linear(layer, x)
        weights = weights.flip(2, 3) if layer.flip_kernel else weights
        y = self._convolve(layer, x, weights, bias)
        return _as_output(y, layer.output, layer.activation)

    def _binary_conv(self, layer: v1.BinaryConv, x: _Value) -> _Value:
        signs = self._weights(layer.weights)
        weights = self._place((signs.T * np.array(layer.scales or [1])).T)
        bias = self._place(np.resize(list(layer.offsets or [0]), len(signs)))
        if x.data_type != v1.DATA_TYPE_BIT:
            x = _then(x, torch.sign)
        y = self._convolve(layer, x, weights, bias, _PAD_VALUES.get(layer.pad_mode))
        y = _then(y, torch.sign) if layer.output.data_type == v1.DATA_TYPE_BIT else y
        return _as_output(replace(y, data_type=v1.DATA_TYPE_INT32), layer.output)

    def _fully_connected(self, layer: v1.FullyConnected, x: _Value) -> _Value:
        weights, bias = self._linear(layer, x)
        y = _then(x, lambda t: functional.linear(t, weights, bias))
        return _as_output(y, layer.output, layer.activation)

    def _quantize(self, layer: v1.Quantize | v1.Requantize, x: _Value) -> _Value:
        was_unsigned = not (x.example < 0).any()
        return (_relabel if was_unsigned else _as_output)(_then(x, _same), layer.output)

    _requantize = _quantize

    def _dequantize(self, layer: v1.Dequantize, x: _Value) -> _Value:
        floats = v1.OutputSpec(data_type=v1.DATA_TYPE_FLOAT32, quantization={})
        old, new = x.quantization, layer.quantization
        if layer.HasField("quantization") and old != new:
            gain = _scales(new) / _scales(old)
            shift = (_zero_points(old) - _zero_points(new)) * _scales(new)
            shape = (-1, 1, 1) if _channel_axis(x.layout) == 1 else (-1,)
            a, b = (self._place(each).reshape(shape) for each in (gain, shift))
            x = _then(x, lambda t: torch.addcmul(b, t, a))
        return _relabel(x, floats)

    def _elementwise(self, layer: v1.Elementwise, x: _Value, *others: _Value) -> _Value:
        function = OPERATORS[layer.op]
        if layer.HasField("constant"):
            codes = qconv.to_array(layer.constant)
            constant = self._place(_real(codes, layer.constant.quantization))
            order = -1 if layer.constant_first else 1
            y = _then(x, lambda t: function(*(t, constant)[::order]))
            return _as_output(y, layer.output, layer.activation)
        for a, b in ((x, others[0]), (others[0], x)):
            if function is torch.mul and b.function in GATED and b.operands == (a,):
                return _relabel(_then(a, GATED[b.function]), layer.output)
        y = _then(x, function, *others)
        if function is torch.mul and not layer.activation and y.example.min() >= 0:
            return _relabel(y, layer.output)
        return _as_output(y, layer.output, layer.activation)

    def _table(self, layer: v1.Table, x: _Value) -> _Value:
        y = _relabel(x, layer.output)
        dtype = np.int8 if y.data_type == v1.DATA_TYPE_INT8 else np.uint8
        points = _real(np.arange(256) + _LOWEST[x.data_type], x.quantization)
        entries = _real(np.frombuffer(layer.entries, dtype), y.quantization)
        slope = float(entries[0] / points[0]) if points[0] < 0 else 0
        offset, gain = np.polynomial.polynomial.polyfit(points, entries, 1).tolist()
        constant = self._place(offset)
        curves: list[Function] = [
            _same,
            *CURVES,
            functools.partial(functional.leaky_relu, negative_slope=slope),
            lambda t: torch.add(constant.to(t), t, alpha=gain),
        ]

        def error(curve: Function) -> float:
            sampled = curve(torch.tensor(points)).numpy()
            return float(
                abs(sampled.clip(entries.min(), entries.max()) - entries).max()
            )

        curve = min(curves, key=error)
        if error(curve) > 2 * _scales(y.quantization)[0]:
            table, step = self._place(entries), float(points[1] - points[0])
            first = float(points[0]) - step / 2

            def curve(t: Tensor) -> Tensor:
                return table[((t - first) / step).clamp(0, 255).int()]

        return replace(y, function=curve, example=curve(x.example))

    def _activate(self, layer: v1.Activate, x: _Value) -> _Value:
        if layer.function:
            x = _then(x, FUNCTIONS[layer.function])
        if layer.activation:
            x = _then(x, ACTIVATIONS[layer.activation])
        bounds = {k: getattr(layer, k) for k in ("min", "max") if layer.HasField(k)}
        return _then(x, functools.partial(torch.clamp, **bounds)) if bounds else x

    def _sign(self, layer: v1.Sign, x: _Value) -> _Value:
        data_type = layer.data_type or v1.DATA_TYPE_BIT
        output = v1.OutputSpec(data_type=data_type, quantization={})
        return _relabel(_then(x, torch.sign), output)

    def _max_pool(self, layer: v1.MaxPool, x: _Value) -> _Value:
        kernel = list(layer.kernel)
        pool = functools.partial(
            functional.max_pool2d, kernel_size=kernel, ceil_mode=layer.ceil_mode
        )
        y = _slide(x, layer.window, kernel, pool)
        return _then(y, ACTIVATIONS[layer.activation]) if layer.activation else y

    def _average_pool(self, layer: v1.AveragePool, x: _Value) -> _Value:
        pool = functools.partial(
            functional.avg_pool2d,
            kernel_size=list(layer.kernel),
            ceil_mode=layer.ceil_mode,
            count_include_pad=layer.count_padding,
        )
        y = _relabel(_slide(x, layer.window, layer.kernel, pool), layer.output)
        return _then(y, ACTIVATIONS[layer.activation]) if layer.activation else y

    def _mean(self, layer: v1.Mean, x: _Value) -> _Value:
        axes = list(layer.axes)
        y = _then(x, lambda t: t.mean(axes, keepdim=layer.keep_axes))
        layout = x.layout if layer.keep_axes else v1.LAYOUT_UNSPECIFIED
        return _relabel(replace(y, layout=layout), layer.output)

    def _softmax(self, layer: v1.Softmax, x: _Value) -> _Value:
        if layer.HasField("beta") and layer.beta != 1:
            x = _then(x, lambda t: t * layer.beta)
        axis = _channel_axis(x.layout)
        return _relabel(_then(x, lambda t: t.softmax(axis)), layer.output)

    def _mat_mul(self, layer: v1.MatMul, x: _Value, other: _Value) -> _Value:
        return _relabel(_then(x, torch.matmul, other), layer.output)

    def _layer_norm(self, layer: v1.LayerNorm, x: _Value) -> _Value:
        axis = _channel_axis(x.layout)
        shape = [x.example.shape[axis]]
        terms = [
            self._place(np.full(shape, list(values) or default))
            for values, default in ((layer.scales, 1.0), (layer.offsets, 0.0))
        ]
        epsilon = layer.epsilon if layer.HasField("epsilon") else 1e-5

        def norm(t: Tensor) -> Tensor:
            y = functional.layer_norm(t.movedim(axis, -1), shape, *terms, epsilon)
            return y.movedim(-1, axis)

        return _relabel(_then(x, norm), layer.output)

    def _concatenate(self, layer: v1.Concatenate, x: _Value, *others: _Value) -> _Value:
        y = _then(x, lambda *parts: torch.cat(parts, layer.axis), *others)
        return _relabel(y, layer.output)

    def _pad(self, layer: v1.Pad, x: _Value) -> _Value:
        pairs = list(zip(layer.before, layer.after, strict=True))
        sides = [side for pair in reversed(pairs) for side in pair]
        value = 0.0
        if layer.HasField("value"):
            value = float(_real(np.array(layer.value), x.quantization)[0])
        return _then(x, lambda t: functional.pad(t, sides, value=value))

    def _reshape(self, layer: v1.Reshape, x: _Value) -> _Value:
        y = _then(x, lambda t: t.reshape(len(t), *layer.shape))
        return replace(y, layout=layer.layout)

    def _transpose(self, layer: v1.Transpose, x: _Value) -> _Value:
        y = _then(x, lambda t: t.permute(*layer.permutation))
        return replace(y, layout=layer.layout)

    def _slice(self, layer: v1.Slice, x: _Value) -> _Value:
        steps = layer.steps or [1] * len(layer.starts)
        ranges = [slice(None)]
        for start, size, step in zip(layer.starts, layer.sizes, steps, strict=True):
            first, last = sorted((start, start + (size - 1) * step))
            ranges.append(slice(first, last + 1, abs(step)))
        y = _then(x, lambda t: t[tuple(ranges)])
        flipped = [axis for axis, step in enumerate(steps, 1) if step < 0]
        return _then(y, lambda t: t.flip(flipped)) if flipped else y

    def _resize(
        self, layer: v1.Resize | v1.ResizeBilinear, x: _Value, mode: str = "nearest"
    ) -> _Value:
        sides = _to_nchw(x.example, x.layout).shape[2:]
        size = list(layer.sizes) or [
            int(side * scale) for side, scale in zip(sides, layer.scales, strict=True)
        ]
        return _on_images(x, lambda t: functional.interpolate(t, size, mode=mode))

    def _resize_bilinear(self, layer: v1.ResizeBilinear, x: _Value) -> _Value:
        return self._resize(layer, x, "bilinear")

    def _arg_max(self, layer: v1.ArgMax, x: _Value) -> _Value:
        best = torch.argmin if layer.smallest else torch.argmax
        y = _then(x, lambda t: best(t, layer.axis, keepdim=layer.keep_axis))
        return replace(y, layout=v1.LAYOUT_UNSPECIFIED, data_type=v1.DATA_TYPE_INT64)


def as_cuda_graph(
    model: v1.Model, inputs: Sequence[v1.Tensor]
) -> tuple[Turn, list[Array]]:
    """A turn of replays in fp16 by the device's clock, and the graph's outputs."""
    torch.backends.cudnn.benchmark = True
    # Building it runs every kernel once, which cannot happen during the capture.
    graph = Graph(model, inputs, "cuda", torch.float16)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        graph()
    torch.cuda.synchronize()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured, stream=stream):
        outputs = graph()
    captured.replay()

    # The default argument keeps the weights alive, which a capture does not do.
    def turn(seconds: float, _: Graph = graph) -> float:
        replays, end = 5, time.perf_counter() + seconds
        times: list[float] = []
        first, last = (torch.cuda.Event(enable_timing=True) for _i in range(2))
        while not times or time.perf_counter() < end:
            captured.replay()  # The others are queued while this one runs.
            first.record()
            for _i in range(replays):
                captured.replay()
            last.record()
            last.synchronize()
            times.append(first.elapsed_time(last) / 1e3 / replays)
        return float(np.median(times)) / inputs[0].shape[0]

    return turn, [output.float().cpu().numpy() for output in outputs]
