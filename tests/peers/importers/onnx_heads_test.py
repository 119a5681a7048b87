"""Dynamic quantization, attention, gathers and open sizes, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from devices import run_everywhere
from onnx_comparison import run
from onnxruntime.quantization import QuantType, quantize_dynamic

from qconv.importer.errors import ModelError
from qconv.importer.onnx import convert

QUANTIZERS = {"s": 0.03, "z": np.uint8(120), "t": 0.05, "u": np.uint8(99)}


def compare(client, path, *shapes, tolerance=0.0):
    """On three images of each shape, which differ in range. Gives the node kinds."""
    model, random = convert(path), np.random.default_rng(0)
    for shape in shapes:
        images = [{"x": random.normal(i, 1 + i, shape).astype("f4")} for i in range(3)]
        results = run_everywhere(client, model, images)
        for image, outputs in zip(images, results, strict=True):
            for name, values in run(onnx.load(path), image)[0].items():
                np.testing.assert_allclose(
                    outputs[name], values, tolerance, tolerance, strict=True
                )
    return [node.WhichOneof("layer") for node in model.nodes]


@pytest.mark.parametrize(
    ("weight_type", "per_channel"),
    [(QuantType.QUInt8, False), (QuantType.QInt8, False), (QuantType.QInt8, True)],
)
def test_a_dynamically_quantized_network(client, save_onnx, weight_type, per_channel):
    text = """(float[1,3,H,W] x) => (float[1,A,B,5] y) {
        a = Conv<pads=[1,2,0,1], strides=[2,1]>(x, first, bias)
        gate = Sigmoid(a)  b = Mul(a, gate)
        c = Conv<auto_pad="SAME_UPPER", group=4>(b, second)
        d = Transpose<perm=[0,2,3,1]>(c)  e = MatMul(d, matrix)  y = Add(e, last)
    }"""
    sizes = {"first": (8, 3, 3, 3), "bias": (8,), "second": (12, 2, 3, 2)}
    source = save_onnx(text, matrix=(12, 5), last=(5,), **sizes)
    path = source.with_name("dynamic.onnx")
    # Without VNNI, ONNX Runtime's sums of whole int8 weights saturate.
    narrow = weight_type == QuantType.QInt8
    quantize_dynamic(
        source, path, None, per_channel, reduce_range=narrow, weight_type=weight_type
    )
    kinds = compare(client, path, (1, 3, 9, 11), (1, 3, 40, 37))
    assert kinds == ["conv", "activate", "conv", "transpose", "fully_connected"]


def test_hard_swish_between_dynamic_layers_is_exact(client, save_onnx):
    text = """(float[1,3,H,W] x) => (float[1,4,H,W] y) {
        a = Conv(x, first)  b = HardSwish(a)  y = Conv(b, second)
    }"""
    source = save_onnx(text, first=(8, 3, 1, 1), second=(4, 8, 1, 1))
    path = source.with_name("dynamic.onnx")
    quantize_dynamic(source, path, weight_type=QuantType.QUInt8)
    assert compare(client, path, (1, 3, 9, 11), (1, 3, 40, 37)).count("conv") == 2


def test_the_fused_form_of_a_dynamic_product(client, save_onnx):
    text = """(float[1,4,6] x) => (float[] y) {
        y = com.microsoft.DynamicQuantizeMatMul(x, w, s, z, bias)
    }"""
    w = np.arange(30, dtype=np.uint8).reshape(6, 5) * 7
    path = save_onnx(text, w=w, s=0.03, z=np.uint8(120), bias=(5,))
    assert compare(client, path, (1, 4, 6)) == ["fully_connected"]


def test_a_quantized_product_of_two_tensors(client, save_onnx):
    text = """(float[1,2,7,600] x) => (float[] y) {
        q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)
        r = Transpose<perm=[0,1,3,2]>(q)  b = DequantizeLinear(r, t, u)
        c = MatMul(a, b)  y = QuantizeLinear(c, wide, u)
    }"""
    path = save_onnx(text, wide=40.0, **QUANTIZERS)
    assert "mat_mul" in compare(client, path, (1, 2, 7, 600))


@pytest.mark.parametrize(("axis", "scales"), [(-1, (43,)), (2, (3, 43))])
@pytest.mark.parametrize("quantized", [False, True])
def test_layer_normalization(client, save_onnx, axis, scales, quantized):
    nodes = f"y = LayerNormalization<axis={axis}>(x, g, b)"
    if quantized:
        nodes = f"""q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)
            n = LayerNormalization<axis={axis}>(a, g, b)  y = QuantizeLinear(n, t, u)"""
    text = f"(float[1,2,3,43] x) => (float[] y) {{ {nodes} }}"
    path = save_onnx(text, g=scales, b=scales, **QUANTIZERS)
    # ONNX Runtime's order of sums depends on the processor.
    kinds = compare(client, path, (1, 2, 3, 43), tolerance=0 if quantized else 1e-6)
    assert "layer_norm" in kinds and "dequantize" not in kinds


@pytest.mark.parametrize(
    "nodes",
    [
        *(f"y = {op}(x)" for op in ["Abs", "Ceil", "Erf", "Exp", "Floor", "Gelu"]),
        *(f"a = Abs(x) y = {op}(a)" for op in ["Log", "Reciprocal", "Sqrt"]),
        'a = Tanh(x) y = Gelu<approximate="tanh">(a)',
        "a = Pow(x, two) y = Div(x, a)",
        "a = Div(x, three) y = Div(three, a)",
        "a = Neg(x) b = Min(x, row) y = Max(row, a, b)",
        "a = Transpose<perm=[0,2,1]>(x) y = MatMul(x, a)",
        "a = Cast<to=6>(x) y = Cast<to=1>(a)",
    ],
)
def test_floats(client, save_onnx, nodes):
    text = f"(float[1,5,9] x) => (float[] y) {{ {nodes} }}"
    path = save_onnx(text, 20, two=2.0, three=3.0, row=(9,))
    assert compare(client, path, (1, 5, 9), tolerance=2e-6)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Gather<axis=1>(x, list)",
        "y = Gather<axis=2>(x, square)",
        "a = ArgMax<axis=1, keepdims=0>(x) y = Gather<axis=3>(x, a)",
        "a = ArgMax<axis=3>(x) y = GatherND<batch_dims=1>(x, a)",
        "a = Reshape(x, flat) y = Gather(a, strided)",
    ],
)
def test_gathers(client, save_onnx, nodes):
    text = f"(float[1,4,3,4] x) => (float[] y) {{ {nodes} }}"
    indices = {"list": [3, 0, -3], "square": [[0, 2], [2, 1]], "strided": [[5, 47, 9]]}
    path = save_onnx(text, flat=[-1], **indices)
    assert "gather" in compare(client, path, (1, 4, 3, 4))


SIZES = """sizes = Shape(x)  n = Slice(sizes, zero, one)  hw = Slice(sizes, two, end)"""
OPEN_CONSTANTS = {
    **{"zero": [0], "one": [1], "two": [2], "three": [3], "end": [2**62]},
    **{"back": [-1], "start": [-(2**62)], "groups": [3, 4], "all": [12]},
    **{"rows": [1, -1, 4], "planes": [0, 12, -1], "list": [5, 0, 11]},
    **QUANTIZERS,
}


@pytest.mark.parametrize(
    "nodes",
    [
        "a, b = Split<axis=1>(x) y = Sub(a, b)",
        "a = Slice(x, one, end, two, two) y = Slice(a, back, start, three, back)",
        "y = Gather<axis=1>(x, list)",
        "y = Transpose<perm=[0,1,3,2]>(x)",
        "y = DepthToSpace<blocksize=2>(x)",
        'y = DepthToSpace<blocksize=2, mode="CRD">(x)',
        "y = SpaceToDepth<blocksize=2>(x)",
        # A channel shuffle, with quantizers between its steps.
        f"""{SIZES} split = Concat<axis=0>(n, groups, hw)
        whole = Concat<axis=0>(n, all, hw)
        q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z) b = Reshape(a, split)
        r = QuantizeLinear(b, s, z) c = DequantizeLinear(r, s, z)
        d = Transpose<perm=[0,2,1,3,4]>(c) y = Reshape(d, whole)""",
        # The two ways in which detectors flatten their levels.
        """a = Transpose<perm=[0,2,3,1]>(x) b = Reshape(a, rows)
        p = MaxPool<kernel_shape=[2,2]>(x) c = Transpose<perm=[0,2,3,1]>(p)
        d = Reshape(c, rows) e = Concat<axis=1>(b, d) y = Relu(e)""",
        """a = Reshape(x, planes) p = MaxPool<kernel_shape=[2,2]>(x)
        b = Reshape(p, planes) c = Concat<axis=2>(a, b)
        y = Transpose<perm=[0,2,1]>(c)""",
    ],
)
def test_open_sizes(client, save_onnx, nodes):
    text = f"(float[1,12,H,W] x) => (float[] y) {{ {nodes} }}"
    path = save_onnx(text, **OPEN_CONSTANTS)
    assert compare(client, path, (1, 12, 4, 6), (1, 12, 10, 2))


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Reshape(x, planes)",
        "a = Reshape(x, planes) y = Softmax(a)",
        # The sizes of another tensor are other sizes.
        f"""{SIZES} whole = Concat<axis=0>(n, all, hw)
        a = Transpose<perm=[0,1,3,2]>(x) y = Reshape(a, whole)""",
    ],
)
def test_what_needs_a_fixed_size_says_so(save_onnx, nodes):
    text = f"(float[1,12,H,W] x) => (float[] y) {{ {nodes} }}"
    with pytest.raises(ModelError, match="--shape"):
        convert(save_onnx(text, **OPEN_CONSTANTS))
