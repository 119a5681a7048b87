"""ONNX arithmetic on int8 and uint8 as plain integers, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from devices import run_everywhere
from onnx_comparison import assert_same_outputs, run
from onnx_files import random_inputs

from qconv.importer.onnx import convert


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Min", "Max"])
def test_every_pair_of_operands(client, save_onnx, op, dtype):
    codes = np.arange(256).astype(dtype)
    others = (codes[codes != 0] if op == "Div" else codes)[:, np.newaxis]
    text = f"""({dtype}[1,1,256] x, {dtype}[1,{len(others)},1] z) => (a, b, c, d) {{
        a = {op}(x, z) b = {op}(x, others) c = {op}(codes, z) d = {op}(x, scalar)
    }}"""
    path = save_onnx(text, codes=codes, others=others, scalar=codes[-3])
    inputs = {"x": codes.reshape(1, 1, -1), "z": others[np.newaxis]}
    expected, _ = run(onnx.load(path), inputs)
    actual, _ = run_everywhere(client, convert(path), [inputs, inputs])
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, name, strict=True)


def test_a_bias_added_to_the_codes_of_a_convolution(client, save_onnx):
    text = """(uint8[N,2,H,W] x) => (y) {
        c = QLinearConv(x, step, zero, w, step, zero, step, zero)
        b = Add(c, bias) y = DequantizeLinear(b, step, zero)
    }"""
    path = save_onnx(
        text,
        w=np.uint8([1, 5, 3, 0, 2, 9]).reshape(3, 2, 1, 1),
        bias=np.uint8([0, 100, 255]).reshape(3, 1, 1),
        step=1 / 8,
        zero=np.uint8(3),
    )
    assert_same_outputs(client, path, random_inputs(onnx.load(path), batch=2))
