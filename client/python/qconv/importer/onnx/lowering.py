"""Rewrites QOperator nodes in the QDQ form, so that one converter serves both."""

from collections.abc import Callable, Sequence

import onnx

from qconv.importer.onnx.source import Node

_MICROSOFT = "com.microsoft."
_RENAMED = {
    f"{_MICROSOFT}QuantizeLinear": "QuantizeLinear",
    f"{_MICROSOFT}DequantizeLinear": "DequantizeLinear",
    f"{_MICROSOFT}NhwcMaxPool": "MaxPool",
}
# The float operator, where each (tensor, scale, zero point) starts among the
# inputs, where the output's (scale, zero point) does, and where the bias is.
_QUANTIZED: dict[str, tuple[str, Sequence[int], int, int | None]] = {
    "QLinearConv": ("Conv", [0, 3], 6, 8),
    "QLinearMatMul": ("MatMul", [0, 3], 6, None),
    f"{_MICROSOFT}QLinearConv": ("Conv", [0, 3], 6, 8),
    f"{_MICROSOFT}QGemm": ("Gemm", [0, 3], 7, 6),
    f"{_MICROSOFT}QLinearAdd": ("Add", [0, 3], 6, None),
    f"{_MICROSOFT}QLinearMul": ("Mul", [0, 3], 6, None),
    f"{_MICROSOFT}QLinearConcat": ("Concat", [], 0, None),
    f"{_MICROSOFT}QLinearAveragePool": ("AveragePool", [0], 3, None),
    f"{_MICROSOFT}QLinearGlobalAveragePool": ("GlobalAveragePool", [0], 3, None),
    f"{_MICROSOFT}QLinearLeakyRelu": ("LeakyRelu", [0], 3, None),
    f"{_MICROSOFT}QLinearSigmoid": ("Sigmoid", [0], 3, None),
    f"{_MICROSOFT}QLinearSoftmax": ("Softmax", [0], 3, None),
}
# On a QuantizeLinear without a zero point: the tensor whose type it writes.
TYPE_OF = "type_of"


def _weights_axis(op: str, node: Node) -> int:
    transposed = op == "Gemm" and node.attributes.get("transB", 0)
    return 0 if op == "Conv" or transposed else -1


def lower(node: Node, new_name: Callable[[str], str]) -> list[Node]:
    """The nodes that take the place of `node`. An INT32 bias stays as it is."""
    if node.op in _RENAMED:
        extra = {"channels_last": 1} if "Nhwc" in node.op else {}
        renamed = node.derived(_RENAMED[node.op], node.inputs, node.output, **extra)
        renamed.proto.attribute.extend(node.proto.attribute)
        return [renamed]
    if node.op not in _QUANTIZED:
        return [node]

    op, operands, result, bias = _QUANTIZED[node.op]
    operands = operands or range(2, len(node.inputs), 3)
    nodes = [
        node.derived(
            "DequantizeLinear",
            [node.input(start + i) for i in range(3)],
            new_name(f"{node.input(start)}/dequantized"),
            axis=_weights_axis(op, node),
        )
        for start in operands
    ]
    inputs = [each.output for each in nodes] + ([node.input(bias)] if bias else [])
    # QGemm writes floats if it is given no scale.
    if op == "Gemm" and not node.input(result):
        core = node.derived(op, inputs, node.output)
        nodes.append(core)
    else:
        core = node.derived(op, inputs, new_name(f"{node.output}/float"))
        inputs = [core.output, node.input(result), node.input(result + 1)]
        typed = {TYPE_OF: nodes[0].input(0)} if nodes and not inputs[2] else {}
        nodes += [core, node.derived("QuantizeLinear", inputs, node.output, **typed)]
    core.proto.attribute.extend(node.proto.attribute)
    # QLinearSoftmax has this default at every opset, unlike Softmax.
    if op == "Softmax" and "axis" not in node.attributes:
        core.proto.attribute.append(onnx.helper.make_attribute("axis", -1))
    return nodes
