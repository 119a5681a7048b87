"""Computes the nodes that depend only on constants and on shapes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from qconv._tensors import Array
from qconv.importer.errors import UnsupportedError
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import Constant, Sizes
from qconv.importer.sizes import GOT_OPEN_SIZE, OPEN

# These move the elements of their first input, and Concat those of all.
_MOVING = {"Concat", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Unsqueeze"}
_MOVING_CODES = _MOVING - {"Split"} | {
    "Expand",
    "Flatten",
    "Identity",
    "Tile",
    "Transpose",
}
_KEEPING = {"Cast", "Identity"}
_ARITHMETIC = {"Add", "Ceil", "Div", "Floor", "Max", "Min", "Mod", "Mul", "Neg", "Sub"}
# Their results do not follow from their inputs.
_NEVER_CONSTANT = ("Random", "Bernoulli", "Multinomial", "If", "Loop", "Scan")


def evaluate(node: Node, inputs: Sequence[Array | None]) -> list[Array]:
    """The node's outputs by ONNX's own implementation."""
    proto = onnx.NodeProto()
    proto.CopyFrom(node.proto)
    proto.domain = ""
    proto.input[:] = ["" if a is None else f"in{i}" for i, a in enumerate(inputs)]
    proto.output[:] = [f"out{i}" for i in range(len(node.outputs))]
    feeds = {f"in{i}": a for i, a in enumerate(inputs) if a is not None}
    # Some operators are functions, which are expanded for their inputs' types.
    graph = onnx.helper.make_graph(
        [proto],
        "node",
        [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in feeds.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in proto.output],
    )
    try:
        results = ReferenceEvaluator(graph, opsets={"": node.opset}).run(None, feeds)
        return [np.asarray(result) for result in results]
    except Exception as error:
        # It raises whatever numpy does.
        raise UnsupportedError(f"cannot be computed: {error}") from error


def can_fold(graph: Graph, node: Node) -> bool:
    if "." in node.op or node.op.startswith(_NEVER_CONSTANT):
        return False
    values = [graph.values.get(name) for name in node.inputs if name]
    return all(isinstance(value, Constant | Sizes) for value in values)


def fold(graph: Graph, node: Node) -> None:
    values = [graph.values[name] if name else None for name in node.inputs]
    if any(isinstance(value, Sizes) for value in values):
        _fold_sizes(graph, node)
    elif (result := _fold_quantized(graph, node)) is not None:
        graph.values[node.output] = result
    else:
        arrays = [graph.array(node, i) for i in range(len(values))]
        results = map(Constant, evaluate(node, arrays))
        graph.values.update(zip(node.outputs, results, strict=True))


def _fold_quantized(graph: Graph, node: Node) -> Constant | None:
    """Weights keep their codes, for the layer that reads them."""
    if node.op in _MOVING_CODES:
        return _move_codes(graph, node)
    is_quantizer = node.op in ("QuantizeLinear", "DequantizeLinear")
    if not is_quantizer or node.attributes.get("block_size"):
        return None
    x = graph.constant(node, 0)
    affine = graph.affine(node, x.stored.shape)
    if "int" not in affine.dtype.name:
        return None
    if node.op == "QuantizeLinear":
        is_numpy_type = affine.dtype.kind in "iu"
        return Constant(affine.quantize(x.array)) if is_numpy_type else None
    if affine.dtype != x.stored.dtype:
        raise UnsupportedError(
            f"got {x.stored.dtype} with a zero point of {affine.dtype},"
            " expected integers of one type"
        )
    if affine.dtype.kind in "iu":
        return Constant(x.stored, affine)
    # Those of fewer than 8 bits run as int8.
    zero_points = affine.zero_points.astype(np.int8)
    return Constant(x.stored.astype(np.int8), replace(affine, zero_points=zero_points))


def _move_codes(graph: Graph, node: Node) -> Constant | None:
    count = len(node.inputs) if node.op == "Concat" else 1
    first, *rest = (graph.constant(node, index) for index in range(count))
    if not first.affine:
        return None
    others = [graph.array(node, index) for index in range(count, len(node.inputs))]
    return first.moved(lambda *data: evaluate(node, [*data, *others])[0], *rest)


def _sizes(array: Array, kinds: Array) -> Constant | Sizes:
    return Sizes(array, kinds) if (kinds != Sizes.KNOWN).any() else Constant(array)


def sizes_of(graph: Graph, node: Node, index: int) -> Sizes:
    """An input that is a constant or the result of arithmetic on shapes."""
    value = graph.value(node, index)
    if isinstance(value, Sizes):
        return value
    array = graph.constant(node, index).array
    return Sizes(array, np.full(array.shape, Sizes.KNOWN))


def _fold_sizes(graph: Graph, node: Node) -> None:
    count = len(node.inputs)
    if node.op in _MOVING:
        data_count = count if node.op == "Concat" else 1
        data = [sizes_of(graph, node, i) for i in range(data_count)]
        others = [graph.array(node, i) for i in range(data_count, count)]
        arrays = evaluate(node, [each.array for each in data] + others)
        kinds = evaluate(node, [each.kinds for each in data] + others)
    elif node.op in _KEEPING | _ARITHMETIC:
        data = [sizes_of(graph, node, i) for i in range(count)]
        arrays = evaluate(node, [each.array for each in data])
        kinds = [data[0].kinds]
        if node.op in _ARITHMETIC:
            every = np.array(np.broadcast_arrays(*(each.kinds for each in data)))
            known = (every == Sizes.KNOWN).all(axis=0)
            kinds = [np.where(known, Sizes.KNOWN, Sizes.UNKNOWN)]
    else:
        raise UnsupportedError(GOT_OPEN_SIZE)
    graph.values.update(zip(node.outputs, map(_sizes, arrays, kinds), strict=True))


def require_constants(graph: Graph, node: Node) -> None:
    """For an operator that is only ever folded: names the input that prevents it."""
    for index in range(len(node.inputs)):
        graph.constant(node, index)


def convert_shape(graph: Graph, node: Node) -> None:
    x = graph.arrangement(node)
    batch = x.source.shape[0]
    kinds = np.where(np.array([1, *x.view.image]) == OPEN, Sizes.UNKNOWN, Sizes.KNOWN)
    if batch == OPEN:
        kinds[0] = Sizes.BATCH
    shape = np.array([abs(batch), *x.view.stand_ins], np.int64)
    part = slice(node.attributes.get("start"), node.attributes.get("end"))
    graph.values[node.output] = _sizes(shape[part], kinds[part])
