"""ONNX graphs that take a batch of 1 away or move it, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_comparison import run
from onnx_files import random_inputs

from qconv.importer.errors import ModelError
from qconv.importer.onnx import convert

CONSTANTS = {
    "w": (6, 6),
    "bias": (6,),
    "rows": [-1, 6],
    "tokens": [1, 4, 6],
    "heads": [1, 4, 3, 2, 1],
    "first": [0],
    "second": [1],
    "third": [2],
    "fourth": [3],
    "at": np.int64(1),
    "step": 1 / 8,
    "middle": np.uint8(128),
}


@pytest.mark.parametrize(
    "nodes",
    [
        # As ONNX Runtime's optimizer writes a MatMul and an Add.
        """r = Reshape(x, rows) p = QuantizeLinear(r, step, middle)
           a = DequantizeLinear(p, step, middle) g = Gemm(a, w, bias)
           y = Reshape(g, tokens)""",
        # Attention, with the queries, keys and values of two heads.
        """h = Reshape(x, heads) t = Transpose<perm=[2,0,3,1,4]>(h) v = Gather(t, at)
           s = Slice(t, third, fourth, first) k = Squeeze(s, first)
           u = Transpose<perm=[0,1,3,2]>(k) m = MatMul(v, u) y = Softmax(m)""",
        # The sequence first, as in PyTorch's encoder.
        """t = Transpose<perm=[1,0,2]>(x) n = LayerNormalization(t, bias)
           size = Shape(n) r = Reshape(n, size) b = Transpose<perm=[1,0,2]>(r)
           y = Add(b, x)""",
        "r = Reshape(x, rows) u = Unsqueeze(r, second) y = ReduceSum(u, first)",
        "r = Reshape(x, rows) s = Slice(r, first, second, first) y = Flatten(s)",
        "t = Transpose(x) n = LpNormalization<axis=0>(t) y = LogSoftmax<axis=1>(n)",
    ],
)
def test_each_image_gets_what_it_gets_alone(client, save_onnx, nodes):
    text = f"(float[1,4,6] x) => (float[] y) {{ {nodes} }}"
    path = save_onnx(text, **CONSTANTS)
    model = onnx.load(path)
    images = [random_inputs(model, seed)["x"] for seed in range(3)]
    expected = np.stack([run(model, {"x": image})[0]["y"] for image in images])
    actual = client.run(convert(path), np.concatenate(images)).output
    assert actual.shape in [expected.shape, (3, *expected.shape[2:])]
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, 1e-4, 1e-5)


@pytest.mark.parametrize("batch", [1, "N"])
@pytest.mark.parametrize("node", ["Squeeze(s, second)", "Gather<axis=1>(s, none)"])
def test_a_head_may_have_one_value_for_each_image(client, save_onnx, batch, node):
    text = f"""(float[{batch},6] x) => (float[] y) {{
        s = MatMul(x, w) v = {node} y = Relu(v)
    }}"""
    path = save_onnx(text, w=(6, 1), second=[1], none=np.int64(0))
    x = np.random.default_rng(0).standard_normal((3, 6), np.float32)
    model = onnx.load(path)
    expected = np.concatenate([run(model, {"x": row[None]})[0]["y"] for row in x])
    actual = client.run(convert(path), x).output
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-6, strict=True)


def test_rows_are_no_batch_for_a_convolution(save_onnx):
    text = """(float[1,4,6] x) => (float[] y) {
        t = Transpose<perm=[1,0,2]>(x) y = Conv(t, w)
    }"""
    with pytest.raises(ModelError, match="has lost the batch axis"):
        convert(save_onnx(text, w=(2, 1, 1)))
