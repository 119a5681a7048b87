"""Follows a tensor whose batch of 1 a Squeeze or a Reshape has taken away.

The converted model keeps that axis, so such a tensor has one more than in ONNX.
"""

from qconv.importer.errors import UnsupportedError
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators import pointwise
from qconv.importer.onnx.operators.reductions import default_softmax_axis
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import Constant, Tensor

# Each has an attribute `axis`, and this is its default.
_ALONG_AN_AXIS = {
    **dict.fromkeys(["ArgMax", "ArgMin", "Concat", "Gather", "Split"], 0),
    **dict.fromkeys(["DequantizeLinear", "QuantizeLinear"], 1),
}


def _gains_batch(graph: Graph, node: Node, rank: int) -> bool:
    """Whether broadcasting gives the axis back."""
    values = (graph.values.get(n) for n in node.inputs if n not in graph.batchless)
    return any(
        isinstance(value, Tensor)
        or (isinstance(value, Constant) and value.stored.ndim >= rank)
        for value in values
    )


def adapt(graph: Graph, node: Node) -> Node:
    """The node that does the same with the batch axis in place."""
    index = next((i for i, n in enumerate(node.inputs) if n in graph.batchless), None)
    if index is None:
        return node
    if node.output in graph.covered:
        graph.batchless.add(node.output)
        return node
    rank = graph.tensor(node, index).rank
    if node.op == "Reshape" and 0 not in graph.integers(node, 1):
        return node
    if node.op == "Unsqueeze" and graph.integers(node, 1, "axes") in ([0], [-rank]):
        return node.derived("Identity", node.inputs[:1], node.output)
    if node.op == "Gather" and not index and not node.attributes.get("axis"):
        # PyTorch writes as_strided so. Its indices give the batch axis back.
        indices = graph.constant(node, 1).array
        if indices.ndim > 1 and len(indices) == 1:
            return graph.operand(node.changed(axis=1), 1, Constant(indices[0]))
    if node.op in pointwise.OPS and _gains_batch(graph, node, rank):
        return node
    graph.batchless.update(filter(None, node.outputs))
    is_product = node.op == "MatMul" and not index
    if is_product and graph.constant(node, 1).stored.ndim == 2:
        return node
    if node.op in pointwise.OPS or node.op in ("Dropout", "Identity"):
        return node
    defaults = _ALONG_AN_AXIS | {"Softmax": default_softmax_axis(node)}
    joins_others = node.op == "Concat" and not graph.batchless.issuperset(node.inputs)
    if node.op not in defaults or joins_others:
        raise UnsupportedError(
            "its input has lost the batch axis to a Squeeze or a Reshape"
        )
    axis = node.attributes.get("axis", defaults[node.op])
    return node.changed(axis=axis + (axis >= 0))
