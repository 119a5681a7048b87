"""Reads the windows of convolutions and pools from their options."""

import tflite

from qconv import v1
from qconv.importer.sizes import Shape, output_sizes
from qconv.importer.tflite.graph import fixed_shape, integers
from qconv.importer.tflite.reader import Operator
from qconv.importer.transposed import TransposedConv


def slide(op: Operator, kernel: Shape) -> tuple[v1.Window, Shape]:
    """The window, and the output's batch, height and width."""
    strides = [op.option("StrideH"), op.option("StrideW")]
    dilations = [op.options.get(f"Dilation{axis}Factor", 1) for axis in "HW"]
    if min(*strides, *dilations, *kernel) < 1:
        raise ValueError(
            f"got the kernel {list(kernel)}, strides {strides} and dilations "
            f"{dilations}, expected positive values"
        )
    same = op.option("Padding") == tflite.Padding.SAME
    window = v1.Window(
        strides=strides,
        dilations=dilations if dilations != [1, 1] else None,
        auto_pad=v1.AUTO_PAD_SAME_UPPER if same else v1.AUTO_PAD_VALID,
    )
    batch, *sizes, _ = op.input(0).shape
    return window, (batch, *output_sizes(window, kernel, sizes))


def transposed(op: Operator) -> TransposedConv:
    """Of a TRANSPOSE_CONV."""
    same = op.option("Padding") == tflite.Padding.SAME
    sizes, kernel = fixed_shape(op.input(2))[1:3], op.input(1).shape[1:3]
    strides = [op.option("StrideH"), op.option("StrideW")]
    if min(strides) < 1:
        raise ValueError(f"got the strides {strides}, expected positive values")
    output, crops = integers(op.input(0))[1:3], []
    for taps, stride, extent in zip(kernel, strides, output, strict=True):
        # The padding of the convolution which it is the gradient of.
        last_window = (extent - (1 if same else taps)) // stride * stride
        crops.append(max(last_window + taps - extent, 0) // 2)
    return TransposedConv(sizes, output, crops, kernel, strides)
