"""Follows a tensor whose batch of 1 has been taken away, or moved to a later axis.

The converted model keeps that axis, so such a tensor has one more than in ONNX.
"""

from qconv.importer.errors import require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators import pointwise
from qconv.importer.onnx.operators.movement import moved, reshape
from qconv.importer.onnx.operators.reductions import default_softmax_axis
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import Constant, Tensor

# Each has an attribute `axis`, and this is its default.
_ALONG_AN_AXIS = {
    **dict.fromkeys(["ArgMax", "ArgMin", "Concat", "Gather", "Split"], 0),
    **dict.fromkeys(["DequantizeLinear", "QuantizeLinear"], 1),
    **dict.fromkeys(["LayerNormalization", "LpNormalization"], -1),
}
# Each has `axes`, as an attribute or as this input.
_ALONG_AXES = {
    **dict.fromkeys(["ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"], 1),
    **dict.fromkeys(["ReduceL2", "Squeeze", "Unsqueeze"], 1),
    "Slice": 3,
}


def _keeping_the_axis(graph: Graph, node: Node, rank: int) -> Node | None:
    """For a node whose computed inputs all lack the batch, as its outputs then do."""
    if node.op in pointwise.OPS or node.op in ("Dropout", "Identity"):
        return node
    if node.op in ("Gemm", "MatMul"):
        # A vector would count as a row or a column of the batch's matrix.
        other = graph.value(node, 1)
        is_matrix = isinstance(other, Constant) and other.stored.ndim == 2
        has_matrices = rank > 2 and node.op == "MatMul" and isinstance(other, Tensor)
        return node if is_matrix or has_matrices else None
    if node.op in _ALONG_AXES:
        axes = graph.integers(node, _ALONG_AXES[node.op], "axes")
        shifted = [axis + (axis >= 0) for axis in axes]
        return node.changed(axes=shifted) if axes else None
    softmaxes = dict.fromkeys(["LogSoftmax", "Softmax"], default_softmax_axis(node))
    defaults = _ALONG_AN_AXIS | softmaxes
    joins_others = node.op == "Concat" and not graph.batchless.issuperset(node.inputs)
    if node.op not in defaults or joins_others:
        return None
    axis = node.attributes.get("axis", defaults[node.op])
    return node.changed(axis=axis + (axis >= 0))


def _with_a_leading_one_as_batch(graph: Graph, node: Node) -> Node:
    for index, name in enumerate(node.inputs):
        if name in graph.batchless:
            x, batched = graph.tensor(node, index), graph.new_name(name, "batched")
            require(
                x.shape[1:2] == (1,),
                "its input has lost the batch axis to a Squeeze, Reshape or Transpose",
            )
            reshape(graph, x, x.shape[2:], batched)
            node = graph.operand(node, index, moved(graph, batched))
    return node


def adapt(graph: Graph, node: Node) -> Node:
    """The node that does the same with the batch axis in place."""
    index = next((i for i, n in enumerate(node.inputs) if n in graph.batchless), None)
    if index is None:
        return node
    if node.output in graph.covered:
        graph.batchless.add(node.output)
        return node
    rank = graph.tensor(node, index).rank
    if node.op == "Transpose":
        return node
    if node.op == "Shape" and not node.attributes:
        return node.changed(start=1)
    if node.op == "Reshape" and 0 not in graph.integers(node, 1):
        return node
    if node.op == "Unsqueeze" and graph.integers(node, 1, "axes") in ([0], [-rank]):
        return node.derived("Identity", node.inputs[:1], node.output)
    if node.op == "Gather" and not index and not node.attributes.get("axis"):
        # PyTorch writes as_strided so. Its indices give the batch axis back.
        indices = graph.constant(node, 1).array
        if indices.ndim > 1 and len(indices) == 1:
            return graph.operand(node.changed(axis=1), 1, Constant(indices[0]))
    others = [graph.values.get(n) for n in node.inputs if n not in graph.batchless]
    ranks = {other.rank for other in others if isinstance(other, Tensor)}
    # Broadcasting against another tensor, or a constant of its rank, gives the batch.
    gains_batch = bool(ranks) or any(
        isinstance(other, Constant) and other.stored.ndim >= rank for other in others
    )
    if node.op in pointwise.OPS and ranks <= {rank} and gains_batch:
        return node
    adapted = None if ranks else _keeping_the_axis(graph, node, rank)
    if adapted is None:
        return _with_a_leading_one_as_batch(graph, node)
    graph.batchless.update(filter(None, node.outputs))
    return adapted
