"""Constants that a model returns or computes with, against the runtimes."""

import numpy as np
import onnx
import pytest
import tflite_runtimes
from ai_edge_litert import schema_py_generated as schema
from devices import run_everywhere
from onnx_comparison import run
from onnx_files import random_inputs
from tflite_cases import IMAGE, generate, window
from tflite_files import ModelFile

from qconv.importer import tflite
from qconv.importer.errors import ModelError
from qconv.importer.onnx import convert

INT32 = schema.TensorType.INT32
CONSTANTS = {
    "anchors": (1, 5, 4),
    "rows": (5, 4),
    "blocks": (1, 2, 3, 2, 4),
    "corners": [-0.0, np.inf, -np.inf, 3e38],
    "step": 1 / 8,
    "codes": np.arange(-128, 128, dtype=np.int8).reshape(1, 4, 8, 8),
    "bytes": np.arange(256, dtype=np.uint8),
    "halves": np.float16([[0.1, -65504]]),
    "counts": np.int32([-(2**24), 7]),
    "huge": [2**24 + 1],
    "flags": [True],
    "first": [0],
    "ones": [1, 1],
    "sizes": [5, 4],
}


def assert_each_image_gets(client, model, images, run_alone):
    for image, actual in zip(
        images, run_everywhere(client, model, images), strict=True
    ):
        expected = run_alone(image)
        for name, values in actual.items():
            alone = expected[name]
            has_batch = alone.ndim > 1 and len(alone) == 1
            assert values.shape[1:] == (alone.shape[has_batch:] or (1,))
            assert (values.dtype, values.tobytes()) == (alone.dtype, alone.tobytes())


def assert_as_onnx_runtime(client, path):
    model = onnx.load(path)
    images = [random_inputs(model, seed) for seed in range(3)]
    for image in images:
        if image["x"].dtype.kind == "f":
            image["x"].flat[0] = np.nan
    imported = convert(path)
    assert imported.outputs == [info.name for info in model.graph.output]
    assert_each_image_gets(client, imported, images, lambda x: run(model, x)[0])


@pytest.mark.parametrize(
    "source",
    [
        *["float[1,3,4,5]", "float[N,3,H,W]", "float[N]", "float16[1,6]"],
        *["uint8[N,3,H,W]", "int8[1,2,3]"],
    ],
)
def test_onnx_outputs_of_each_type_and_rank(client, save_onnx, source):
    stored = ["anchors", "rows", "blocks", "corners", "step", "codes", "bytes"]
    outputs = ", ".join([*stored, "halves", "counts", "sizes", "reals"])
    text = f"({source} x) => ({outputs}) {{ reals = DequantizeLinear(codes, step) }}"
    assert_as_onnx_runtime(client, save_onnx(text, **CONSTANTS))


@pytest.mark.parametrize("batch", [1, "N"])
@pytest.mark.parametrize(
    "nodes",
    [
        "t = Concat<axis=0>(n, ones) y = Tile(anchors, t)",
        "t = Concat<axis=0>(n, sizes) y = Expand(rows, t)",
        "t = Concat<axis=0>(n, sizes) y = ConstantOfShape<value=float[1]{2}>(t)",
        # As tf2onnx writes the anchors of a detector.
        """t = Concat<axis=0>(n, first_one, ones) c = Tile(codes, t) f = Flatten(c)
           y = DequantizeLinear(f, step)""",
        # A class token.
        "t = Concat<axis=0>(n, sizes) e = Expand(rows, t) j = Concat<axis=1>(e, x)"
        " y = Slice(j, first, first_one, first_one)",
    ],
)
def test_onnx_constants_repeated_for_the_batch(client, save_onnx, batch, nodes):
    text = f"""(float[{batch},2,4] x) => (y) {{
        s = Shape(x) n = Gather(s, first) {nodes}
    }}"""
    assert_as_onnx_runtime(client, save_onnx(text, first_one=[1], **CONSTANTS))


@pytest.mark.parametrize(
    "nodes",
    [
        "y = ConstantOfShape(n)",
        "y = ConstantOfShape<value=int64[1]{-7}>(n)",
        "y = ConstantOfShape<value=uint8[1]{200}>(n)",
        "y = Expand(step, n)",
        "y = Tile(axis, n)",
        "c = Expand(step, n) u = Unsqueeze(c, axis) y = Mul(x, u)",
    ],
)
def test_onnx_constants_whose_only_axis_is_the_batch(client, save_onnx, nodes):
    text = f"(float[N,4] x) => (y) {{ s = Shape(x) n = Gather(s, first) {nodes} }}"
    path = save_onnx(text, axis=[1], **CONSTANTS)
    inputs = {"x": np.arange(12, dtype=np.float32).reshape(3, 4)}
    expected = run(onnx.load(path), inputs)[0]["y"]
    for device in ("cpu", "opencl"):
        actual = client.run(convert(path), inputs, device=device).output
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_an_onnx_model_without_inputs(save_onnx):
    path = save_onnx("() => (z) { z = Identity(rows) }", **CONSTANTS)
    with pytest.raises(ModelError, match=r"at 'z': .*no input can give it a batch"):
        convert(path)


def test_a_fixed_batch_shares_a_constant(client, save_onnx):
    text = "(float[2,4] x) => (y) { y = Concat<axis=0>(anchors, anchors) }"
    path, inputs = save_onnx(text, **CONSTANTS), {"x": np.ones((2, 4), np.float32)}
    expected = run(onnx.load(path), inputs)[0]["y"]
    actual = client.run(convert(path), inputs).output
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("batch", "node", "words"),
    [
        (5, "Identity(rows)", "differs between the images"),
        (1, "Identity(huge)", "an integer beyond"),
        (1, "Identity(flags)", "a constant of bool"),
        (1, "Slice(rows, first, first)", "an empty constant"),
        ("N", "Shape(x)", "got an open size"),
    ],
)
def test_onnx_outputs_that_no_node_can_give(save_onnx, batch, node, words):
    path = save_onnx(f"(float[{batch},4] x) => (y) {{ y = {node} }}", **CONSTANTS)
    with pytest.raises(ModelError, match=f"the output at 'y': .*{words}"):
        convert(path)


def test_what_follows_a_refused_node_is_not_blamed(save_onnx):
    text = """(float[1,4] x) => (y, z) {
        h = Hardmax(x) s = Shape(h) y = ConstantOfShape(s) z = Range(s, s, s)
    }"""
    with pytest.raises(ModelError, match="1 unsupported node:"):
        convert(save_onnx(text))


def folded_outputs(m):
    x = m.source()
    m.graph.tensors[x].shapeSignature = [-1, -1, -1, IMAGE[3]]
    m.add("RELU", [x], m.new(IMAGE))
    for shape in [[1, 3, 4], [3, 4], [2]]:
        anchors = m.constant(m.values(shape), *m.draw())
        counts = m.integers([1] * (len(shape) - 1) + [2])
        m.add("TILE", [anchors, counts], m.like(anchors, []))
    m.add("DEQUANTIZE", [anchors], m.tensor([], "float32"))
    m.add("SHAPE", [anchors], m.tensor([], "int32"), "Shape", outType=INT32)


def layers_on_constants(m):
    """A guided filter divides by the box filter of an image of ones."""
    x, image = m.source(), m.constant(m.values(IMAGE), *m.draw())
    inputs = [image, *m.weights(image, [1, 3, 3, IMAGE[3]], axis=3)]
    options = window() | {"depthMultiplier": 1}
    box = m.add("DEPTHWISE_CONV_2D", inputs, m.new(IMAGE), "DepthwiseConv2D", **options)
    m.add("ADD", [x, box], m.new(IMAGE), "Add")
    row = m.constant(m.values(IMAGE[3]), *m.draw())
    m.add("MUL", [row, image], m.new(IMAGE, 0.3), "Mul")
    best = m.tensor([], "int32")
    m.add("ARG_MAX", [x, m.integers(3)], best, "ArgMax", outputType=INT32)
    m.add("GATHER", [row, best], m.like(row, []), "Gather")


def repeated_quantizers(m):
    x, codes = m.input(m.tensor(IMAGE, "float32")), m.new(IMAGE)
    for _ in range(2):
        m.add("RELU", [m.add("QUANTIZE", [x], codes)], m.new(IMAGE))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(
    "build", [folded_outputs, layers_on_constants, repeated_quantizers]
)
def test_tflite(client, tmp_path, build, dtype):
    path = generate(build, dtype, tmp_path)
    file = path.read_bytes()
    images = [tflite_runtimes.random_inputs(file, seed) for seed in range(3)]
    assert_each_image_gets(
        client, tflite.convert(path), images, lambda x: tflite_runtimes.run(file, x)
    )


def joined_with(rows, shape, signature, folder):
    """The path of a model that puts the constant `rows` before its input's."""
    file = ModelFile()
    x = file.input(file.tensor(shape, "float32"))
    file.graph.tensors[x].shapeSignature = signature
    y = file.tensor([], "float32")
    file.add("CONCATENATION", [file.constant(rows), x], y, "Concatenation", axis=1)
    (path := folder / "model.tflite").write_bytes(file.to_bytes())
    return path


def test_a_fixed_tflite_batch_shares_a_joined_constant(client, tmp_path):
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    path = joined_with(x[[1, 1], :2], x.shape, None, tmp_path)
    expected = tflite_runtimes.run(path.read_bytes(), {"t0": x})["t1"]
    actual = client.run(tflite.convert(path), {"t0": x}).output
    np.testing.assert_array_equal(actual, expected, strict=True)
    with pytest.raises(ModelError, match="differs between the images"):
        tflite.convert(joined_with(x[:, :2], x.shape, None, tmp_path))


def test_a_tflite_constant_joins_an_open_height(client, tmp_path):
    x = np.arange(40, dtype=np.float32).reshape(1, 5, 2, 4)
    path = joined_with(-x[:, :2], [1, 1, 2, 4], [1, -1, 2, 4], tmp_path)
    expected = tflite_runtimes.run(path.read_bytes(), {"t0": x})["t1"]
    actual = client.run(tflite.convert(path), {"t0": x}).output
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_a_tflite_shape_is_no_constant_at_an_open_size(tmp_path):
    def build(m):
        x = m.source()
        m.graph.tensors[x].shapeSignature = [1, -1, -1, IMAGE[3]]
        m.add("SHAPE", [x], m.tensor([], "int32"), "Shape", outType=INT32)

    with pytest.raises(ModelError, match=r"the output at 't1': .*--shape"):
        tflite.convert(generate(build, "int8", tmp_path))
