"""Imports binary and low-bit networks as Brevitas and training code export them."""

import numpy as np
import onnx
import pytest
from onnx_comparison import assert_same_outputs, run
from onnx_files import parse, random_inputs

from qconv import v1
from qconv.importer.errors import ModelError
from qconv.importer.onnx import convert

QONNX = "qonnx.custom_op.general"


def layers_of(model):
    return [node.WhichOneof("layer") for node in model.nodes]


def bipolar(y, x, scale):
    """The operator, and its definition in standard ones."""
    return (
        f"{y} = {QONNX}.BipolarQuant({x}, {scale})",
        f"{y}p = GreaterOrEqual({x}, zero) {y}n = Neg({scale})"
        f" {y} = Where({y}p, {scale}, {y}n)",
    )


def quant(y, x, scale, bits, *, signed=1, narrow=0, zero="zero"):
    low = narrow - 2 ** (bits - 1) if signed else 0
    high = 2 ** (bits - 1) - 1 if signed else 2**bits - 1 - narrow
    return (
        f"{y}b = Constant<value=float {{{bits}}}>() {y} = {QONNX}.Quant"
        f"<signed={signed}, narrow={narrow}>({x}, {scale}, {zero}, {y}b)",
        f"{y}l = Constant<value=float {{{low}}}>()"
        f" {y}h = Constant<value=float {{{high}}}>()"
        f" {y}1 = Div({x}, {scale}) {y}2 = Add({y}1, {zero})"
        f" {y}3 = Clip({y}2, {y}l, {y}h) {y}4 = Round({y}3)"
        f" {y}5 = Sub({y}4, {zero}) {y} = Mul({y}5, {scale})",
    )


@pytest.mark.parametrize(
    ("nodes", "weights_type"),
    [
        ([bipolar("a", "x", "half"), bipolar("b", "w", "scales")], v1.DATA_TYPE_BIT),
        (
            [
                bipolar("s", "x", "half"),
                ["a = MaxPool<kernel_shape=[2,2]>(s)"] * 2,
                (quant("b", "w", "half", 1)[0], bipolar("b", "w", "half")[1]),
            ],
            v1.DATA_TYPE_BIT,
        ),
        ([quant("a", "x", "half", 2), bipolar("b", "w", "scales")], v1.DATA_TYPE_INT8),
        (
            [
                quant("a", "x", "half", 3, signed=0, narrow=1, zero="two"),
                quant("b", "w", "scales", 4, narrow=1),
            ],
            v1.DATA_TYPE_INT8,
        ),
        (
            [quant("a", "x", "half", 8), quant("b", "w", "scales", 12)],
            v1.DATA_TYPE_FLOAT32,
        ),
    ],
)
def test_qonnx_s_quantizers(client, save_onnx, nodes, weights_type):
    constants = {"zero": 0.0, "half": 0.5, "two": 2.0, "w": (3, 8, 3, 3), "c": (3,)}
    constants["scales"] = 2.0 ** -np.arange(4, 7).reshape(3, 1, 1, 1)
    custom, standard = (
        f"(float[1,8,5,5] x) => (float[] y) {{ {' '.join(lines)} y = Conv(a, b, c) }}"
        for lines in zip(*nodes, strict=True)
    )
    inputs = random_inputs(definition := parse(standard, **constants))
    inputs["x"][..., ::2] = np.round(inputs["x"][..., ::2] * 4) / 4
    model = convert(save_onnx(custom, **constants))
    (layer,) = (n for n in model.nodes if "conv" in n.WhichOneof("layer"))
    assert getattr(layer, layer.WhichOneof("layer")).weights.data_type == weights_type
    expected, _ = run(definition, inputs)
    np.testing.assert_allclose(client.run(model, inputs).output, expected["y"], 0, 1e-6)


def test_a_dense_layer_of_signs_is_binary(client, save_onnx):
    lines = bipolar("s", "x", "half"), bipolar("b", "w", "half")
    custom, standard = (
        f"""(float[1,4,3,3] x) => (float[] y) {{
            {" ".join(each)} a = Flatten(s) y = Gemm<transB=1>(a, b, c)
        }}"""
        for each in zip(*lines, strict=True)
    )
    constants = {"zero": 0.0, "half": 0.5, "w": (5, 36), "c": (5,)}
    inputs = random_inputs(definition := parse(standard, **constants))
    model = convert(save_onnx(custom, **constants))
    assert "binary_conv" in layers_of(model)
    expected, _ = run(definition, inputs)
    np.testing.assert_allclose(client.run(model, inputs).output, expected["y"], 0, 1e-6)


def test_a_wide_activation_is_refused(save_onnx):
    text = f"(float[1,8] x) => (float[] y) {{ {quant('y', 'x', 'one', 9)[0]} }}"
    with pytest.raises(ModelError, match="bitwidth: got 9, expected at most 8"):
        convert(save_onnx(text, one=1.0, zero=0.0))


@pytest.mark.parametrize(
    "nodes",
    [
        "f = Clip(t, minus, one) g = Clip(t, minus, one) d = Sub(s, f) a = Add(d, g)",
        "f = Tanh(t) g = Identity(f) d = Sub(s, g) a = Add(f, d)",
        "d = Sub(s, t) a = Add(t, d)",
        "m = Less(t, zero) k = Cast<to=1>(m) q = Mul(t, t) f = Mul(q, k)"
        " d = Sub(s, f) a = Add(d, f)",
    ],
)
def test_the_sign_of_training_code(client, save_onnx, nodes):
    text = f"""(float[N,8,H,W] x) => (float[] y) {{
        shape = Shape(x)
        expanded = Expand(shift, shape)
        t = Add(x, expanded)
        s = Sign(t)
        {nodes}
        signs = Sign(w)
        scaled = Mul(signs, tenth)
        rest = Sub(scaled, w)
        b = Add(rest, w)
        y = Conv(a, b)
    }}"""
    scalars = {"zero": 0.0, "one": 1.0, "minus": -1.0, "tenth": 0.1}
    path = save_onnx(text, **scalars, w=(3, 8, 3, 3), shift=(1, 8, 1, 1))
    assert set(layers_of(convert(path))) == {"binary_conv", "elementwise"}
    assert_same_outputs(client, path, random_inputs(onnx.load(path), batch=2), 1e-5)


def test_a_difference_that_does_not_cancel_stays(client, save_onnx):
    text = """(float[1,8] x) => (float[] y) {
        s = Sign(x) f = Clip(x, , one) g = Clip(x, , two) d = Sub(s, f) y = Add(d, g)
    }"""
    path = save_onnx(text, one=1.0, two=2.0)
    assert_same_outputs(client, path, random_inputs(onnx.load(path)))


def test_an_expanded_constant_shrinks(client, save_onnx):
    shifts = np.broadcast_to(np.arange(8.0).reshape(8, 1, 1), (2, 8, 30, 30))
    path = save_onnx("(float[2,8,30,30] x) => (float[] y) { y = Add(x, c) }", c=shifts)
    assert convert(path).nodes[0].elementwise.constant.shape == [8, 1, 1]
    assert_same_outputs(client, path, random_inputs(onnx.load(path), batch=2))
