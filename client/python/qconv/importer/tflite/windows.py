"""Reads the windows of convolutions and pools from their options."""

import tflite

from qconv import v1
from qconv.importer.sizes import Shape, output_sizes
from qconv.importer.tflite.graph import fixed_shape
from qconv.importer.tflite.reader import Operator

# A transposed convolution has weights for each position within its strides.
_MAX_STRIDE = 64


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


def transposed(
    op: Operator, strides: list[int], output: Shape
) -> tuple[v1.Window, Shape, Shape]:
    """For TRANSPOSE_CONV, whose output is cut from blocks the size of the strides.

    The window that gives those blocks, their count, and where the cut starts.
    """
    same = op.option("Padding") == tflite.Padding.SAME
    sizes, kernel = fixed_shape(op.input(2))[1:3], op.input(1).shape[1:3]
    before, after, blocks, starts = [], [], [], []
    for size, taps, stride, extent in zip(sizes, kernel, strides, output, strict=True):
        if not 0 < stride <= _MAX_STRIDE or extent < 1:
            raise ValueError(
                f"got the strides {strides} and an output of {list(output)}, expected "
                f"positive values and strides of at most {_MAX_STRIDE}"
            )
        # That of the convolution which it is the gradient of.
        last_window = (extent - (1 if same else taps)) // stride * stride
        padding = max(last_window + taps - extent, 0) // 2
        first, last = padding // stride, max((padding + extent - 1) // stride, size - 1)
        before.append((taps - 1) // stride - first)
        after.append(last + 1 - size)
        blocks.append(last + 1 - first)
        starts.append(padding % stride)
    return v1.Window(pads=before + after), tuple(blocks), tuple(starts)
