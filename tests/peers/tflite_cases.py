"""Builds TFLite models of an operator or a few."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from tflite_files import ModelFile

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)
IMAGE = [1, 9, 8, 12]


class Case(ModelFile):
    """Draws quantizations. Every output states its shape, for TFLite Micro."""

    def __init__(self, dtype: str, seed: int) -> None:
        super().__init__()
        self.dtype = dtype
        self.random = np.random.default_rng(seed)
        self.middle = 128 if dtype == "uint8" else 0

    def draw(self, scale: float = 0.05) -> tuple[float, int]:
        zero_point = self.middle + int(self.random.integers(-40, 40))
        return scale * self.random.uniform(0.6, 1.6), zero_point

    def new(self, shape: Sequence[int], scale: float = 0.05) -> int:
        return self.tensor(shape, self.dtype, *self.draw(scale))

    def source(self, shape: Sequence[int] = IMAGE, scale: float = 0.05) -> int:
        return self.input(self.new(shape, scale))

    def like(self, tensor: int, shape: Sequence[int]) -> int:
        index = self.tensor(shape, self.dtype)
        self.graph.tensors[index].quantization = self.graph.tensors[tensor].quantization
        return index

    def values(self, shape: int | Sequence[int]) -> npt.NDArray[Any]:
        if self.dtype == "float32":
            return self.random.normal(0, 1, shape).astype(np.float32)
        return (self.random.integers(-127, 128, shape) + self.middle).astype(self.dtype)

    def weights(
        self, x: int, shape: Sequence[int], axis: int = 0, per_channel: bool = True
    ) -> list[int]:
        """And their bias."""
        per_channel = per_channel and self.dtype == "int8"
        scales = self.random.uniform(1e-3, 3e-3, shape[axis] if per_channel else 1)
        zero_point = 120 if self.dtype == "uint8" else 0
        weights = self.constant(
            self.values(shape), scales, zero_point, axis if per_channel else 0
        )
        if self.dtype == "float32":
            return [weights, self.constant(self.values(shape[axis]))]
        bias = self.random.integers(-5000, 5000, shape[axis], np.int32)
        scale = self.graph.tensors[x].quantization.scale[0]
        return [weights, self.constant(bias, scales * scale)]


Builder = Callable[[Case], None]


def window(
    padding: int = SAME, strides: tuple[int, int] = (1, 1), fused: int = NONE
) -> dict[str, Any]:
    return {
        "padding": padding,
        "strideH": strides[0],
        "strideW": strides[1],
        "fusedActivationFunction": fused,
    }


def convolutions(m: Case) -> None:
    x = m.source()
    for kernel, shape, options in [
        ([5, 3, 2, 12], [1, 5, 3, 5], window(SAME, (2, 3), RELU6)),
        ([4, 3, 3, 12], [1, 5, 6, 4], window(VALID) | {"dilationHFactor": 2}),
        (
            [6, 1, 1, 4],
            [1, 9, 8, 6],
            window(fused=RELU if m.dtype == "float32" else RELU_N1_TO_1),
        ),
    ]:
        inputs = [x, *m.weights(x, kernel)]
        m.add("CONV_2D", inputs, m.new(shape, 0.07), "Conv2D", **options)


def depthwise_convolutions(m: Case) -> None:
    x = m.source()
    for multiplier, shape, options in [
        (1, [1, 5, 4, 12], window(SAME, (2, 2), RELU)),
        (2, [1, 9, 8, 24], window(SAME) | {"dilationWFactor": 2}),
    ]:
        inputs = [x, *m.weights(x, [1, 3, 3, 12 * multiplier], axis=3)]
        options["depthMultiplier"] = multiplier
        m.add("DEPTHWISE_CONV_2D", inputs, m.new(shape), "DepthwiseConv2D", **options)


def transposed_convolutions(m: Case) -> None:
    x = m.source([1, 5, 4, 6])
    for kernel, sizes, options in [
        ((2, 2), (10, 8), window(VALID, (2, 2))),
        ((4, 3), (10, 7), window(SAME, (2, 2), RELU)),
        ((5, 1), (17, 7), window(VALID, (3, 2))),
        ((3, 7), (5, 8), window(SAME, (1, 2))),
    ]:
        shape = [1, *sizes, 3]
        weights, bias = m.weights(x, [3, *kernel, 6])
        inputs = [m.integers(shape), weights, x, bias]
        m.add("TRANSPOSE_CONV", inputs, m.new(shape), "TransposeConv", **options)


def fully_connected(m: Case) -> None:
    x = m.source([1, 3, 4, 12])
    layers: list[tuple[int, list[int], bool, dict[str, Any]]] = [
        (144, [1, 10], False, {"fusedActivationFunction": RELU}),
        (144, [1, 10], True, {}),
        (12, [1, 3, 4, 10], False, {"keepNumDims": True}),
        (24, [6, 10], False, {}),
    ]
    for depth, shape, per_channel, options in layers:
        inputs = [x, *m.weights(x, [10, depth], per_channel=per_channel)]
        m.add("FULLY_CONNECTED", inputs, m.new(shape, 0.1), "FullyConnected", **options)
    weights, _ = m.weights(x, [7, 144], per_channel=False)
    m.add("FULLY_CONNECTED", [x, weights, -1], m.new([1, 7], 0.1), "FullyConnected")


def rounding_boundaries(m: Case) -> None:
    """Sums that cross where the output steps: the multiplier's last bits count."""
    x, row = m.source([1, 32, 32, 1]), m.source([1, 1024, 1])
    steps = np.arange(-80, 80, 5) + 0.5
    ones = np.full([len(steps), 1], m.middle + 1, m.dtype)
    for source, kind, table, weights, options in 4 * [
        (x, "CONV_2D", "Conv2D", ones[:, None, None], window()),
        (row, "FULLY_CONNECTED", "FullyConnected", ones, {"keepNumDims": True}),
    ]:
        y = m.new([*m.graph.tensors[source].shape[:-1], len(steps)])
        sx, sy = (m.graph.tensors[i].quantization.scale[0] for i in (source, y))
        sw = np.float32(m.random.uniform(2e-7, 4e-7))
        bias = (steps * sy / sx / sw).astype(np.int32)
        inputs = [source, m.constant(weights, sw, m.middle), m.constant(bias, sx * sw)]
        m.add(kind, inputs, y, table, **options)


def binary(kind: str) -> Builder:
    def build(m: Case) -> None:
        x, table = m.source(), kind.title()
        for fused, operands in [
            (NONE, [x, m.source()]),
            (RELU6, [x, m.source([1, 1, 1, 12])]),
            (RELU, [m.source([1, 9, 1, 1]), x]),
            (NONE, [x, m.source([1, 12])]),
            (NONE, [x, m.constant(m.values([12]), *m.draw())]),
            (NONE, [m.constant(m.values([1]), *m.draw()), x]),
            (NONE, [x, x]),
        ]:
            y = m.new(IMAGE, 0.1)
            m.add(kind, operands, y, table, fusedActivationFunction=fused)

    return build


def prelu(m: Case) -> None:
    slopes = m.constant(m.values([1, 1, 12]), *m.draw(0.005))
    m.add("PRELU", [m.source(), slopes], m.new(IMAGE))


def pools(m: Case) -> None:
    x = m.source()
    for kind in ["MAX_POOL_2D", "AVERAGE_POOL_2D"]:
        for (height, width), shape, options in [
            ((3, 3), [1, 5, 4, 12], window(SAME, (2, 2))),
            ((2, 3), [1, 8, 2, 12], window(VALID, (1, 3), RELU6)),
            ((9, 8), [1, 1, 1, 12], window(VALID)),
        ]:
            options |= {"filterHeight": height, "filterWidth": width}
            m.add(kind, [x], m.like(x, shape), "Pool2D", **options)


def means(m: Case) -> None:
    x = m.source()
    for axes, keep, shape in [
        ([1, 2], True, [1, 1, 1, 12]),
        ([2, 1], False, [1, 12]),
        ([-1], True, [1, 9, 8, 1]),
        ([1], False, [1, 8, 12]),
    ]:
        for y in [m.like(x, shape), m.new(shape, 0.02)]:
            m.add("MEAN", [x, m.integers(axes)], y, "Reducer", keepDims=keep)


def reduce_max(m: Case) -> None:
    x = m.source()
    for axes in [[1, 2], [1], [2, 3]]:
        y = m.like(x, np.delete(IMAGE, axes).tolist())
        m.add("REDUCE_MAX", [x, m.integers(axes)], y, "Reducer")


def softmax(m: Case) -> None:
    for shape, beta in [([1, 37], 1.0), (IMAGE, 0.5), ([1, 5, 7], 2.0)]:
        y = m.tensor(shape, m.dtype, 1 / 256, m.middle - 128)
        m.add("SOFTMAX", [m.source(shape)], y, "Softmax", beta=beta)


def softmax_at_other_scales(m: Case) -> None:
    for scale, zero_point in [(0.01, 0), (1 / 255, 0), (1 / 256, 7)]:
        y = m.tensor([1, 9], m.dtype, scale, zero_point)
        m.add("SOFTMAX", [m.source([1, 9])], y, "Softmax", beta=1.0)


def unary(kind: str, output: tuple[float, int] | None = None) -> Builder:
    """Many quantizations, each with an input large enough to hold every value."""

    def build(m: Case) -> None:
        shape = [1, 16, 16, 16]
        for scale in [0.004, 0.02, 0.05, 0.12, 0.3] * 2:
            x, y = m.source(shape, scale), m.new(shape, scale / 2)
            if output:
                y = m.tensor(shape, m.dtype, output[0], output[1] + m.middle)
            if kind == "LEAKY_RELU":
                m.add(kind, [x], y, "LeakyRelu", alpha=m.random.uniform(0.01, 0.4))
            else:
                m.add(kind, [x], y)

    return build


def leaky_relu_ties(m: Case) -> None:
    shape = [1, 16, 16, 16]
    x = m.input(m.tensor(shape, m.dtype, 0.125, m.middle + 3))
    for alpha in [-1, -0.75, -0.5, -0.25, 0, 0.5, *m.random.uniform(-2, 0, 4)]:
        for scale in [0.0625, 0.125, 0.25, 0.3]:
            y = m.tensor(shape, m.dtype, scale, m.middle - 5)
            m.add("LEAKY_RELU", [x], y, "LeakyRelu", alpha=alpha)


def extremes(m: Case) -> None:
    x = m.source()
    for kind in ["MAXIMUM", "MINIMUM"]:
        bound = m.constant(m.values([1]))
        m.graph.tensors[bound].quantization = m.graph.tensors[x].quantization
        m.add(kind, [x, bound], m.like(x, IMAGE))


def requantize(m: Case) -> None:
    x = m.source()
    (scale,), (zero,) = (q := m.graph.tensors[x].quantization).scale, q.zeroPoint
    for dtype, middle in [("int8", 0), ("uint8", 128)]:
        if "int8" in (dtype, m.dtype):
            m.add("QUANTIZE", [x], m.tensor(IMAGE, dtype, 0.037, middle + 9))
            m.add(
                "QUANTIZE", [x], m.tensor(IMAGE, dtype, scale, zero - m.middle + middle)
            )


def float_ends(m: Case) -> None:
    x = m.input(m.tensor(IMAGE, "float32"))
    quantized = m.add("QUANTIZE", [x], m.new(IMAGE))
    m.add("DEQUANTIZE", [quantized], m.tensor(IMAGE, "float32"))


def quantize_ties(m: Case) -> None:
    x = m.input(m.tensor(IMAGE, m.dtype, 0.125, m.middle))
    real = m.add("DEQUANTIZE", [x], m.tensor(IMAGE, "float32"))
    # A node between them, or XNNPACK would make the pair one.
    real = m.add("ADD", [real, real], m.tensor(IMAGE, "float32"), "Add")
    m.add("QUANTIZE", [real], m.tensor(IMAGE, m.dtype, 0.5, m.middle + 2))


def concatenations(m: Case) -> None:
    x = m.source()
    for axis, size in [(3, 5), (1, 2), (-2, 1), (0, 1)]:
        part, whole = list(IMAGE), list(IMAGE)
        part[axis], whole[axis] = size, IMAGE[axis] + size
        # Only uint8 inputs may differ in quantization.
        other = m.input(m.new(part) if m.dtype == "uint8" else m.like(x, part))
        m.add("CONCATENATION", [x, other], m.like(x, whole), "Concatenation", axis=axis)


def long_concatenations(m: Case) -> None:
    x = m.source([1, 2, 3, 1])
    other = m.input(
        m.new([1, 2, 3, 1]) if m.dtype == "uint8" else m.like(x, [1, 2, 3, 1])
    )
    for count in [81, 200]:
        inputs = m.random.choice([x, other], count).tolist()
        y = m.like(x, [1, 2, 3, count])
        m.add("CONCATENATION", inputs, y, "Concatenation", axis=3)
    m.add("TILE", [x, m.integers([1, 1, 100, 1])], m.like(x, [1, 2, 300, 1]))


def pack_and_unpack(m: Case) -> None:
    x = m.source([1, 3, 4, 5])
    m.add("PACK", [x, x], m.like(x, [1, 3, 4, 2, 5]), "Pack", valuesCount=2, axis=3)
    parts = [m.like(x, [1, 4, 5]) for _ in range(3)]
    m.add("UNPACK", [x], parts, "Unpack", num=3, axis=1)


def pads(m: Case) -> None:
    x = m.source()
    amounts = m.integers([[0, 0], [1, 2], [0, 1], [3, 0]])
    m.add("PAD", [x, amounts], m.like(x, [1, 12, 9, 15]))
    filler = m.constant(m.values([1]))
    m.graph.tensors[filler].quantization = m.graph.tensors[x].quantization
    m.add("PADV2", [x, amounts, filler], m.like(x, [1, 12, 9, 15]))
    padded = m.like(x, [1, 10, 9, 12])
    m.add("PAD", [x, m.integers([[0, 0], [0, 1], [0, 1], [0, 0]])], padded)
    if m.dtype != "float32":
        inputs = [padded, *m.weights(x, [4, 3, 3, 12])]
        y = m.new([1, 4, 4, 4], 0.1)
        m.add("CONV_2D", inputs, y, "Conv2D", **window(VALID, (2, 2)))


def reshapes(m: Case) -> None:
    x = m.source([1, 1, 6, 4])
    m.add("RESHAPE", [x, m.integers([-1, 24])], m.like(x, [1, 24]))
    m.add("RESHAPE", [x], m.like(x, [1, 2, 3, 4]), "Reshape", newShape=[1, 2, 3, 4])
    rows = m.add("RESHAPE", [x, m.integers([8, 3])], m.like(x, [8, 3]))
    m.add("TRANSPOSE", [rows, m.integers([1, 0])], m.like(x, [3, 8]))
    m.add("SQUEEZE", [x], m.like(x, [1, 6, 4]), "Squeeze", squeezeDims=[1])
    m.add("SQUEEZE", [x], m.like(x, [6, 4]), "Squeeze")
    m.add("EXPAND_DIMS", [x, m.integers([-1])], m.like(x, [1, 1, 6, 4, 1]))


def computed_reshape(m: Case) -> None:
    """What Keras writes for a Reshape layer."""
    x = m.source()
    shape = m.add("SHAPE", [x], m.tensor([4], "int32"), "Shape", outType=2)
    bounds = [m.integers([value]) for value in (0, 1, 1)]
    batch = m.tensor([], "int32")
    m.add("STRIDED_SLICE", [shape, *bounds], batch, "StridedSlice", shrinkAxisMask=1)
    sizes = [batch, m.integers(72), m.integers(12)]
    packed = m.add("PACK", sizes, m.tensor([3], "int32"), "Pack", valuesCount=3)
    m.add("RESHAPE", [x, packed], m.like(x, [1, 72, 12]))


def tiles(m: Case) -> None:
    x = m.source([1, 3, 1, 4, 5])
    m.add("TILE", [x, m.integers([1, 1, 2, 1, 3])], m.like(x, [1, 3, 2, 4, 15]))


def transposes(m: Case) -> None:
    x = m.source()
    for order in [[0, 3, 1, 2], [0, 2, 1, 3], [2, 0, 3, 1]]:
        m.add(
            "TRANSPOSE",
            [x, m.integers(order)],
            m.like(x, np.take(IMAGE, order).tolist()),
        )


def slices(m: Case) -> None:
    x = m.source()
    bounds = [m.integers([0, 2, 1, 3]), m.integers([-1, 4, -1, 5])]
    m.add("SLICE", [x, *bounds], m.like(x, [1, 4, 7, 5]))
    for begin, end, steps, shape, masks in [
        ([0, 1, 0, -5], [1, 8, 0, 99], [1, 2, 1, 1], [1, 4, 8, 5], {"endMask": 4}),
        ([0, 7, 0, 0], [1, 1, 8, 12], [1, -3, 1, 5], [1, 2, 8, 3], {}),
        ([0, -1, 3, 0], [1, 0, 5, 4], [1] * 4, [1, 2, 4], {"shrinkAxisMask": 2}),
    ]:
        inputs = [x, *map(m.integers, [begin, end, steps])]
        m.add("STRIDED_SLICE", inputs, m.like(x, shape), "StridedSlice", **masks)


def slice_with_new_axes(m: Case) -> None:
    x = m.source()
    inputs = [x, *map(m.integers, [[0, 0, 2], [0, 0, 9], [1, 1, 2]])]
    masks = {"ellipsisMask": 1, "newAxisMask": 2}
    m.add("STRIDED_SLICE", inputs, m.like(x, [1, 9, 8, 1, 4]), "StridedSlice", **masks)


def slices_by_offset(m: Case) -> None:
    x = m.source()
    for begin, end, steps, shape, masks in [
        ([0, 2, -3, 4], [1, 3, 3, 6], [1, 1, 1, 2], [1, 3, 3, 3], {}),
        ([0, 2, 5, 4], [1, 3, -3, 6], [1, 1, -1, 2], [1, 3, 3, 3], {"beginMask": 14}),
        ([0, 6, 2, 0], [1, 3, -3, 5], [1, 1, -1, 1], [1, 3, 3, 5], {"endMask": 6}),
    ]:
        inputs, y = [x, *map(m.integers, [begin, end, steps])], m.like(x, shape)
        m.add("STRIDED_SLICE", inputs, y, "StridedSlice", offset=True, **masks)


def splits(m: Case) -> None:
    x = m.source()
    thirds = [m.like(x, [1, 9, 8, 4]) for _ in range(3)]
    m.add("SPLIT", [m.integers(3), x], thirds, "Split", numSplits=3)
    parts = [m.like(x, [1, 2, 8, 12]), m.like(x, [1, 7, 8, 12])]
    inputs = [x, m.integers([2, -1]), m.integers(1)]
    m.add("SPLIT_V", inputs, parts, "SplitV", numSplits=2)


def resizes(m: Case) -> None:
    x = m.source()
    for sizes in [[18, 16], [14, 5], [6, 29]]:
        for options in [{}, {"alignCorners": True}, {"halfPixelCenters": True}]:
            inputs, y = [x, m.integers(sizes)], m.like(x, [1, *sizes, 12])
            table = "ResizeNearestNeighbor"
            m.add("RESIZE_NEAREST_NEIGHBOR", inputs, y, table, **options)
    point = m.source([1, 1, 1, 12])
    inputs, y = [point, m.integers([5, 7])], m.like(point, [1, 5, 7, 12])
    m.add("RESIZE_BILINEAR", inputs, y, "ResizeBilinear", alignCorners=True)


def blocks(m: Case) -> None:
    x = m.source([1, 6, 4, 12])
    m.add("SPACE_TO_DEPTH", [x], m.like(x, [1, 3, 2, 48]), "SpaceToDepth", blockSize=2)
    m.add("DEPTH_TO_SPACE", [x], m.like(x, [1, 12, 8, 3]), "DepthToSpace", blockSize=2)


def squeeze_and_excite(m: Case) -> None:
    """A block of MobileNetV3."""
    x = m.add("HARD_SWISH", [m.source()], m.new(IMAGE))
    mean = m.new([1, 1, 1, 12], 0.02)
    m.add("MEAN", [x, m.integers([1, 2])], mean, "Reducer", keepDims=True)
    gate = m.new([1, 1, 1, 12], 0.01)
    m.add(
        "CONV_2D", [mean, *m.weights(mean, [12, 1, 1, 12])], gate, "Conv2D", **window()
    )
    three = m.constant(np.array(m.middle + 127, m.dtype), 3 / 255, m.middle - 128)
    raised = m.new([1, 1, 1, 12])
    m.add("ADD", [gate, three], raised, "Add", fusedActivationFunction=RELU6)
    m.add("MUL", [x, raised], m.new(IMAGE, 0.15), "Mul")


BUILDERS = {
    **{kind: binary(kind) for kind in ["ADD", "SUB", "MUL"]},
    **{
        kind: unary(kind)
        for kind in ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LEAKY_RELU"]
    },
    **{kind: unary(kind) for kind in ["HARD_SWISH", "ELU"]},
    "LOGISTIC": unary("LOGISTIC", (1 / 256, -128)),
    "TANH": unary("TANH", (1 / 128, 0)),
    **{
        build.__name__: build
        for build in [
            *(convolutions, depthwise_convolutions, fully_connected),
            *(transposed_convolutions, prelu, tiles),
            *(rounding_boundaries, pools, means, reduce_max, softmax, extremes),
            *(requantize, float_ends, quantize_ties, concatenations, pack_and_unpack),
            *(pads, reshapes, computed_reshape, transposes, slices),
            *(leaky_relu_ties, long_concatenations, slices_by_offset),
            softmax_at_other_scales,
            *(slice_with_new_axes, splits, resizes, blocks, squeeze_and_excite),
        ]
    },
}


def generate(build: Builder, dtype: str, folder: Path) -> Path:
    case = Case(dtype, seed=7)
    build(case)
    path = folder / "model.tflite"
    path.write_bytes(case.to_bytes())
    return path
