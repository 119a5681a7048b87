"""Constants that have to be tensors: outputs, tables and repeats for an open batch."""

from collections.abc import Sequence

from qconv._tensors import Array
from qconv.importer import chains, constant_tensors
from qconv.importer.errors import UnsupportedNodes, require
from qconv.importer.onnx.constants import evaluate, sizes_of
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import EIGHT_BIT, Affine, Constant, Sizes, Tensor
from qconv.importer.sizes import GOT_OPEN_SIZE, OPEN

# The input from which each takes the sizes of its result.
_SIZES_INPUT = {"ConstantOfShape": 0, "Expand": 1, "Tile": 1}


def _add(
    graph: Graph, image: Array, batch: int, output: str, affine: Affine | None = None
) -> Tensor:
    if image.dtype in EIGHT_BIT:
        affine = affine or Affine.of(1, 0, image.dtype)
    quantization = affine.message() if affine else None
    constant_tensors.add(graph.builder, image, quantization, output)
    shape, layout = (batch, *image.shape), chains.layout_of(image.shape)
    return graph.define(Tensor(output, image.dtype, shape, layout, affine))


def add_for_each_image(graph: Graph, value: Constant, batch: int, stem: str) -> Tensor:
    """All of `value`, behind a batch axis. It keeps its codes if they share a scale."""
    name, affine = graph.new_name(stem, "constant"), value.affine
    if not (affine and affine.per_tensor and affine.is_servable):
        return _add(graph, value.array, batch, name)
    codes = _add(graph, value.stored, batch, name, affine)
    return graph.dequantize(codes, graph.new_name(name, "dequantized"))


def repeats_for_batch(graph: Graph, node: Node) -> bool:
    """For a node whose inputs are constants and sizes."""
    if node.op not in _SIZES_INPUT:
        return False
    kinds = sizes_of(graph, node, _SIZES_INPUT[node.op]).kinds.ravel().tolist()
    return kinds[:1] == [Sizes.BATCH] and set(kinds[1:]) <= {Sizes.KNOWN}


def add_repeated(graph: Graph, node: Node) -> None:
    """Evaluates the node for one image, which is what an open batch stands as."""
    arrays = [graph.constant(node, i).array for i in range(_SIZES_INPUT[node.op])]
    sizes = sizes_of(graph, node, _SIZES_INPUT[node.op]).array
    (values,) = evaluate(node, [*arrays, sizes])
    require(values.ndim == len(sizes) and len(values) == 1, GOT_OPEN_SIZE)
    _add(graph, values.reshape(values.shape[1:]), OPEN, node.output)


def add_outputs(graph: Graph, outputs: Sequence[str], batch: int) -> None:
    """Computes those that are constant. Raises an UnsupportedNodesError."""
    unsupported = UnsupportedNodes()
    for name in outputs:
        with unsupported.collect("the output", name):
            value = graph.values.get(name)
            require(not isinstance(value, Sizes), GOT_OPEN_SIZE)
            if isinstance(value, Constant):
                _add(graph, constant_tensors.image_of(value.array, batch), batch, name)
    unsupported.check(())
