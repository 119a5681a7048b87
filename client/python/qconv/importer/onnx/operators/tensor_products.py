"""MatMul of two computed tensors, as all products and then their sums.

8-bit operands become whole numbers in float32, which holds such sums exactly.
"""

import math

import numpy as np

from qconv import v1
from qconv._tensors import from_array
from qconv.importer import builder, chains
from qconv.importer.errors import require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, Tensor

# They are all in memory at once.
_MAX_PRODUCTS = 2**25
# So many products of two differences of codes stay within 2^24.
_MAX_EXACT_TERMS = 2**24 // 255**2


def _factors(graph: Graph, x: Tensor, order: list[int], image: list[int]) -> Tensor:
    *outer, rows, columns = x.fixed_image()
    chain: chains.Chain = [
        chains.reshape([math.prod(outer), rows, columns]),
        chains.transpose(order),
        chains.reshape(image),
    ]
    if x.affine:
        units = builder.quantization(1, x.affine.zero_points)
        chain.append(v1.Dequantize(quantization=units))
    return graph.add(chain, [x], x.floats(graph.new_name(x.name, "factors")))


def _sums(terms: int, *, exactly: bool) -> chains.Chain:
    """Along the last axis. The sum of two exact halves is rounded only once."""
    parts = -(-terms // _MAX_EXACT_TERMS) if exactly else 1
    require(
        parts <= 2,
        f"got sums of {terms} products of two computed tensors, expected at most"
        f" {2 * _MAX_EXACT_TERMS}",
    )
    matrices = [np.arange(terms) % parts == np.arange(parts)[:, np.newaxis]]
    if parts > 1:
        matrices.append(np.ones((1, parts), bool))
    return [v1.FullyConnected(weights=from_array(m.astype(FLOAT))) for m in matrices]


def convert_tensor_product(graph: Graph, node: Node) -> None:
    a, b = graph.tensor(node, 0), graph.tensor(node, 1)
    require(
        a.rank == b.rank > 2 and a.shape[1:-2] + a.shape[-1:] == b.shape[1:-1],
        f"got the shapes {list(a.shape)} and {list(b.shape)}, expected as many"
        " matrices in each image",
    )
    require(a.dtype == b.dtype == FLOAT, f"got {a.dtype}, expected float32")
    (*outer, rows, terms), columns = a.fixed_image(), b.size(-1)
    count = math.prod(outer)
    require(
        count * rows * columns * terms <= _MAX_PRODUCTS,
        f"got {count * rows * columns * terms} products of two computed tensors,"
        f" expected at most {_MAX_PRODUCTS}",
    )
    scale = None
    if a.codes and b.codes and a.codes.affine and b.codes.affine:
        scale = a.codes.affine.scales * b.codes.affine.scales
        a, b = a.codes, b.codes
    factors = [
        _factors(graph, a, [0, 2, 1, 3], [rows, 1, count * terms]),
        _factors(graph, b, [0, 3, 1, 2], [1, columns, count * terms]),
    ]
    chain: chains.Chain = [
        v1.Elementwise(op=v1.OPERATOR_MULTIPLY),
        chains.reshape([rows, columns * count, terms]),
        *_sums(terms, exactly=scale is not None),
    ]
    image = (*outer, rows, columns)
    result = a.floats(
        node.output, shape=(a.shape[0], *image), layout=chains.layout_of(image)
    )
    placing = [
        chains.reshape([rows, columns, count]),
        chains.transpose([0, 3, 1, 2]),
        chains.reshape(image),
    ]
    if scale is None:
        graph.add(chain + placing, factors, result)
    elif target := graph.target(node.output, can_clamp=True):
        ratio = (scale / target.affine.scales).tolist()
        chain.append(v1.Quantize(output=target.output_spec(), inverse_scales=ratio))
        graph.add_at(target, chain + placing, factors, result)
    else:
        graph.add([*chain, chains.times(scale.item()), *placing], factors, result)
