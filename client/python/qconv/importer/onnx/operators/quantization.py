"""QuantizeLinear and DequantizeLinear on activations."""

from qconv import v1
from qconv.importer.errors import NO_16_BITS, UnsupportedError, require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.movement import copy
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import EIGHT_BIT, FLOAT, NCHW, NHWC, Affine, Tensor


def _operands(graph: Graph, node: Node) -> tuple[Tensor, Affine]:
    x = graph.tensor(node)
    affine = graph.affine(node, x.shape)
    require(affine.dtype.itemsize != 2, NO_16_BITS)
    if not affine.is_servable:
        raise UnsupportedError(
            f"got {affine.dtype} with the scale {affine.scales.min()},"
            " expected int8 or uint8 with a positive one"
        )
    if not affine.per_tensor:
        x = graph.with_layout(x, NCHW if affine.axis == 1 else NHWC)
        if affine.axis != x.channel_axis:
            raise UnsupportedError(f"axis: got {affine.axis}, expected the channels")
    return x, affine


def convert_quantize(graph: Graph, node: Node) -> None:
    x, affine = _operands(graph, node)
    if x.dtype != FLOAT:
        raise UnsupportedError(f"input 0: got {x.dtype}, expected float32")
    result = x.quantized(node.output, affine)
    if x.codes and affine.equals(x.codes.affine):
        copy(graph, x.codes, node.output)
    elif x.curve and x.curve.source.affine and affine.per_tensor:
        entries = affine.quantize(x.curve.outputs).tobytes()
        table = v1.Table(entries=entries, output=affine.output_spec())
        graph.add(table, [x.curve.source], result)
    else:
        graph.add(v1.Quantize(output=affine.output_spec()), [x], result)


def convert_dequantize(graph: Graph, node: Node) -> None:
    x, affine = _operands(graph, node)
    if affine.per_tensor or x.dtype != affine.dtype:
        graph.dequantize(graph.with_affine(x, affine), node.output)
    else:
        layer = v1.Dequantize(quantization=affine.message())
        graph.add(layer, [x], x.floats(node.output))


def convert_bitwise_not(graph: Graph, node: Node) -> None:
    x = graph.tensor(node)
    require(x.dtype in EIGHT_BIT, f"input 0: got {x.dtype}, expected int8 or uint8")
    affine = Affine.of(1, 0, x.dtype)
    table = v1.Table(entries=(~affine.codes()).tobytes(), output=affine.output_spec())
    graph.add(table, [x], x.quantized(node.output, affine))
