"""Integer inputs, and the tables that they index, against each format's runtime."""

import numpy as np
import onnx
import pytest
import tflite_runtimes
from devices import run_everywhere
from onnx_comparison import run
from tflite_files import ModelFile

from qconv.importer import onnx as onnx_importer
from qconv.importer import tflite
from qconv.importer.errors import ModelError

ROWS = 300
CODES = np.random.default_rng(0).integers(0, 256, (ROWS, 6), np.uint8)
CONSTANTS = {
    "floats": (ROWS, 6),
    "cubes": (ROWS, 2, 3),
    "renumbered": np.arange(ROWS)[::-1].copy(),
    "codes": CODES,
    "s": 0.03,
    "z": np.uint8(120),
    "scales": np.linspace(0.01, 0.05, ROWS),
    "zeros": CODES[:, 0].copy(),
}


def draw(shape, dtype, lowest=0):
    random = np.random.default_rng(1)
    return [random.integers(lowest, ROWS, shape, dtype) for _ in range(3)]


def compare_onnx(client, path, images):
    """Gives the model."""
    model = onnx_importer.convert(path)
    results = run_everywhere(client, model, images)
    for image, outputs in zip(images, results, strict=True):
        for name, values in run(onnx.load(path), image)[0].items():
            np.testing.assert_array_equal(outputs[name], values, strict=True)
    return model


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Gather(floats, x)",
        "y = Gather<axis=-3>(cubes, x)",
        "i = Gather(renumbered, x)  y = Gather(floats, i)",
        # As quantize_dynamic and quantize_static write it.
        "q = Gather(codes, x)  y = DequantizeLinear(q, s, z)",
        "t = DequantizeLinear(codes, s, z)  y = Gather(t, x)",
        "t = DequantizeLinear<axis=0>(codes, scales, zeros)  y = Gather(t, x)",
    ],
)
@pytest.mark.parametrize(
    ("dtype", "axes"), [("int64", "N,5"), ("int32", "1,2,5"), ("int64", "1,2,3,2")]
)
def test_an_onnx_embedding(client, save_onnx, nodes, dtype, axes):
    path = save_onnx(f"({dtype}[{axes}] x) => (float[] y) {{ {nodes} }}", **CONSTANTS)
    shape = [1, *map(int, axes.split(",")[1:])]
    compare_onnx(client, path, [{"x": x} for x in draw(shape, dtype, -ROWS)])


def test_a_quantized_table_feeds_an_integer_layer(client, save_onnx):
    text = """(int64[N,5] x) => (uint8[] y) {
        t = DequantizeLinear(codes, s, z)  a = Gather(t, x)
        q = QuantizeLinear(a, s, z)  b = DequantizeLinear(q, s, z)
        m = DequantizeLinear(matrix, s, z)  c = MatMul(b, m)
        y = QuantizeLinear(c, u, z)
    }"""
    path = save_onnx(text, matrix=CODES[:6], u=0.2, **CONSTANTS)
    model = compare_onnx(client, path, [{"x": x} for x in draw((1, 5), "int64")])
    assert not any(node.HasField("dequantize") for node in model.nodes)


def test_a_class_for_each_image_beside_a_mask(client, save_onnx):
    text = """(int64[N] x, int64[N,6] mask) => (float[] y) {
        a = Gather(floats, x)  m = Cast<to=1>(mask)  y = Mul(a, m)
    }"""
    pairs = zip(draw(1, "int64"), draw((1, 6), "int64"), strict=True)
    images = [{"x": x, "mask": mask} for x, mask in pairs]
    compare_onnx(client, save_onnx(text, **CONSTANTS), images)


def test_a_palette_for_the_classes_of_a_segmenter(client, save_onnx):
    text = f"""(float[N,{ROWS},2,3] x) => (float[] y) {{
        i = ArgMax<axis=1, keepdims=0>(x)  y = Gather(floats, i)
    }}"""
    scores = np.random.default_rng(0).random((3, 1, ROWS, 2, 3), np.float32)
    compare_onnx(client, save_onnx(text, **CONSTANTS), [{"x": x} for x in scores])


@pytest.mark.parametrize(
    ("stated", "nodes", "words"),
    [
        ("int64[N,L]", "y = Gather(floats, x)", "--shape"),
        ("int64[N,5]", "y = Gather<axis=1>(floats, x)", "axis: got 1 of a constant"),
        ("float[N,5]", "y = Gather(floats, x)", "indices are no int32 or int64"),
        ("int64[N,5]", "y = Add(x, x)", "int64"),
        ("int16[N,5]", "y = Identity(x)", "got int16, expected one of float32, "),
    ],
)
def test_what_onnx_refuses(save_onnx, stated, nodes, words):
    path = save_onnx(f"({stated} x) => (float[] y) {{ {nodes} }}", **CONSTANTS)
    with pytest.raises(ModelError, match=words):
        onnx_importer.convert(path)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("table", [CODES.view(np.int8), CODES.astype(np.float32)])
def test_a_tflite_embedding(client, tmp_path, dtype, table):
    file = ModelFile()
    x = file.input(file.tensor([1, 5], dtype))
    rows = file.tensor([1, 5, 6], table.dtype.name, 0.03, 4)
    file.add("GATHER", [file.constant(table, 0.03, 4), x], rows, "Gather")
    (path := tmp_path / "model.tflite").write_bytes(source := file.to_bytes())
    images = [{"t0": x} for x in draw((1, 5), dtype)]
    results = run_everywhere(client, tflite.convert(path), images)
    for image, outputs in zip(images, results, strict=True):
        expected = tflite_runtimes.run(source, image)["t1"]
        np.testing.assert_array_equal(outputs["t1"], expected, strict=True)
