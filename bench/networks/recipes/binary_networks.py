"""Bi-Real ResNet-18 with random weights, whose real-valued layers are 8-bit.

Each binary convolution has a norm and a shortcut of its own. The stem, the
shortcuts that halve the size, the sums and the classifier are quantized.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import qconv
from qconv import v1

_WIDTHS = (64, 128, 256, 512)
_LAYERS_PER_WIDTH = 4
_CLASSES = 1000
# How many codes one standard deviation covers, in activations and in weights.
_CODES = 32
_ZERO_POINT = 128
# About the mean of the largest of nine normal values.
_MEAN_AFTER_POOL = 1.4


@dataclass(frozen=True)
class _Tensor:
    name: str
    channels: int
    # Its expected standard deviation, which sets its scale.
    deviation: float


def _quantization(deviation: float) -> v1.Quantization:
    return v1.Quantization(scales=[deviation / _CODES], zero_points=[_ZERO_POINT])


def _output(deviation: float) -> v1.OutputSpec:
    return v1.OutputSpec(
        data_type=v1.DATA_TYPE_UINT8, quantization=_quantization(deviation)
    )


def _window(size: int, stride: int) -> v1.Window:
    return v1.Window(strides=[stride] * 2, pads=[(size - 1) // 2] * 4)


class _Graph:
    def __init__(self, seed: int) -> None:
        self.nodes: list[v1.Node] = []
        self._rng = np.random.default_rng(seed)

    def add(self, output: _Tensor, *inputs: _Tensor, **layer: Any) -> _Tensor:  # noqa: ANN401
        names = [each.name for each in inputs]
        self.nodes.append(v1.Node(inputs=names, output=output.name, **layer))
        return output

    def linear(
        self, x: _Tensor, shape: tuple[int, ...], mean: float, gain: float = 1
    ) -> dict[str, Any]:
        """The fields of a layer whose output has `mean`, and the deviation `gain`."""
        codes = self._rng.normal(0, _CODES, shape).round().clip(-127, 127)
        scale = gain / (_CODES * x.deviation * math.sqrt(math.prod(shape[1:])))
        bias = self._rng.normal(mean, 0.1, shape[0]) / (scale * x.deviation / _CODES)
        return {
            "weights": qconv.from_array(
                codes.astype(np.int8),
                v1.LAYOUT_OHWI if len(shape) == 4 else v1.LAYOUT_UNSPECIFIED,
                v1.Quantization(scales=[scale] * shape[0]),
            ),
            "bias": qconv.from_array(bias.astype(np.int32)),
            "output": _output(1),
        }

    def stem(self, image: _Tensor) -> _Tensor:
        # Random codes spread over twice as wide as a picture's.
        fields = self.linear(image, (_WIDTHS[0], 7, 7, 3), -_MEAN_AFTER_POOL, 0.4)
        conv = v1.Conv(window=_window(7, 2), **fields)
        x = self.add(_Tensor("stem", _WIDTHS[0], 1), image, conv=conv)
        pool = v1.MaxPool(kernel=[3, 3], window=_window(3, 2))
        return self.add(_Tensor("stem.pool", x.channels, 1), x, max_pool=pool)

    def _halve(self, name: str, x: _Tensor, channels: int) -> _Tensor:
        pool = v1.AveragePool(kernel=[2, 2], window=_window(2, 2))
        pooled = _Tensor(f"{name}.pool", x.channels, x.deviation)
        x = self.add(pooled, x, average_pool=pool)
        conv = v1.Conv(**self.linear(x, (channels, 1, 1, x.channels), 0))
        return self.add(_Tensor(f"{name}.shortcut", channels, 1), x, conv=conv)

    def block(self, name: str, x: _Tensor, channels: int) -> _Tensor:
        stride = 1 if channels == x.channels else 2
        signs = self._rng.random((channels, 3, 3, x.channels)) < 0.5
        conv = v1.BinaryConv(
            weights=qconv.from_array(signs, v1.LAYOUT_OHWI),
            window=_window(3, stride),
            scales=self._rng.uniform(0.5, 1.5, channels) / math.sqrt(signs[0].size),
            offsets=self._rng.normal(0, 0.1, channels),
            output=_output(1),
        )
        y = self.add(_Tensor(f"{name}.binary", channels, 1), x, binary_conv=conv)
        shortcut = x if stride == 1 else self._halve(name, x, channels)
        total = _Tensor(name, channels, math.hypot(shortcut.deviation, 1))
        add = v1.Elementwise(op=v1.OPERATOR_ADD, output=_output(total.deviation))
        return self.add(total, y, shortcut, elementwise=add)

    def classify(self, x: _Tensor) -> _Tensor:
        mean = v1.Mean(axes=[2, 3])
        x = self.add(_Tensor("mean", x.channels, x.deviation), x, mean=mean)
        layer = v1.FullyConnected(**self.linear(x, (_CLASSES, x.channels), 0))
        x = self.add(_Tensor("fc", _CLASSES, 1), x, fully_connected=layer)
        return self.add(_Tensor("logits", _CLASSES, 1), x, dequantize=v1.Dequantize())


def bi_real_resnet18(seed: int = 0) -> v1.Model:
    """Its input and output are those of the int8 ResNet-18 that it is timed beside."""
    graph, image = _Graph(seed), _Tensor("image", 3, 1)
    x = graph.stem(image)
    for stage, channels in enumerate(_WIDTHS, 1):
        for i in range(_LAYERS_PER_WIDTH):
            x = graph.block(f"layer{stage}.{i}", x, channels)
    logits = graph.classify(x)
    info = v1.TensorInfo(
        name=image.name,
        data_type=v1.DATA_TYPE_UINT8,
        shape=[-1, 3, 224, 224],
        layout=v1.LAYOUT_NCHW,
        quantization=_quantization(image.deviation),
    )
    return v1.Model(inputs=[info], nodes=graph.nodes, outputs=[logits.name])
