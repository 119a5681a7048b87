"""Writes the benchmark's ONNX networks as int8 .tflite files, with the same weights.

A strided layer gets TFLite's SAME padding, which is the same work one pixel aside,
and spares LiteRT a PAD operator.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from tflite_files import ModelFile

from recipes import onnx_networks


class _Translation:
    """Of a QOperator graph with uint8 activations. Methods are its operators."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.file = ModelFile()
        self._constants = {
            tensor.name: onnx.numpy_helper.to_array(tensor)
            for tensor in graph.initializer
        }
        self._tensors: dict[str, int] = {}
        quantize, *layers, _dequantize = graph.node
        self._node = quantize
        n, c, h, w = (d.dim_value for d in graph.input[0].type.tensor_type.shape.dim)
        self.file.input(self._output([n, h, w, c], scale_at=1))
        operators = {
            "Flatten": self._flatten,
            "MaxPool": self._max_pool,
            "QGemm": self._gemm,
            "QLinearAdd": self._add,
            "QLinearConv": self._conv,
            "QLinearGlobalAveragePool": self._mean,
        }
        for self._node in layers:
            operators[self._node.op_type]()

    def _constant(self, index: int) -> NDArray[Any]:
        return self._constants[self._node.input[index]]

    def _attribute(self, name: str) -> list[int]:
        return list(np.ravel(onnx.helper.get_node_attr_value(self._node, name)))

    def _input(self, index: int = 0) -> int:
        return self._tensors[self._node.input[index]]

    def _input_shape(self) -> list[int]:
        return list(self.file.graph.tensors[self._input()].shape)

    def _output(self, shape: list[int], scale_at: int | None = None) -> int:
        if scale_at is None:
            kept = self.file.graph.tensors[self._input()].quantization
            scale, zero_point = kept.scale, kept.zeroPoint[0]
        else:
            scale = self._constant(scale_at)
            zero_point = self._constant(scale_at + 1).item() - 128
        tensor = self.file.tensor(shape, "int8", scale, zero_point)
        self._tensors[self._node.output[0]] = tensor
        return tensor

    def _operands(self, weights: NDArray[Any], axis: int, bias_at: int) -> list[int]:
        scales = self._constant(4)
        return [
            self._input(),
            self.file.constant(weights, scales, axis=axis),
            self.file.constant(self._constant(bias_at), scales * self._constant(1)),
        ]

    def _slide(self) -> tuple[list[int], dict[str, int]]:
        """The output's shape, and the options that give it."""
        n, h, w, c = self._input_shape()
        down, across = self._attribute("strides")
        window = {"padding": schema.Padding.SAME, "strideH": down, "strideW": across}
        return [n, -(-h // down), -(-w // across), c], window

    def _conv(self) -> None:
        shape, window = self._slide()
        weights = self._constant(3)
        output = self._output([*shape[:3], len(weights)], scale_at=6)
        if self._attribute("group") == [1]:
            inputs = self._operands(weights.transpose(0, 2, 3, 1), 0, bias_at=8)
            self.file.add("CONV_2D", inputs, output, "Conv2D", **window)
        else:
            inputs = self._operands(weights.transpose(1, 2, 3, 0), 3, bias_at=8)
            window["depthMultiplier"] = 1
            self.file.add(
                "DEPTHWISE_CONV_2D", inputs, output, "DepthwiseConv2D", **window
            )

    def _max_pool(self) -> None:
        shape, window = self._slide()
        window["filterHeight"], window["filterWidth"] = self._attribute("kernel_shape")
        output = self._output(shape)
        self.file.add("MAX_POOL_2D", [self._input()], output, "Pool2D", **window)

    def _add(self) -> None:
        output = self._output(self._input_shape(), scale_at=6)
        self.file.add("ADD", [self._input(0), self._input(3)], output, "Add")

    def _mean(self) -> None:
        n, _, _, c = self._input_shape()
        inputs = [self._input(), self.file.integers([1, 2])]
        self.file.add("MEAN", inputs, self._output([n, c], scale_at=3), "Reducer")

    def _flatten(self) -> None:
        self._tensors[self._node.output[0]] = self._input()

    def _gemm(self) -> None:
        weights = self._constant(3)
        inputs = self._operands(weights, 0, bias_at=6)
        output = self._output([self._input_shape()[0], len(weights)], scale_at=7)
        self.file.add("FULLY_CONNECTED", inputs, output, "FullyConnected")


def quantized_network(name: str) -> Path:
    def write(path: Path) -> None:
        graph = onnx.load(onnx_networks.quantized_network(name, "qoperator")).graph
        path.write_bytes(_Translation(graph).file.to_bytes())

    return onnx_networks.cached(f"{name}_int8.tflite", write)
