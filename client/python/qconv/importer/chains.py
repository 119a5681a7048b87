"""Chains of layers that do the work of an operator which has no node of its own.

An `image` is a shape without the batch. Axes count the batch, as a layer's do.
"""

import math
from collections.abc import Sequence

import numpy as np
from google.protobuf.message import Message

from qconv import v1
from qconv._tensors import Array, from_array
from qconv.importer import builder
from qconv.importer.sizes import Shape

Chain = list[Message]


def layout_of(image: Sequence[int]) -> v1.Layout:
    """The one in which the elements lie in the order of their axes."""
    return v1.LAYOUT_NHWC if len(image) == 3 else v1.LAYOUT_UNSPECIFIED


def reshape(image: Sequence[int]) -> v1.Reshape:
    return v1.Reshape(shape=image, layout=layout_of(image))


def transpose(order: Sequence[int]) -> v1.Transpose:
    return v1.Transpose(permutation=order, layout=layout_of(order[1:]))


def with_scalar(
    op: v1.Operator, value: float, *, first: bool = False
) -> v1.Elementwise:
    operand = from_array(np.full(1, value, np.float32))
    return v1.Elementwise(op=op, constant=operand, constant_first=first)


def times(factor: float) -> v1.Elementwise:
    return with_scalar(v1.OPERATOR_MULTIPLY, factor)


def _reversal(elements: v1.OutputSpec) -> Message:
    """Reverses the order of the values. Doing it twice changes nothing."""
    if elements.data_type == v1.DATA_TYPE_FLOAT32:
        return times(-1)
    dtype = "int8" if elements.data_type == v1.DATA_TYPE_INT8 else "uint8"
    ends = np.iinfo(dtype).min + np.iinfo(dtype).max
    return builder.table(dtype, elements, lambda q: ends - q)


def extreme(
    image: Shape, axes: Sequence[int], elements: v1.OutputSpec, *, smallest: bool
) -> tuple[Chain, Shape]:
    """The largest or smallest element along ascending `axes`, by a max pool.

    Also gives the image that results: the other axes' elements, in their order.
    `elements` states the input's type and quantization.
    """
    chain: Chain = []
    first, count = axes[0], len(axes)
    if axes[-1] - first >= count:
        later = [a for a in range(first, len(image) + 1) if a not in axes]
        order = [*range(first), *axes, *later]
        chain.append(transpose(order))
        image = tuple(image[axis - 1] for axis in order[1:])
    last = first + count - 1
    outer, inner = math.prod(image[: first - 1]), math.prod(image[last:])
    height, width = math.prod(image[first - 1 : last - 1]), image[last - 1]
    chain.append(reshape((outer * height, width, inner)))
    pool = v1.MaxPool(kernel=[height, width], window=v1.Window(strides=[height, 1]))
    chain += [_reversal(elements), pool, _reversal(elements)] if smallest else [pool]
    return chain, (outer, 1, inner)


def first_element(rank: int) -> v1.Slice:
    """Of an image with `rank` axes, all of a fixed size."""
    return v1.Slice(starts=[0] * rank, sizes=[1] * rank)


def constant(values: Array, quantization: v1.Quantization | None) -> Chain:
    """Gives the image `values` for each image of a tensor of that type and rank.

    A model has no constant tensors, so it meets an element that is made neutral.
    """
    chain: Chain = [first_element(values.ndim)]
    output = builder.output_spec(values.dtype, quantization)
    if quantization:
        zero = quantization.zero_points[0]
        chain.append(builder.table(values.dtype, output, lambda q: q * 0 + zero))
        op = v1.OPERATOR_ADD
    else:
        # The sign of NaN is a number.
        chain += [v1.Sign(data_type=output.data_type), v1.Activate(min=1, max=1)]
        # A sum would turn -0 into 0.
        op = v1.OPERATOR_MULTIPLY
    operand = from_array(values, quantization=quantization)
    return [*chain, v1.Elementwise(op=op, constant=operand, output=output)]


def cuts(parts: Sequence[slice]) -> v1.Slice:
    """A part of each axis of an image, whose size may be open."""
    far = np.iinfo(np.int64).max
    layer = v1.Slice()
    for part in parts:
        step = part.step or 1
        first, last = (0, far) if step > 0 else (far, -far)
        layer.starts.append(first if part.start is None else part.start)
        layer.ends.append(last if part.stop is None else part.stop)
        layer.steps.append(step)
    return layer
