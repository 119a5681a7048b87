"""Normalizations that have no node of their own. They compute in floats."""

import math

import numpy as np

from qconv import v1
from qconv._tensors import Array
from qconv.importer import chains, norms
from qconv.importer.errors import require
from qconv.importer.formulas import FORMULAS
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.arithmetic import with_constant
from qconv.importer.onnx.operators.movement import copy, reshape
from qconv.importer.onnx.operators.reductions import reduced, softmax_axes
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, NCHW, Tensor

# Before it, GroupNormalization had a scale and a bias for each group.
_OPSET_WITH_CHANNEL_SCALES = 21


def _standard_groups(graph: Graph, x: Tensor, groups: int, epsilon: float) -> Tensor:
    """With a mean of 0 and a variance of 1 in each group of channels."""
    image = x.fixed_image()
    chain: chains.Chain = [
        chains.reshape([groups, math.prod(image) // groups]),
        v1.LayerNorm(epsilon=epsilon, output=x.elements()),
        v1.Reshape(shape=image, layout=x.layout),
    ]
    return graph.add(chain, [x.codes or x], x.like(graph.new_name(x.name, "standard")))


def _standard_planes(graph: Graph, x: Tensor, epsilon: float) -> Tensor:
    """The same for each channel of an NCHW image, of any size."""

    def step(chain: chains.Chain, role: str, *inputs: str) -> str:
        return graph.builder.add_chain(chain, inputs, graph.new_name(x.name, role))

    # One float sum of a whole plane would lose too many digits.
    mean: chains.Chain = [v1.Mean(axes=[axis], keep_axes=True) for axis in (2, 3)]
    subtract = v1.Elementwise(op=v1.OPERATOR_SUBTRACT)
    centred = step([subtract], "centred", x.name, step(mean, "mean", x.name))
    multiply = v1.Elementwise(op=v1.OPERATOR_MULTIPLY)
    variance = [multiply, *mean, chains.with_scalar(v1.OPERATOR_ADD, epsilon)]
    factor = step([*variance, *FORMULAS["rsqrt"]], "factor", centred, centred)
    return x.like(step([multiply], "standard", centred, factor))


def convert_group_normalization(graph: Graph, node: Node) -> None:
    """And InstanceNormalization, in which each channel is a group."""
    node.choice("stash_type", 1)
    x = graph.with_layout(graph.float_tensor(node), NCHW)
    require(x.rank > 2, f"input 0: got {x.rank} axes, expected at least 3")
    channels, epsilon = x.size(1), node.attributes.get("epsilon", 1e-5)
    groups = node.attributes.get("num_groups", channels)
    require(
        groups > 0 and channels % groups == 0,
        f"num_groups: got {groups}, expected a divisor of {channels}",
    )
    count = channels if node.opset >= _OPSET_WITH_CHANNEL_SCALES else groups

    def per_channel(index: int) -> Array:
        array = graph.constant(node, index).array
        require(
            array.shape == (count,),
            f"input {index}: got the shape {list(array.shape)}, expected [{count}]",
        )
        return array.repeat(channels // count).reshape(-1, *[1] * (x.rank - 2))

    scales, biases = per_channel(1), per_channel(2)
    # Above 4 axes, the middle ones cannot be broadcast one by one.
    if x.rank > 4:
        whole = (*x.fixed_image()[:-1], 1)
        scales, biases = np.broadcast_to(scales, whole), np.broadcast_to(biases, whole)
    if x.rank == 4 and groups == channels:
        y = _standard_planes(graph, x, epsilon)
    else:
        y = _standard_groups(graph, x, groups, epsilon)
    # PyTorch's GroupNorm comes with ones and zeros, and has its own after them.
    if (scales != 1).any():
        name = graph.new_name(node.output, "scaled")
        y = with_constant(graph, v1.OPERATOR_MULTIPLY, y, scales, name)
    if biases.any():
        with_constant(graph, v1.OPERATOR_ADD, y, biases, node.output)
    else:
        copy(graph, y, node.output)


def convert_reduce_l2(graph: Graph, node: Node) -> None:
    x, stated = graph.float_tensor(node), graph.integers(node, 1, "axes")
    require(stated, "axes: got none, expected some but the batch")
    axes = sorted({x.axis(axis) for axis in stated})
    norm = reduced(x, axes, norms.add_norm(graph.builder, x.name, x.shape[1:], axes))
    if node.choice("keepdims", 1, 0):
        copy(graph, norm, node.output)
    else:
        image = [x.size(axis) for axis in range(1, x.rank) if axis not in axes]
        reshape(graph, norm, image, node.output)


def convert_lp_normalization(graph: Graph, node: Node) -> None:
    x, order = graph.float_tensor(node), node.choice("p", 2, 1)
    axes = [x.axis(node.attributes.get("axis", -1))]
    model, divide = graph.builder, v1.Elementwise(op=v1.OPERATOR_DIVIDE)
    norm = norms.add_norm(model, x.name, x.shape[1:], axes, order)
    # A norm of 0 gives zeros, so its divisor is made infinite.
    least = chains.with_scalar(v1.OPERATOR_MAXIMUM, float(np.finfo(FLOAT).tiny))
    operands = [
        model.add_node(layer, [norm], graph.new_name(norm, "step"))
        for layer in (least, v1.Sign(data_type=v1.DATA_TYPE_FLOAT32))
    ]
    divisor = model.add_node(divide, operands, graph.new_name(norm, "divisor"))
    graph.add(divide, [x, reduced(x, axes, divisor)], x.like(node.output))


def convert_log_softmax(graph: Graph, node: Node) -> None:
    x = graph.float_tensor(node)
    axes = softmax_axes(node, x)
    norms.add_log_softmax(
        graph.builder, x.name, x.shape[1:], x.layout, axes, node.output
    )
    graph.define(x.like(node.output))
