"""What ONNX leaves unsaid about a tensor, read from the nodes that use it."""

from collections.abc import Sequence

from qconv import v1
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import NCHW, NHWC

_SPATIAL = {
    "AveragePool",
    "BatchNormalization",
    "Conv",
    "ConvInteger",
    "ConvTranspose",
    "DepthToSpace",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "GroupNormalization",
    "InstanceNormalization",
    "MaxPool",
    "SpaceToDepth",
}
_RESHAPING = {"Flatten", "Gather", "Reshape", "Shape", "Squeeze", "Unsqueeze"}
_READING_ROWS = {"LayerNormalization", "MatMul"}
# The layout of their result does not depend on that of their input.
_SETTING_LAYOUT = {*_SPATIAL, "MatMul", *_RESHAPING} - {"Gather"}
# They take codes for plain integers.
READING_INTEGERS = {"BitwiseNot", "Cast"}
_READING_CODES = {*READING_INTEGERS, "ConvInteger", "DequantizeLinear", "MatMulInteger"}
# The permutation that takes each layout to the other.
TO_OTHER_LAYOUT = {NHWC: [0, 3, 1, 2], NCHW: [0, 2, 3, 1]}


def layout_of(node: Node) -> v1.Layout:
    """Of a convolution or a pool."""
    return NHWC if node.attributes.get("channels_last") else NCHW


def wanted_layouts(
    nodes: Sequence[Node], outputs: Sequence[str]
) -> dict[str, v1.Layout]:
    """The layout that spares each 4-D tensor's first reader a transposition.

    Callers rely on the layouts of inputs and outputs, so readers of rows have no
    say in those, nor in a layout that an output inherits.
    """
    hidden, inherited = set(), set(outputs)
    for node in reversed(nodes):
        hidden.update(set(node.outputs) - inherited)
        if node.op not in _SETTING_LAYOUT and not inherited.isdisjoint(node.outputs):
            inherited.update(filter(None, node.inputs))
    for_rows = _of_first_readers(nodes, with_rows=True)
    return _of_first_readers(nodes, with_rows=False) | {
        name: layout for name, layout in for_rows.items() if name in hidden
    }


def _of_first_readers(
    nodes: Sequence[Node], *, with_rows: bool
) -> dict[str, v1.Layout]:
    wanted: dict[str, v1.Layout] = {}
    for node in reversed(nodes):
        if node.op in _SPATIAL:
            wanted[node.input(0)] = layout_of(node)
        elif with_rows and node.op in _READING_ROWS:
            wanted |= dict.fromkeys(node.inputs, NHWC)
        elif node.op == "Transpose":
            swaps_rows = node.attributes.get("perm") == [0, 1, 3, 2]
            if with_rows and swaps_rows and node.output in wanted:
                wanted[node.input(0)] = wanted[node.output]
            for layout, permutation in TO_OTHER_LAYOUT.items():
                if node.attributes.get("perm") == permutation:
                    wanted[node.input(0)] = layout
        elif node.op not in _RESHAPING and node.output in wanted:
            wanted |= dict.fromkeys(node.inputs, wanted[node.output])
    return wanted


def first_interpreter(nodes: Sequence[Node], name: str) -> Node | None:
    """The first node that gives a meaning to the codes of an 8-bit tensor."""
    holders = {name}
    for node in nodes:
        if node.input(0) in holders and node.op != "Shape":
            if node.op in _READING_CODES:
                return node
            holders.update(node.outputs)
    return None
