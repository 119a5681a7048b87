"""MatMul of two computed tensors."""

from qconv import v1
from qconv.importer import builder
from qconv.importer.errors import require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, NHWC


def convert_tensor_product(graph: Graph, node: Node) -> None:
    a, b = (graph.with_layout(graph.tensor(node, index), NHWC) for index in (0, 1))
    require(
        a.rank == b.rank > 2 and a.shape[1:-2] + a.shape[-1:] == b.shape[1:-1],
        f"got the shapes {list(a.shape)} and {list(b.shape)}, expected as many"
        " matrices in each image",
    )
    require(a.dtype == b.dtype == FLOAT, f"got {a.dtype}, expected float32")
    result = a.like(node.output, shape=(*a.shape[:-1], b.shape[-1]))
    if not a.codes or not b.codes:
        graph.add(v1.MatMul(), [a, b], result)
    elif target := graph.target(node.output, can_clamp=True):
        layer = v1.MatMul(output=target.output_spec())
        graph.add_at(target, layer, [a.codes, b.codes], result)
    else:
        layer = v1.MatMul(output=builder.output_spec(FLOAT))
        graph.add(layer, [a.codes, b.codes], result)
