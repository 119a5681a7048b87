"""TFLite operators that become several nodes or none, against LiteRT."""

import numpy as np
import pytest
import tflite_runtimes
from ai_edge_litert import schema_py_generated as schema
from tflite_cases import IMAGE, generate, window

from qconv.importer import tflite
from qconv.importer.errors import ModelError


def extremes(m):
    x = m.source()
    for kind, axes in [("REDUCE_MAX", [1, 3]), ("REDUCE_MIN", [2])]:
        m.add(kind, [x, m.integers(axes)], m.like(x, []), "Reducer")
    other = m.input(m.like(x, IMAGE))
    for kind in ["MAXIMUM", "MINIMUM"]:
        m.add(kind, [x, other], m.like(x, []))
        m.add(kind, [constant_like(m, x, []), x], m.like(x, []))


def constant_like(m, x, shape):
    index = m.constant(np.asarray(m.values(shape)))
    m.graph.tensors[index].quantization = m.graph.tensors[x].quantization
    return index


def moved_constants(m):
    x = m.source()
    inputs = [constant_like(m, x, [1, 2, 3, 4]), m.integers([0, 2, 1, 3])]
    c = m.add("TRANSPOSE", inputs, m.like(x, [1, 3, 2, 4]))
    c = m.add("TILE", [c, m.integers([1, 3, 2, 3])], m.like(x, [1, 9, 4, 12]))
    c = m.add("CONCATENATION", [c, c], m.like(x, IMAGE), "Concatenation", axis=2)
    m.add("ADD", [x, c], m.new(IMAGE), "Add")


def joined_constants(m):
    x = m.source([1, 5, 12])
    inputs = [constant_like(m, x, [1, 2, 12]), x]
    m.add("CONCATENATION", inputs, m.like(x, []), "Concatenation", axis=1)


def mirrors(m):
    image, rows, free = m.source(), m.source([1, 3]), m.source()
    m.graph.tensors[free].shapeSignature = [-1, -1, -1, 12]
    for mode in range(2):
        for x, pads in [
            (image, [[0, 0], [8 + mode, 1], [0, 7 + mode], [2, 3]]),
            (free, [[0, 0], [8 + mode, 1], [2, 7 + mode], [0, 0]]),
            (rows, [[0, 0], [1, 2]]),
        ]:
            inputs = [x, m.integers(pads)]
            m.add("MIRROR_PAD", inputs, m.like(x, []), "MirrorPad", mode=mode)


def normalizations(m):
    for x in [m.source(), m.source([1, 10])]:
        for factor in [0, 1e-8, 1, 30]:
            inputs = [x, m.constant(np.full(1, factor, np.float32))]
            scaled = m.add("MUL", inputs, m.new([]), "Mul")
            m.add("L2_NORMALIZATION", [scaled], m.new([]), "L2Norm")
            m.add("LOG_SOFTMAX", [scaled], m.new([]))


def sums(m):
    m.add("SUM", [m.source(), m.integers([1, 3])], m.new([]), "Reducer")


def casts(m):
    m.add("CAST", [m.source()], m.tensor(IMAGE, "float32"))


def weights_only(m):
    codes = m.random.integers(-127, 128, (3, 2, 2, 12), np.int8)
    stored = m.constant(codes, [0.01, 0.02, 0.005])
    weights = m.add("DEQUANTIZE", [stored], m.new(codes.shape))
    inputs = [m.source(), weights, m.constant(m.values(3))]
    m.add("CONV_2D", inputs, m.new([]), "Conv2D", **window())


def weights_of_four_bits(m):
    x = m.source()
    for kind, table, shape, axis, options in [
        ("CONV_2D", "Conv2D", [3, 3, 3, 12], 0, window()),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", [1, 3, 3, 12], 3, window()),
        ("FULLY_CONNECTED", "FullyConnected", [40, 12], 0, {"keepNumDims": True}),
    ]:
        weights, bias = m.weights(x, shape, axis)
        m.graph.tensors[weights].type = schema.TensorType.INT4
        buffer = m.model.buffers[m.graph.tensors[weights].buffer]
        buffer.data = buffer.data[: len(buffer.data) // 2]
        m.add(kind, [x, weights, bias], m.new([], 0.01), table, **options)


@pytest.mark.parametrize(
    ("build", "dtype"),
    [
        *[
            (build, dtype)
            for build in [extremes, moved_constants, joined_constants, mirrors]
            for dtype in ["int8", "uint8", "float32"]
        ],
        (normalizations, "float32"),
        (sums, "float32"),
        (casts, "uint8"),
        (weights_only, "float32"),
        (weights_of_four_bits, "int8"),
    ],
)
def test_equals_the_runtime(client, tmp_path, build, dtype):
    path = generate(build, dtype, tmp_path)
    inputs = tflite_runtimes.random_inputs(path.read_bytes(), 0)
    expected = tflite_runtimes.run(path.read_bytes(), inputs)
    twice = {name: np.concatenate([x, x]) for name, x in inputs.items()}
    tolerance = 1e-4 if build in (normalizations, sums, weights_only) else 0
    for name, values in client.run(tflite.convert(path), twice).outputs.items():
        np.testing.assert_allclose(
            values[1:], expected[name], 0, tolerance, strict=True
        )


@pytest.mark.parametrize("kind", ["L2_NORMALIZATION", "LOG_SOFTMAX"])
def test_an_8_bit_normalization_is_refused(tmp_path, kind):
    path = generate(lambda m: m.add(kind, [m.source()], m.new([])), "int8", tmp_path)
    with pytest.raises(ModelError, match=f"{kind} at .*8-bit form"):
        tflite.convert(path)


def test_a_long_row_of_dynamic_weights_keeps_its_sum(client, tmp_path):
    def build(m):
        weights = m.constant(np.full((2, 4096), -100, np.int8), 1e-3)
        inputs, y = [m.source([1, 4096]), weights, -1], m.new([1, 2])
        options = {"asymmetricQuantizeInputs": True}
        m.add("FULLY_CONNECTED", inputs, y, "FullyConnected", **options)

    path = generate(build, "float32", tmp_path)
    inputs = {"t1": np.linspace(0, 1, 4096, dtype=np.float32)[np.newaxis]}
    (expected,) = tflite_runtimes.run(path.read_bytes(), inputs, "xnnpack").values()
    actual = client.run(tflite.convert(path), inputs).output
    np.testing.assert_allclose(actual, expected, 1e-3)
