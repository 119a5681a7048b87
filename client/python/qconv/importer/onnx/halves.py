"""Rewrites the float16 parts of a graph to compute in float32.

A value is rounded to float16 where it is cast and where it is returned. ONNX
Runtime does the same on a CPU, and quantized layers keep their integer kernels.
"""

from collections.abc import Callable, Collection, Sequence

import onnx

from qconv.importer.onnx.operators.curves import COMPARISONS
from qconv.importer.onnx.source import Node, stored_constants

_FLOAT16, _FLOAT32 = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
_GIVING_OTHER_TYPES = {
    *["ArgMax", "ArgMin", "Equal", "QuantizeLinear", "Shape"],
    *COMPARISONS,
}


def stated_halves(model: onnx.ModelProto) -> set[str]:
    """The float16 inputs and constants."""
    types = {i.name: i.type.tensor_type.elem_type for i in model.graph.input}
    types |= {name: each.data_type for name, each in stored_constants(model).items()}
    return {name for name, stated in types.items() if stated == _FLOAT16}


def _writes_halves(node: Node, halves: Collection[str]) -> bool:
    if node.op == "DequantizeLinear" and node.attributes.get("output_dtype"):
        return bool(node.attributes["output_dtype"] == _FLOAT16)
    of_its_type = node.input(1 if node.op in ("DequantizeLinear", "Where") else 0)
    return of_its_type in halves and node.op not in _GIVING_OTHER_TYPES


def widen(
    nodes: Sequence[Node], halves: Collection[str], new_name: Callable[[str], str]
) -> list[Node]:
    """`halves` are the float16 tensors that are given. Each keeps its name and type.

    The result has casts that nothing needs.
    """
    result: list[Node] = []
    rounded = set(halves)
    wide: dict[str, str] = {}
    for node in nodes:
        if node.op == "Cast":
            result.append(node)
            if node.attributes.get("to") == _FLOAT16:
                rounded.add(node.output)
            continue
        for name in node.inputs:
            if name in rounded and name not in wide:
                wide[name] = new_name(f"{name}/float32")
                result.append(node.derived("Cast", [name], wide[name], to=_FLOAT32))
        writes_halves = _writes_halves(node, wide)
        if any(name in wide for name in node.inputs):
            node = node.changed(inputs=[wide.get(name, name) for name in node.inputs])
        if not writes_halves:
            result.append(node)
            continue
        outputs = [name for name in node.outputs if name]
        wide |= {name: new_name(f"{name}/float32") for name in outputs}
        renamed = [wide.get(name, name) for name in node.outputs]
        result.append(node.changed(outputs=renamed, output_dtype=None))
        result += [node.derived("Cast", [wide[n]], n, to=_FLOAT16) for n in outputs]
    return result
