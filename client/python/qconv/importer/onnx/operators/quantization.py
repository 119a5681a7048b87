"""QuantizeLinear and DequantizeLinear on activations."""

from qconv import v1
from qconv._tensors import data_type_of
from qconv.importer.errors import UnsupportedError
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.movement import copy
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, NCHW, NHWC, Affine, Tensor


def _operands(graph: Graph, node: Node) -> tuple[Tensor, Affine]:
    x = graph.tensor(node)
    affine = graph.affine(node, x.shape)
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


def refuse_dynamic(_graph: Graph, _node: Node) -> None:
    raise UnsupportedError("got a scale for each run, expected static quantization")


def convert_dequantize(graph: Graph, node: Node) -> None:
    x, affine = _operands(graph, node)
    dtype = graph.type_of_reals(node)
    layer = v1.Dequantize()
    if affine.per_tensor or x.dtype != affine.dtype:
        x = graph.with_affine(x, affine)
    else:
        layer.quantization.CopyFrom(affine.message())
    if dtype != FLOAT:
        layer.data_type = data_type_of(dtype)
    if affine.per_tensor and dtype == FLOAT:
        graph.dequantize(x, node.output)
    else:
        graph.add(layer, [x], x.like(node.output, dtype=dtype, affine=None))
