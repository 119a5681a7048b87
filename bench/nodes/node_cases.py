"""Models of one node each, in shapes that no kernel was written for."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import qconv
from qconv import v1

_TYPES = {
    "int8": v1.DATA_TYPE_INT8,
    "uint8": v1.DATA_TYPE_UINT8,
    "float16": v1.DATA_TYPE_FLOAT16,
    "float32": v1.DATA_TYPE_FLOAT32,
    "bit": v1.DATA_TYPE_BIT,
}
# Few channels, a count that fills no vector, and one that fills several.
_CHANNELS = (3, 21, 96)
_RUNTIMES = {"ort": v1.ARITHMETIC_ONNXRUNTIME, "litert": v1.ARITHMETIC_LITERT}

Fields = dict[str, Any]


class Case(NamedTuple):
    name: str
    model: v1.Model


class _Node(NamedTuple):
    """`fields` are those of the member `kind` of v1.Node."""

    kind: str
    detail: str
    fields: Fields
    # Of the inputs after the first, without the batch.
    other_shapes: Sequence[Sequence[int]] = ()


def _quantized(scale: float, data_type: str = "") -> Fields:
    quantization = {"scales": [scale], "zero_points": [7]}
    return {"quantization": quantization, "data_type": _TYPES.get(data_type)}


def _weights(dtype: str, *shape: int) -> v1.Tensor:
    values = np.random.default_rng(0).integers(-100, 100, shape)
    layout = v1.LAYOUT_OHWI if len(shape) == 4 else v1.LAYOUT_UNSPECIFIED
    if dtype == "bit":
        return qconv.from_array(values > 0, layout)
    if dtype == "int8":
        scale = v1.Quantization(scales=[0.001])
        return qconv.from_array(values.astype(np.int8), layout, scale)
    return qconv.from_array((values / 100).astype(dtype), layout)


def _convolutions(dtype: str, c: int) -> Iterator[_Node]:
    kind = {"bit": "binary_conv"}.get(dtype, "conv")
    own = "int8" if dtype == "uint8" else dtype
    same = {"auto_pad": v1.AUTO_PAD_SAME_UPPER}
    for detail, size, window in [
        ("1x1", 1, same),
        ("3x3", 3, same),
        ("5x5 s2", 5, same | {"strides": [2, 2]}),
        ("3x3 d3", 3, same | {"dilations": [3, 3]}),
    ]:
        dense = {"weights": _weights(own, 40, size, size, c), "window": window}
        yield _Node(kind, detail, dense)
        if size > 1:
            each = {"weights": _weights(own, c, size, size, 1), "groups": c}
            yield _Node(kind, f"depthwise {detail}", dense | each)
    if dtype != "bit":
        yield _Node("fully_connected", "", {"weights": _weights(own, 40, c)})
    if dtype == "float32":
        dynamic = {
            "weights": _weights("int8", 40, 3, 3, c),
            "dynamic_quantization": v1.DYNAMIC_QUANTIZATION_ONNXRUNTIME,
        }
        yield _Node("conv", "3x3 dynamic", dynamic)


def _elementwise(dtype: str, h: int, w: int, c: int) -> Iterator[_Node]:
    shapes = {"": [h, w, c], " by channel": [1, 1, c], " by pixel": [h, w, 1]}
    is_float = dtype.startswith("float")
    yield _Node("sign", "", {})
    if is_float:
        yield _Node("quantize", "", {"output": _quantized(0.02, "uint8")})
        yield _Node("cast", "to int32", {"data_type": v1.DATA_TYPE_INT32})
        yield _Node("activate", "sigmoid", {"activation": v1.ACTIVATION_SIGMOID})
        yield _Node("activate", "erf", {"function": v1.FUNCTION_ERF})
    else:
        yield _Node("dequantize", "", {})
        yield _Node("requantize", "", {"output": _quantized(0.07, "int8")})
        yield _Node("table", "", {"entries": bytes(range(255, -1, -1))})
    for op in ["add", "multiply"] + ["divide", "prelu"] * is_float:
        fields = {"op": v1.Operator.Value(f"OPERATOR_{op.upper()}")}
        for how, shape in shapes.items():
            for runtime, more in _arithmetics(dtype, 0.11):
                yield _Node(
                    "elementwise", f"{op}{how}{runtime}", fields | more, [shape]
                )


def _arithmetics(dtype: str, scale: float = 0) -> list[tuple[str, Fields]]:
    if dtype.startswith("float"):
        return [("", {})]
    output = {"output": _quantized(scale)} if scale else {}
    return [(f", {k}", output | {"arithmetic": v}) for k, v in _RUNTIMES.items()]


def _reductions(dtype: str, h: int, w: int, c: int) -> Iterator[_Node]:
    for size, stride in (2, 2), (3, 1), (9, 1):
        window = {"strides": [stride] * 2, "auto_pad": v1.AUTO_PAD_SAME_UPPER}
        pool, detail = {"kernel": [size] * 2, "window": window}, f"{size}x{size}"
        yield _Node("max_pool", detail, pool)
        for runtime, more in _arithmetics(dtype):
            yield _Node("average_pool", detail + runtime, pool | more)
    for runtime, more in _arithmetics(dtype):
        for over, axes in ("image", [1, 2]), ("rows", [1]), ("channels", [3]):
            fields = {"axes": axes, "keep_axes": True}
            yield _Node("mean", f"of {over}{runtime}", fields | more)
        probabilities = {"quantization": {"scales": [1 / 256], "zero_points": [0]}}
        yield _Node("softmax", runtime[2:], more and more | {"output": probabilities})
    for over, axis in ("rows", 1), ("channels", 3):
        yield _Node("arg_max", f"of {over}", {"axis": axis})
    if dtype != "float16":
        yield _Node("layer_norm", "", {})
        yield _Node("mat_mul", "", {}, [[h, c, 40]])


def _movements(dtype: str, h: int, w: int, c: int) -> Iterator[_Node]:
    yield _Node("concatenate", "channels", {"axis": 3}, [[h, w, 5]])
    yield _Node("concatenate", "columns", {"axis": 2}, [[h, w, c]])
    yield _Node("pad", "image", {"before": [0, 2, 2, 0], "after": [0, 1, 1, 0]})
    yield _Node("pad", "channels", {"before": [0, 0, 0, 1], "after": [0, 0, 0, 2]})
    yield _Node("reshape", "", {"shape": [h * w, c]})
    for detail, order in ("to planes", [0, 3, 1, 2]), ("image", [0, 2, 1, 3]):
        fields = {"permutation": order, "layout": v1.LAYOUT_NHWC}
        yield _Node("transpose", detail, fields)
    whole = {"starts": [0, 0, 0], "ends": [h, w, c]}
    yield _Node("slice", "channels", whole | {"starts": [0, 0, 1]})
    yield _Node("slice", "every second pixel", whole | {"steps": [2, 2, 1]})
    yield _Node("slice", "every second channel", whole | {"steps": [1, 1, 2]})
    shuffle = {
        "splits": [{"sizes": sizes} for sizes in ([-1], [-1], [3, -1])],
        "joins": [{"factors": factors} for factors in ([0], [1], [3, 2])],
        "layout": v1.LAYOUT_NHWC,
    }
    yield _Node("rearrange", "shuffle", shuffle)
    for over, axis, size in ("columns", 2, w), ("channels", 3, c):
        places = np.random.default_rng(0).permutation(size).reshape(1, size, 1)
        indices = qconv.from_array(places.astype(np.int32))
        yield _Node("gather", over, {"axis": axis, "indices": indices})
    for detail, scale in ("up", 2), ("down", 0.7):
        scales: Fields = {"scales": [scale] * 2}
        yield _Node("resize", detail, scales)
        for runtime, more in _arithmetics(dtype):
            yield _Node("resize_bilinear", detail + runtime, scales | more)


def _model(node: _Node, dtype: str, first_shape: Sequence[int]) -> v1.Model:
    inputs = [
        v1.TensorInfo(
            name=f"x{index}",
            data_type=_TYPES[dtype],
            shape=[-1, *shape],
            layout=v1.LAYOUT_NHWC if len(shape) == 3 else v1.LAYOUT_UNSPECIFIED,
            quantization=_quantized(0.05)["quantization"] if "int" in dtype else None,
        )
        for index, shape in enumerate([first_shape, *node.other_shapes])
    ]
    names = [info.name for info in inputs]
    layer: Fields = {node.kind: node.fields}
    return v1.Model(
        inputs=inputs, nodes=[v1.Node(inputs=names, output="y", **layer)], outputs=["y"]
    )


def _detection(dtype: str, anchors: int) -> Case:
    fields = {
        "anchors": np.random.default_rng(0).uniform(0.05, 1, 4 * anchors),
        "divisors": [10, 10, 5, 5],
        "max_overlap": 0.5,
        "max_detections": 25,
    }
    node = _Node("detect_boxes", "", fields, [[anchors, 21]])
    return Case(f"detect_boxes, {dtype} x21", _model(node, dtype, [anchors, 4]))


def cases(pixels: int) -> Iterator[Case]:
    """Their names do not depend on `pixels`, which is about an input's count."""
    h = math.isqrt(pixels * 2 // 3) | 1
    w = pixels // h
    for dtype in "uint8", "float32", "float16", "bit":
        for c in _CHANNELS:
            nodes = list(_convolutions(dtype, c))
            if dtype != "bit":
                for family in _elementwise, _reductions, _movements:
                    nodes += family(dtype, h, w, c)
            for node in nodes:
                name = f"{node.kind} {node.detail}".strip()
                yield Case(f"{name}, {dtype} x{c}", _model(node, dtype, [h, w, c]))
        if dtype in ("uint8", "float32"):
            yield _detection(dtype, h * w)
