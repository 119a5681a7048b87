"""Finds the layers that ONNX Runtime's `quantize_dynamic` spreads over five nodes.

    codes, scale, zero = DynamicQuantizeLinear(x)
    sums = ConvInteger(codes, weights, zero, weight_zero)     or MatMulInteger
    y = Mul(Cast(sums), Mul(scale, weight_scale))

Each becomes a Conv or a MatMul of `x`, with the attribute DYNAMIC.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import onnx

from qconv.importer.onnx.source import Node, stored_constants

DYNAMIC = "dynamic_quantization"

_PRODUCTS = {"ConvInteger": "Conv", "MatMulInteger": "MatMul"}


class _Fusion:
    def __init__(
        self,
        constants: Mapping[str, onnx.TensorProto],
        nodes: Sequence[Node],
        new_name: Callable[[str], str],
    ) -> None:
        self._constants = constants
        self._writers = {name: node for node in nodes for name in node.outputs}
        self._new_name = new_name

    def replace(self, node: Node) -> list[Node] | None:
        if node.op == "Mul" and len(node.inputs) == 2:
            first, second = node.inputs
            return self._scaled(node, first, second) or self._scaled(
                node, second, first
            )
        inputs = [node.input(index) for index in range(7)]
        if node.op == "com.microsoft.DynamicQuantizeMatMul":
            x, weights, scale, zero, bias, *_ = inputs
        elif node.op == "com.microsoft.MatMulIntegerToFloat":
            codes, weights, x_scale, scale, x_zero, zero, bias = inputs
            x = self._source([codes, x_scale, x_zero])
        else:
            return None
        product = node.derived("MatMul", [x, weights], node.output)
        return self._layer(product, scale, zero, bias) if x else None

    def _writer(self, name: str, *ops: str) -> Node | None:
        node = self._writers.get(name)
        return node if node and node.op in ops else None

    def _source(self, outputs: Sequence[str]) -> str:
        """The input of the DynamicQuantizeLinear that has them, or no name."""
        node = self._writer(outputs[0], "DynamicQuantizeLinear")
        return node.input(0) if node and list(node.outputs) == outputs else ""

    def _scaled(self, node: Node, reals: str, factor: str) -> list[Node] | None:
        cast, scales = self._writer(reals, "Cast"), self._writer(factor, "Mul")
        if (
            not cast
            or not scales
            or cast.attributes.get("to") != onnx.TensorProto.FLOAT
        ):
            return None
        sums = self._writer(cast.input(0), *_PRODUCTS)
        own = int(scales.input(0) in self._constants)
        scale = scales.input(1 - own)
        if not sums or scale not in self._constants:
            return None
        x = self._source([sums.input(0), scales.input(own), sums.input(2)])
        # The scales have to lie along the output's channels.
        shape, op = self._constants[scale].dims or [1], _PRODUCTS[sums.op]
        along = shape[-1] if op == "MatMul" else (shape[-3:-2] or [1])[0]
        if not x or math.prod(shape) != along:
            return None
        inputs = [x, sums.input(1)]
        product = sums.derived(op, inputs, node.output, **sums.attributes)
        return self._layer(product, scale, sums.input(3))

    def _layer(
        self, product: Node, scale: str, zero: str, bias: str = ""
    ) -> list[Node]:
        x, codes = product.inputs
        weights = product.derived(
            "DequantizeLinear",
            [codes, scale, zero],
            self._new_name(f"{codes}/dequantized"),
            axis=0 if product.op == "Conv" else -1,
        )
        inputs = [x, weights.output, bias]
        return [weights, product.changed(inputs=inputs, **{DYNAMIC: 1})]


def fuse(
    model: onnx.ModelProto, nodes: Sequence[Node], new_name: Callable[[str], str]
) -> list[Node]:
    """The result has nodes that nothing needs."""
    fusion = _Fusion(stored_constants(model), nodes, new_name)
    return [each for node in nodes for each in fusion.replace(node) or [node]]
