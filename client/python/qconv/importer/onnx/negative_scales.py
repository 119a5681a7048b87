"""Rewrites the quantizers that have a negative scale, which no layer takes.

Inverting the bits of the codes and of the zero point reverses their order, so the
same values then have a positive scale.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx.numpy_helper import from_array, to_array

from qconv._tensors import Array
from qconv.importer.onnx.source import Node, stored_constants
from qconv.importer.onnx.values import EIGHT_BIT

# ONNX Runtime rounds these after it adds the zero point, so that inverted codes
# would break ties the other way. Their quantizers stay, to be refused.
_ASYMMETRIC = {"Add", "AveragePool", "Mul", "Softmax"}
_OPSET_WITH_BITWISE_NOT = 18


def _inverted(
    node: Node, constants: Mapping[str, onnx.TensorProto]
) -> tuple[Array, Array] | None:
    """The new scale and zero point, if the node has one negative scale."""
    if node.op in ("QuantizeLinear", "DequantizeLinear"):
        # A damaged constant is reported when it is read.
        with contextlib.suppress(KeyError, TypeError, ValueError):
            scale, zero = (to_array(constants[node.input(i)]) for i in (1, 2))
            if scale.size == 1 and scale.item() < 0 and zero.dtype in EIGHT_BIT:
                return np.asarray(-scale), np.asarray(~zero)
    return None


def invert(
    model: onnx.ModelProto, nodes: Sequence[Node], new_name: Callable[[str], str]
) -> list[Node]:
    constants = stored_constants(model)
    kept = {
        name
        for node in nodes
        if node.op in _ASYMMETRIC
        for name in [*node.inputs, *node.outputs]
    }
    result = []
    for node in nodes:
        values = _inverted(node, constants)
        quantizes = node.op == "QuantizeLinear"
        if not values or (node.input(0) if quantizes else node.output) in kept:
            result.append(node)
            continue
        codes, *names = (new_name(f"{node.output}/inverted") for _ in range(3))
        for name, value in zip(names, values, strict=True):
            result.append(node.derived("Constant", [], name, value=from_array(value)))
        modern = replace(node, opset=max(node.opset, _OPSET_WITH_BITWISE_NOT))
        if quantizes:
            result.append(node.changed(inputs=[node.input(0), *names], outputs=[codes]))
            result.append(modern.derived("BitwiseNot", [codes], node.output))
        else:
            result.append(modern.derived("BitwiseNot", [node.input(0)], codes))
            result.append(node.changed(inputs=[codes, *names]))
    return result
