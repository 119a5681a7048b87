"""Brings the forms of Gemm and MatMul to that of a fully connected layer."""

import math

import numpy as np

from qconv import v1
from qconv.importer import chains
from qconv.importer.errors import require
from qconv.importer.onnx.dynamic import DYNAMIC
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators import arithmetic
from qconv.importer.onnx.operators.movement import move, moved, transpose
from qconv.importer.onnx.operators.products.linear import convert_product
from qconv.importer.onnx.operators.products.tensor_products import (
    convert_tensor_product,
)
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, Constant, Tensor


def convert_gemm(graph: Graph, node: Node) -> None:
    require(
        not isinstance(graph.value(node, 0), Constant),
        "a constant first operand puts the batch on the result's last axis",
    )
    if not node.input(2) or not isinstance(graph.value(node, 2), Tensor):
        convert_product(graph, node)
        return
    name, addend = graph.new_name(node.output, "product"), graph.tensor(node, 2)
    convert_product(
        graph, node.changed(inputs=node.inputs[:2], outputs=[name], beta=None)
    )
    if (beta := node.attributes.get("beta", 1)) != 1:
        scaled = graph.new_name(node.output, "addend")
        addend = arithmetic.with_constant(
            graph, v1.OPERATOR_MULTIPLY, addend, np.array(beta, FLOAT), scaled
        )
    total = graph.operand(node.derived("Add", [name, name], node.output), 1, addend)
    arithmetic.add_float(graph, total)


def _as_matrix(weights: Constant, x: Tensor) -> Constant:
    """Without the leading axes of size 1, which only broadcast."""
    shape = weights.stored.shape
    require(
        2 <= len(shape) <= max(x.rank, 2) and math.prod(shape[:-2]) == 1,
        f"weights: got {list(shape)}, expected one matrix",
    )
    return weights.moved(lambda w: w.reshape(shape[-2:])) if shape[:-2] else weights


def _add_from_the_left(graph: Graph, node: Node) -> None:
    """W x is the transposition of x' W'."""
    x = graph.tensor(node, 1)
    require(x.rank > 2, "it sums over the batch")
    weights = _as_matrix(graph.constant(node, 0), x).moved(np.transpose)
    order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    transpose(graph, x, order, name := graph.new_name(x.name, "transposed"))
    swapped = graph.operand(graph.operand(node, 0, moved(graph, name)), 1, weights)
    graph.add_then_move(
        swapped, convert_product, lambda y, output: transpose(graph, y, order, output)
    )


def _add_with_vector(graph: Graph, node: Node, vector: Constant) -> None:
    def drop_last_axis(y: Tensor, output: str) -> None:
        image = y.fixed_image()[:-1]
        result = y.like(output, shape=y.shape[:-1], layout=chains.layout_of(image))
        move(graph, chains.reshape(image), y, result)

    column = graph.operand(node, 1, vector.moved(lambda w: w[:, np.newaxis]))
    graph.add_then_move(column, convert_product, drop_last_axis)


def convert_mat_mul(graph: Graph, node: Node) -> None:
    if isinstance(graph.value(node, 0), Constant):
        _add_from_the_left(graph, node)
    elif isinstance(graph.value(node, 1), Tensor):
        require(DYNAMIC not in node.attributes, "its weights are no constant")
        convert_tensor_product(graph, node)
    elif (weights := graph.constant(node, 1)).stored.ndim == 1:
        _add_with_vector(graph, node, weights)
    else:
        matrix = _as_matrix(weights, graph.tensor(node))
        convert_product(graph, graph.operand(node, 1, matrix))
