"""Reads the windows of convolutions and pools from their attributes."""

from collections.abc import Sequence

from qconv import v1
from qconv.importer.errors import UnsupportedError
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import NCHW, Tensor
from qconv.importer.sizes import Shape, output_sizes

ATTRIBUTES = "auto_pad channels_last dilations kernel_shape pads strides"
_AUTO_PADS = {
    "NOTSET": v1.AUTO_PAD_UNSPECIFIED,
    "SAME_UPPER": v1.AUTO_PAD_SAME_UPPER,
    "SAME_LOWER": v1.AUTO_PAD_SAME_LOWER,
    "VALID": v1.AUTO_PAD_UNSPECIFIED,
}


def integers(node: Node, attribute: str, count: int, lowest: int) -> list[int]:
    values: list[int] = node.attributes.get(attribute, [lowest] * count)
    if len(values) != count or min(values) < lowest:
        raise UnsupportedError(
            f"{attribute}: got {values}, expected {count} values of at least {lowest}"
        )
    return values


def window_of(node: Node) -> v1.Window:
    auto_pad = node.choice("auto_pad", *_AUTO_PADS)
    pads = integers(node, "pads", 4, 0)
    if auto_pad != "NOTSET" and any(pads):
        raise UnsupportedError(f"pads: got {pads}, expected none with {auto_pad}")
    return v1.Window(
        strides=integers(node, "strides", 2, 1),
        dilations=integers(node, "dilations", 2, 1),
        pads=pads,
        auto_pad=_AUTO_PADS[auto_pad],
    )


def spatial_axes(x: Tensor) -> tuple[int, int]:
    return (2, 3) if x.layout == NCHW else (1, 2)


def output_shape(
    x: Tensor,
    window: v1.Window,
    kernel: Sequence[int],
    *,
    channels: int | None = None,
    ceil_mode: bool = False,
) -> Shape:
    shape = list(x.shape)
    shape[x.channel_axis] = channels or shape[x.channel_axis]
    top, left = spatial_axes(x)
    sizes = shape[top], shape[left]
    shape[top], shape[left] = output_sizes(window, kernel, sizes, ceil_mode=ceil_mode)
    return tuple(shape)
