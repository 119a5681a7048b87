"""BATCH_MATMUL."""

import math
from dataclasses import replace

from qconv import v1
from qconv.importer import chains
from qconv.importer.errors import require
from qconv.importer.sizes import Shape
from qconv.importer.tflite.convolutions import fully_connected
from qconv.importer.tflite.graph import (
    Graph,
    Runtime,
    check_quantized,
    check_type,
    constant,
    fixed_shape,
    output_spec,
)
from qconv.importer.tflite.reader import Operator, Tensor


def _with_weights(graph: Graph, op: Operator) -> None:
    x, weights = op.input(0), op.input(1)
    require(
        math.prod(weights.shape[:-2]) == 1 and len(weights.shape) <= len(x.shape),
        f"weights: got {list(weights.shape)}, expected one matrix",
    )
    require(not op.option("AdjX"), "it transposes its input to meet weights")
    matrix = constant(weights).reshape(weights.shape[-2:])
    axis = weights.quantized_axis - (len(weights.shape) - 2)
    if not op.option("AdjY"):
        matrix, axis = matrix.T, 1 - axis
    rows = replace(weights, data=matrix, shape=matrix.shape, quantized_axis=axis)
    options = op.options | {"KeepNumDims": 1}
    fully_connected(graph, replace(op, inputs=[x, rows], options=options))


def _matrices(graph: Graph, x: Tensor, *, transposed: bool) -> tuple[str, Shape]:
    """As a tensor whose image is a list of matrices, and its shape in TFLite."""
    *outer, rows, columns = fixed_shape(x)
    require(outer or graph.batch == 1, "it sums over the batch")
    source = graph.read(x, (math.prod(outer) // graph.batch, rows, columns))
    if not transposed:
        return source, x.shape
    swap = chains.transpose([0, 1, 3, 2])
    return graph.add_step(swap, [source], f"{x.name}/swapped"), (*outer, columns, rows)


def batch_mat_mul(graph: Graph, op: Operator) -> None:
    x, y, output = op.input(0), op.input(1), op.output
    if y.data is not None:
        _with_weights(graph, op)
        return
    check_type(y, x.type)
    check_type(output, x.type)
    layer = v1.MatMul(output=output_spec(output))
    if x.type != "float32":
        check_quantized(x, y, output)
        if graph.runtime is not Runtime.XNNPACK:
            layer.rounding = v1.ROUNDING_GEMMLOWP
    first, (*outer, rows, depth) = _matrices(
        graph, x, transposed=bool(op.option("AdjX"))
    )
    second, shape = _matrices(graph, y, transposed=bool(op.option("AdjY")))
    require(
        shape[:-1] == (*outer, depth),
        f"got the shapes {list(x.shape)} and {list(y.shape)}, expected as many"
        " matrices in each image",
    )
    image = (math.prod(outer) // graph.batch, rows, shape[-1])
    graph.write(output, (*outer, rows, shape[-1]), layer, [first, second], image=image)


CONVERTERS = {"BATCH_MATMUL": batch_mat_mul}
