"""ConvTranspose, as a Conv whose channels are then interleaved."""

import numpy as np

from qconv import v1
from qconv._tensors import Array
from qconv.importer import chains
from qconv.importer.errors import require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.hints import TO_OTHER_LAYOUT
from qconv.importer.onnx.operators import windows
from qconv.importer.onnx.operators.movement import move
from qconv.importer.onnx.operators.products.linear import convert_product
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import NCHW, NHWC, Affine, Constant, Tensor
from qconv.importer.sizes import SAME, spans
from qconv.importer.transposed import TransposedConv

ATTRIBUTES = (
    "auto_pad dilations group kernel_shape output_padding output_shape pads strides"
)


def _plan(node: Node, x: Tensor, kernel: list[int]) -> TransposedConv:
    window, sizes = windows.window_of(node), np.array(x.fixed_image()[1:])
    extra = windows.integers(node, "output_padding", 2, 0)
    whole = (sizes - 1) * window.strides + spans(window, kernel) + extra
    crops, output = np.array(window.pads[:2]), whole - window.pads[:2] - window.pads[2:]
    stated = node.attributes.get("output_shape")
    if stated or window.auto_pad in SAME:
        output = (
            np.array(stated[-2:])
            if stated
            else np.minimum(sizes * window.strides, whole)
        )
        surplus = np.maximum(whole - output, 0)
        crops = (surplus + (window.auto_pad != v1.AUTO_PAD_SAME_UPPER)) // 2
    steps, groups = (window.strides, window.dilations), node.attributes.get("group", 1)
    return TransposedConv(
        sizes.tolist(), output.tolist(), crops.tolist(), kernel, *steps, groups
    )


def _weights(stated: Constant, plan: TransposedConv) -> Constant:
    """Those of the Conv, as OIHW."""

    def filters_first(values: Array) -> Array:
        grouped = values.reshape(plan.groups, -1, *values.shape[1:])
        return grouped.transpose(0, 2, 3, 4, 1).reshape(
            -1, *plan.kernel, grouped.shape[1]
        )

    weights = stated.moved(filters_first)
    affine = weights.affine
    if not affine or affine.axis:
        return Constant(plan.weights(weights.array, 0).transpose(0, 3, 1, 2))
    codes = plan.weights(weights.stored, affine.zero_points).transpose(0, 3, 1, 2)
    if not affine.per_tensor:
        affine = Affine(
            plan.per_filter(affine.scales), plan.per_filter(affine.zero_points)
        )
    return Constant(codes, affine)


def convert_conv_transpose(graph: Graph, node: Node) -> None:
    x, weights = graph.tensor(node, rank=4), graph.constant(node, 1)
    shape, groups = weights.stored.shape, node.attributes.get("group", 1)
    require(
        len(shape) == 4
        and shape[0] == x.size(1)
        and groups > 0
        and not shape[0] % groups,
        f"weights: got {list(shape)} in {groups} groups,"
        f" expected IOHW for {x.size(1)} channels",
    )
    plan, channels = _plan(node, x, list(shape[2:])), shape[1] * groups
    pads = list(plan.window().pads)
    conv = node.derived("Conv", node.inputs, node.output, pads=pads, group=groups)
    conv = graph.operand(conv, 1, _weights(weights, plan))
    if node.input(2):
        conv = graph.operand(conv, 2, graph.constant(node, 2).moved(plan.per_filter))

    def interleave(blocks: Tensor, output: str) -> None:
        chain = [
            chains.transpose(TO_OTHER_LAYOUT[NCHW]),
            *plan.interleaving(channels),
            v1.Transpose(permutation=TO_OTHER_LAYOUT[NHWC], layout=NCHW),
        ]
        result = blocks.like(output, shape=(x.shape[0], channels, *plan.output_sizes))
        move(graph, chain, blocks, result)

    graph.add_then_move(conv, convert_product, interleave)
