"""ONNX models whose values are easy to get wrong."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_comparison import assert_same_outputs, run
from onnx_files import random_inputs

from qconv.importer.errors import ModelError
from qconv.importer.onnx import convert

INT32 = np.iinfo(np.int32)


@pytest.mark.parametrize(
    "nodes",
    [
        "d = Sub(x, mean)",
        "n = Neg(mean) d = Add(n, x)",
        "a = Sub(x, mean) d = Div(a, mean)",
        "d = BatchNormalization(x, ones, zeros, means, ones)",
        "n = Neg(means) d = Conv(x, identity, n)",
        "a = Conv(x, learnt, means) d = Sub(a, a)",
        "a = Conv(x, learnt, means) b = Clip(a, one, one) d = Sub(b, one)",
    ],
)
def test_the_sign_of_an_exact_zero_is_zero(client, save_onnx, nodes):
    means = np.array([123.68, 116.78, 103.94], np.float32)
    path = save_onnx(
        f"(float[1,3,2,2] x) => (float[] y) {{ {nodes} s = Sign(d) y = Conv(s, w) }}",
        means=means,
        mean=means.reshape(3, 1, 1),
        ones=np.ones(3),
        zeros=np.zeros(3),
        one=1.0,
        identity=np.eye(3).reshape(3, 3, 1, 1),
        learnt=(3, 3, 1, 1),
        w=np.ones((1, 3, 1, 1)),
    )
    x = means.reshape(1, 3, 1, 1) + np.array([[0, 1], [-1, 0]], np.float32)
    assert_same_outputs(client, path, {"x": x})


def test_a_sign_after_learnt_layers_takes_one_pass(client, save_onnx):
    text = """(float[1,4,5,5] x) => (float[] y) {
        a = Conv(x, learnt)
        b = BatchNormalization(a, gamma, beta, gamma, variance)
        c = Sign(b)
        d = Conv(c, w)
        e = Add(d, b)
        f = Sign(e)
        y = Conv(f, w)
    }"""
    w = np.random.default_rng(0).choice([-1.0, 1.0], (4, 4, 1, 1))
    norm = {"gamma": (4,), "beta": (4,), "variance": np.ones(4)}
    path = save_onnx(text, learnt=(4, 4, 1, 1), w=w, **norm)
    assert sum(node.HasField("binary_conv") for node in convert(path).nodes) == 2
    assert_same_outputs(client, path, random_inputs(onnx.load(path)))


@pytest.mark.parametrize("scale", [0.013, [0.013, 0.7]])
def test_dequantizing_to_float16(client, save_onnx, scale):
    text = """(uint8[1,2,128] x) => (float16[] y) {
        a = Transpose<perm=[0,2,1]>(x)
        y = DequantizeLinear<output_dtype=10, axis=2>(a, scale)
    }"""
    path = save_onnx(text, 23, scale=scale)
    x = np.arange(256, dtype=np.uint8).reshape(1, 2, 128)
    expected = (x.transpose(0, 2, 1) * np.float32(scale)).astype(np.float16)
    actual = client.run(convert(path), x).output
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("opset", [11, 13])
def test_qlinear_softmax_defaults_to_the_last_axis(client, save_onnx, opset):
    text = f"""(uint8[1,5,1,3] x) => (uint8[] y) {{
        y = com.microsoft.QLinearSoftmax<opset={opset}>(x, scale, zero, step, zero)
    }}"""
    path = save_onnx(text, scale=0.01, step=1 / 256, zero=np.uint8(0))
    assert_same_outputs(client, path, random_inputs(onnx.load(path)))


@pytest.mark.parametrize("op", ["Softplus", "Mish"])
def test_a_table_of_large_values_does_not_overflow(client, save_onnx, op):
    text = f"""(uint8[1,256] x) => (uint8[] y) {{
        a = DequantizeLinear(x, one)
        b = {op}(a)
        y = QuantizeLinear(b, one)
    }}"""
    x = np.arange(256, dtype=np.uint8)[np.newaxis]
    assert_same_outputs(client, save_onnx(text, 18, one=1.0), {"x": x})


@pytest.mark.parametrize("node", ["Reshape(x, row)", "Resize(x, , , sizes)"])
def test_a_1_in_place_of_an_open_batch_is_refused(save_onnx, node):
    text = f"(float[N,4,2,2] x) => (float[] y) {{ y = {node} }}"
    with pytest.raises(ModelError, match=r"open batch|batch that is open"):
        convert(save_onnx(text, row=[1, -1], sizes=[1, 4, 4, 4]))


def test_a_long_concatenation(client, save_onnx):
    text = f"""(float[1,2,3] x, float[1,2,1] z) => (float[] y) {{
        y = Concat<axis=2>({", ".join(["x", "z", "z"] * 60)})
    }}"""
    path = save_onnx(text)
    assert_same_outputs(client, path, random_inputs(onnx.load(path)))


@pytest.mark.parametrize(
    "nodes",
    [
        "c = QuantizeLinear(b, coarse) d = DequantizeLinear(c, coarse)"
        " e = QuantizeLinear(d, fine) f = DequantizeLinear(e, fine) y = Neg(f)",
        "c = Conv(b, w) y = QuantizeLinear(c, fine)",
    ],
    ids=["double pairs", "float weights"],
)
def test_the_documented_settings_stop_the_runtime_s_rewrites(client, save_onnx, nodes):
    text = f"""(float[1,4,9,9] x) => (float[] z) {{
        a = QuantizeLinear(x, fine)
        b = DequantizeLinear(a, fine)
        {nodes}
        z = Cast<to=1>(y)
    }}"""
    # Float sums of these are exact, in any order.
    w = np.random.default_rng(0).integers(-500, 500, (4, 4, 1, 1)) / 512
    path = save_onnx(text, fine=1 / 64, coarse=0.3, w=w)
    inputs = random_inputs(model := onnx.load(path))
    expected, _ = run(model, inputs, disabled_optimizers=["WeightBiasQuantization"])
    actual = client.run(convert(path), inputs).output
    np.testing.assert_array_equal(actual, expected["z"], strict=True)


def dead_filters(save_onnx, op, bias, **constants):
    """The last two filters have so small a scale that their biases fill int32."""
    shape = "1,4,1,1" if op == "Conv" else "1,4"
    text = f"""(uint8[{shape}] x) => (uint8[] y) {{
        a = DequantizeLinear(x, step, zero)
        weights = DequantizeLinear<axis=0>(w, scales)
        {bias}
        b = {op}(a, weights, bias)
        y = QuantizeLinear(b, step, zero)
    }}"""
    w = np.full((3, 4, 1, 1) if op == "Conv" else (3, 4), 60, np.int8)
    scales = [2.0**-10, 2.0**-27, 2.0**-27]
    return save_onnx(
        text, 19, w=w, scales=scales, step=0.125, zero=np.uint8(128), **constants
    )


BIASES = {
    "float": ("bias = Identity(reals)", {"reals": [0.5, 3.0, -5.0]}),
    "own scale": (
        "bias = DequantizeLinear(codes, step)",
        {"codes": np.array([4, 24, -40], np.int32)},
    ),
    "at the end of int32": (
        "units = Mul(scales, step) bias = DequantizeLinear<axis=0>(codes, units)",
        {"codes": np.array([0, INT32.max, INT32.min], np.int32)},
    ),
}


@pytest.mark.parametrize("op", ["Conv", "Gemm<transB=1>"])
@pytest.mark.parametrize("kind", BIASES)
def test_a_bias_keeps_its_value(client, save_onnx, op, kind):
    path = dead_filters(save_onnx, op, BIASES[kind][0], **BIASES[kind][1])
    for seed in range(4):
        inputs = random_inputs(onnx.load(path), seed)
        (expected,) = ReferenceEvaluator(str(path)).run(None, inputs)
        actual = client.run(convert(path), inputs).output
        np.testing.assert_allclose(actual.astype(int), expected, atol=1)


@pytest.mark.parametrize("kind", BIASES)
def test_wrap_sums_gives_the_runtime_s_overflow(client, save_onnx, kind):
    path = dead_filters(save_onnx, "Conv", BIASES[kind][0], **BIASES[kind][1])
    for seed in range(4):
        inputs = random_inputs(onnx.load(path), seed)
        assert_same_outputs(client, path, inputs, wrap_sums=True)


def test_integer_biases_add_up_beyond_int32(client, save_onnx):
    text = """(uint8[1,1] x) => (int32[] y) {
        a = MatMulInteger(x, w)
        b = Add(a, bias)
        y = Add(b, bias)
    }"""
    path = save_onnx(
        text, w=np.ones((1, 1), np.uint8), bias=np.array([2**30], np.int32)
    )
    x = np.array([[5]], np.uint8)
    assert client.run(convert(path), x).output == INT32.max
    assert_same_outputs(client, path, {"x": x}, wrap_sums=True)
