"""ResNet and MobileNetV2 as float ONNX graphs, shaped as PyTorch exports them."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Floats = NDArray[np.float32]

INPUT = "image"
OUTPUT = "logits"
IMAGE_SHAPE = (1, 3, 224, 224)
_CLASSES = 1000
_BATCH_NORM_EPSILON = 1e-5
# Expansion, channels, repeats and first stride of each stage.
_MOBILENET_V2 = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


class _Graph:
    """Each method appends nodes and returns the name of their result."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def node(self, op: str, scope: str, *inputs: str | Floats, **attrs: Any) -> str:  # noqa: ANN401
        name = f"/{scope.replace('.', '/')}/{op}"
        names = []
        for i, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{name}.{i}")
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(value, names[-1]))
        output = OUTPUT if op == "Gemm" else f"{name}_output_0"
        self._nodes.append(helper.make_node(op, names, [output], name, **attrs))
        return output

    def conv(
        self, scope: str, x: str, weights: Floats, bias: Floats, stride: int, group: int
    ) -> str:
        size = weights.shape[-1]
        window = {
            "kernel_shape": [size] * 2,
            "pads": [size // 2] * 4,
            "strides": [stride] * 2,
            "dilations": [1, 1],
        }
        return self.node("Conv", scope, x, weights, bias, group=group, **window)

    def classify(self, x: str, weights: Floats, bias: Floats) -> onnx.ModelProto:
        x = self.node("GlobalAveragePool", "global_pool", x)
        x = self.node("Flatten", "global_pool", x, axis=1)
        self.node("Gemm", "fc", x, weights, bias, alpha=1.0, beta=1.0, transB=1)
        graph = helper.make_graph(
            self._nodes,
            "main_graph",
            [helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, IMAGE_SHAPE)],
            [
                helper.make_tensor_value_info(
                    OUTPUT, onnx.TensorProto.FLOAT, (1, _CLASSES)
                )
            ],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def resnet(state: Mapping[str, Floats]) -> onnx.ModelProto:
    """The ResNet of a timm or torchvision state dictionary, batch norms folded."""
    graph = _Graph()

    def conv(scope: str, norm: str, x: str, stride: int) -> str:
        variance = state[f"{norm}.running_var"] + np.float32(_BATCH_NORM_EPSILON)
        gain = state[f"{norm}.weight"] / np.sqrt(variance)
        weights = state[f"{scope}.weight"] * gain[:, None, None, None]
        bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * gain
        return graph.conv(scope, x, weights, bias, stride, group=1)

    def block(scope: str, x: str, stride: int) -> str:
        depth = 3 if f"{scope}.conv3.weight" in state else 2
        y = x
        for i in range(1, depth + 1):
            # The first 3x3 convolution takes the stride.
            step = stride if i == depth - 1 else 1
            y = conv(f"{scope}.conv{i}", f"{scope}.bn{i}", y, step)
            if i < depth:
                y = graph.node("Relu", f"{scope}.act{i}", y)
        if f"{scope}.downsample.0.weight" in state:
            x = conv(f"{scope}.downsample.0", f"{scope}.downsample.1", x, stride)
        y = graph.node("Add", scope, y, x)
        return graph.node("Relu", f"{scope}.act{depth}", y)

    x = graph.node("Relu", "act1", conv("conv1", "bn1", INPUT, 2))
    window = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2]}
    x = graph.node("MaxPool", "maxpool", x, ceil_mode=0, **window)
    for stage in range(1, 5):
        for i in itertools.count():
            if f"layer{stage}.{i}.conv1.weight" not in state:
                break
            x = block(f"layer{stage}.{i}", x, 2 if stage > 1 and i == 0 else 1)
    return graph.classify(x, state["fc.weight"], state["fc.bias"])


def mobilenet_v2(seed: int) -> onnx.ModelProto:
    """MobileNetV2 with random weights, which keep each layer's variance."""
    graph = _Graph()
    rng = np.random.default_rng(seed)

    def draw(*shape: int, gain: float) -> tuple[Floats, Floats]:
        deviation = np.float32(np.sqrt(gain / np.prod(shape[1:])))
        bias = rng.standard_normal(shape[0], np.float32) * np.float32(0.1)
        return rng.standard_normal(shape, np.float32) * deviation, bias

    def conv_relu6(scope: str, x: str, shape: tuple[int, ...], stride: int = 1) -> str:
        group = shape[0] if shape[1] == 1 else 1
        y = graph.conv(scope, x, *draw(*shape, gain=2), stride, group)
        return graph.node("Clip", scope, y, *(np.array(v, np.float32) for v in (0, 6)))

    channels = 32
    x = conv_relu6("stem", INPUT, (channels, 3, 3, 3), 2)
    for stage, (expansion, outputs, repeats, stride) in enumerate(_MOBILENET_V2):
        for i in range(repeats):
            scope, wide, y = f"blocks.{stage}.{i}", channels * expansion, x
            if expansion > 1:
                y = conv_relu6(f"{scope}.expand", y, (wide, channels, 1, 1))
            y = conv_relu6(f"{scope}.depthwise", y, (wide, 1, 3, 3), 1 if i else stride)
            y = graph.conv(
                f"{scope}.project", y, *draw(outputs, wide, 1, 1, gain=1), 1, 1
            )
            x, channels = graph.node("Add", scope, x, y) if i else y, outputs
    x = conv_relu6("head", x, (1280, channels, 1, 1))
    return graph.classify(x, *draw(_CLASSES, 1280, gain=1))
