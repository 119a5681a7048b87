"""ONNX operators that become several nodes, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_comparison import assert_same_outputs, run
from onnx_files import random_inputs

import qconv
from qconv.importer.errors import ModelError
from qconv.importer.onnx import convert

RANDOM = np.random.default_rng(0)
# With powers of two, ONNX Runtime's floats are exact too.
QUANTIZERS = {"fine": 1 / 16, "coarse": 1 / 4, "zero": np.uint8(120)}


def codes(*shape):
    return RANDOM.integers(-63, 64, shape, np.int8)


def between_quantizers(shape, nodes, scale="coarse"):
    """`nodes` compute b from a."""
    return f"""(float{shape} x) => (float[] y) {{
        p = QuantizeLinear(x, fine, zero) a = DequantizeLinear(p, fine, zero)
        {nodes}
        q = QuantizeLinear(b, {scale}, zero) y = DequantizeLinear(q, {scale}, zero)
    }}"""


def layers_of(path):
    return [node.WhichOneof("layer") for node in convert(path).nodes]


def check(client, path, tolerance=0):
    """Also that a batch gets what its images get alone."""
    runs = [random_inputs(onnx.load(path), seed) for seed in range(3)]
    assert_same_outputs(client, path, runs[0], tolerance)
    model = convert(path)
    batch = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    singles = np.concatenate([client.run(model, run).output for run in runs])
    np.testing.assert_array_equal(client.run(model, batch).output, singles)


@pytest.mark.parametrize(
    ("kernel", "groups", "attributes"),
    [
        ((2, 2), 1, "strides=[2,2]"),
        ((4, 3), 1, "strides=[2,3], pads=[1,2,1,0], output_padding=[1,2]"),
        ((3, 3), 2, "strides=[2,1], dilations=[3,2], pads=[5,0,0,3]"),
        ((4, 4), 4, 'strides=[2,2], auto_pad="SAME_UPPER"'),
        ((3, 1), 1, 'strides=[2,2], auto_pad="SAME_LOWER"'),
        ((3, 3), 1, "strides=[2,2], output_shape=[10,12]"),
        ((1, 2), 1, "strides=[3,3], pads=[4,0,0,0]"),
        ((5,), 2, "strides=[2], pads=[2,1], output_padding=[1]"),
    ],
)
def test_conv_transpose(client, save_onnx, kernel, groups, attributes):
    nodes = f"""weights = DequantizeLinear<axis=1>(w, scales, zeros)
        b = ConvTranspose<group={groups}, {attributes}>(a, weights, bias)"""
    path = save_onnx(
        between_quantizers([1, 4, 5, 6][: len(kernel) + 2], nodes),
        w=codes(4, 3, *kernel),
        scales=2.0 ** -np.arange(5, 8),
        zeros=codes(3) // 8,
        bias=codes(3 * groups) / 16,
        **QUANTIZERS,
    )
    assert layers_of(path).count("quantize") == 1
    check(client, path)


def test_a_chain_of_1d_layers_stays_an_image(client, save_onnx):
    nodes = """weights = DequantizeLinear(w, small)
        c = Conv<strides=[2], pads=[2,1], dilations=[2]>(a, weights) r = Relu(c)
        d = QuantizeLinear(r, odd, zero) e = DequantizeLinear(d, odd, zero)
        f = MaxPool<kernel_shape=[2]>(e)
        g = QuantizeLinear(f, odd, zero) h = DequantizeLinear(g, odd, zero)
        b = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1]>(h)"""
    text = between_quantizers([1, 4, 40], nodes)
    path = save_onnx(text, w=codes(6, 4, 3), small=0.011, odd=0.07, **QUANTIZERS)
    assert layers_of(path)[1:-1] == [
        "reshape",
        "conv",
        "max_pool",
        "average_pool",
        "reshape",
    ]
    check(client, path)


INTEGERS = {"one": [1], "last": [-1], "ends": [1, 3], "inner": [2, 3]}
MOVES = [
    "b = ReduceMax(a, ends)",
    "b = ReduceMin<keepdims=0>(a, ends)",
    "b = ReduceMin(a, inner)",
    "c = Reshape(a, rows) b = ReduceMax<keepdims=0>(c, one)",
    "c = Flatten(a) b = ReduceMax<keepdims=0>(c, one)",
    "b = ReduceMax<noop_with_empty_axes=1>(a)",
    "b = Pad(a, crops)",
    "b = Tile(a, repeats)",
    "c = GlobalMaxPool(a) b = Expand(c, whole)",
    "c = DequantizeLinear(k, coarse, zero) b = Concat<axis=2>(c, a, c)",
    "c = Neg(a) b = Max(a, c)",
    "c = Slice(a, last, first, one, last) d = Neg(a) b = Min(a, c, d)",
    "b = Min(fine, a)",
]
SUMS = [
    "b = Softmax<axis=2>(a)",
    "c = Reshape(a, rows) b = Softmax<axis=1>(c)",
    "b = ReduceSum<keepdims=0>(a, ends)",
    "c = Unsqueeze(a, one) b = ReduceMean<keepdims=0>(c, last)",
    "c = Reshape(a, rows) b = GlobalAveragePool(c)",
    "c = Reshape(a, rows) b = BatchNormalization(c, v, v, v, v)",
    "c = Reshape(a, rows) b = MatMul(m, c)",
    "b = MatMul(a, v)",
    "c = Unsqueeze(m, front) b = MatMul(a, c)",
    "c = ReduceMax<keepdims=0>(a, inner) b = Gemm<alpha=0.5, beta=2.0>(c, m, c)",
]


@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize("nodes", MOVES + SUMS)
def test_operators_on_any_axis(client, save_onnx, nodes, is_quantized):
    text = f"(float[1,4,3,4] a) => (float[] b) {{ {nodes} }}"
    if is_quantized:
        text = between_quantizers([1, 4, 3, 4], nodes, "fine")
    shapes = {"rows": [1, 4, 12], "whole": [1, 4, 3, 4], "repeats": [1, 2, 1, 3]}
    shapes |= {"crops": [0, -1, 2, -1, 0, 0, -1, 1], "first": [-9], "front": [0]}
    weights = {"k": codes(1, 4, 2, 4).view(np.uint8), "m": codes(4, 4) / 64}
    path = save_onnx(
        text, 18, **INTEGERS, **shapes, **weights, **QUANTIZERS, v=[1.0, 2, 4, 8]
    )
    check(client, path, 1e-5 if nodes in SUMS and not is_quantized else 0)


def test_softmax_over_several_axes_before_opset_13(client, save_onnx):
    path = save_onnx("(float[1,4,3,2] x) => (float[] y) { y = Softmax(x) }", 11)
    check(client, path, 1e-6)


@pytest.mark.parametrize("bias", ["", "b"])
def test_the_alpha_of_qgemm(client, save_onnx, bias):
    text = f"""(uint8[1,16] x) => (uint8[] y) {{
        y = com.microsoft.QGemm<alpha=0.3>(x, s, zero, w, s, zw, {bias}, t, zero)
    }}"""
    constants = {"s": 0.013, "t": 0.007, "zw": np.int8(0), "zero": np.uint8(120)}
    path = save_onnx(
        text, w=codes(16, 50), b=codes(50).astype(np.int32) * 99, **constants
    )
    assert "dequantize" not in layers_of(path)
    check(client, path)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_negative_scales(client, save_onnx, dtype):
    text = """(uint8[1,4,6,6] x) => (uint8[] y) {
        a = DequantizeLinear(x, minus, zero)
        weights = DequantizeLinear<axis=0>(w, scales, zeros)
        units = Mul(minus, scales)
        bias = DequantizeLinear<axis=0>(sums, units)
        b = Conv(a, weights, bias)
        y = QuantizeLinear(b, large, zero)
    }"""
    path = save_onnx(
        text,
        w=np.abs(codes(4, 4, 3, 3)).astype(dtype),
        zeros=np.full(4, 30, dtype),
        scales=[0.01, -0.02, -0.013, 0.004],
        sums=codes(4).astype(np.int32) * 99,
        minus=-0.03,
        large=-0.11,
        zero=np.uint8(100),
    )
    assert layers_of(path).count("conv") == 1
    assert "quantize" not in layers_of(path)
    check(client, path)


def test_a_negative_scale_that_would_change_ties_is_refused(save_onnx):
    path = save_onnx(
        between_quantizers([1, 4], "b = Add(a, a)"), **QUANTIZERS | {"fine": -1.0}
    )
    with pytest.raises(ModelError, match="with the scale -1"):
        convert(path)


@pytest.mark.parametrize(
    "nodes",
    [
        "c = Tile(d, twice) e = Concat<axis=0>(c, c) weights = Transpose(e)",
        "c = Concat<axis=1>(d, d) e = Reshape(c, column) weights = Squeeze(e)",
    ],
)
def test_moved_weights_keep_their_codes(client, save_onnx, nodes):
    nodes = f"d = DequantizeLinear<axis=0>(w, scales) {nodes} b = MatMul(a, weights)"
    shapes = {"twice": [1, 2], "column": [4, 4, 1]}
    scales = 2.0 ** -np.arange(4, 8) if "Tile" in nodes else 1 / 64
    text = between_quantizers([1, 4], nodes)
    path = save_onnx(text, w=codes(4, 2), scales=scales, **shapes, **QUANTIZERS)
    assert layers_of(path) == ["quantize", "fully_connected", "dequantize"]
    check(client, path)


@pytest.mark.parametrize("attributes", ["axis=1", "axis=0, block_size=4"])
def test_weights_of_four_bits(client, save_onnx, attributes):
    text = f"""(float[1,8] x) => (float[] y) {{
        weights = DequantizeLinear<{attributes}>(w, scales) y = MatMul(x, weights)
    }}"""
    int4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
    scales = RANDOM.random((2, 3) if "block" in attributes else 3)
    path = save_onnx(text, 21, w=(codes(8, 3) // 8).astype(int4), scales=scales)
    inputs = random_inputs(model := onnx.load(path))
    # It would quantize the input, for a kernel of its own.
    expected, _ = run(
        model, inputs, disabled_optimizers=["QDQSelectorActionTransformer"]
    )
    actual = client.run(convert(path), inputs).output
    np.testing.assert_allclose(actual, expected["y"], 1e-5, 1e-5)


@pytest.mark.parametrize("shape", [[1, 3, 20, 9], [1, 5, 40], [1, 300]])
def test_casts_round_to_float16(client, save_onnx, shape):
    text = f"""(float{shape} x) => (float16[] h, float[] y) {{
        h = Cast<to=10>(x) y = Cast<to=1>(h)
    }}"""
    x = RANDOM.integers(-9000, 9000, shape).astype(np.float32)
    x.flat[:3] = 1e6, -np.inf, 1e-6
    outputs = client.run(convert(save_onnx(text)), x).outputs
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(outputs["h"], x.astype(np.float16), strict=True)
    np.testing.assert_array_equal(outputs["y"], outputs["h"].astype("f4"), strict=True)


def test_float16_scales_keep_the_integer_layers(client, save_onnx):
    nodes = "weights = DequantizeLinear(w, small) b = Conv(a, weights)"
    text = between_quantizers([1, 4, 5, 5], nodes).replace("float", "float16")
    scales = {"fine": 0.05, "coarse": 0.3, "small": 0.01}
    halves = {name: np.float16(scale) for name, scale in scales.items()}
    path = save_onnx(text, 19, w=codes(3, 4, 2, 2), zero=np.uint8(120), **halves)
    assert layers_of(path) == ["cast", "quantize", "conv", "dequantize"]
    x = RANDOM.normal(0, 2, (1, 4, 5, 5)).astype(np.float16)
    assert_same_outputs(client, path, {"x": x})


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Identity(s)",
        "a = MatMul(s, w) b = Add(a, bias) y = Softmax<axis=0>(b)",
        "a = Concat<axis=0>(s, s) y = Unsqueeze(a, front)",
        "a = Reshape(s, row) y = Softmax<axis=1>(a)",
    ],
)
def test_a_squeezed_batch_stays(client, save_onnx, nodes):
    text = f"(float[1,4,1,1] x) => (float[] y) {{ s = Squeeze(x) {nodes} }}"
    path = save_onnx(text, w=(4, 3), bias=(3,), front=[0], row=[1, -1])
    inputs = random_inputs(model := onnx.load(path))
    expected = np.atleast_2d(run(model, inputs)[0]["y"])
    actual = client.run(convert(path), inputs).output
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize("terms", [7, 400])
@pytest.mark.parametrize("last", ["QuantizeLinear(c, large, middle)", "Identity(c)"])
def test_a_product_of_two_8_bit_tensors_is_exact(client, save_onnx, terms, last):
    text = f"""(uint8[1,2,5,{terms}] x, uint8[1,2,{terms},6] z) => (float[] y) {{
        a = DequantizeLinear(x, step) b = DequantizeLinear(z, step, middle)
        c = MatMul(a, b) d = {last} y = Cast<to=1>(d)
    }}"""
    path = save_onnx(text, step=0.013, large=0.1 + terms / 400, middle=np.uint8(128))
    check(client, path)


def test_a_product_of_two_float_tensors(client, save_onnx):
    text = "(float[1,5,7] x, float[1,7,3] z) => (float[] y) { y = MatMul(x, z) }"
    check(client, save_onnx(text), 1e-5)


def save_forms(save_onnx, form, shape, nodes, opset=19, **constants):
    """`nodes` compute b from a, which is "float", "uint8" or "quantized"."""
    text = f"({form}{shape} a) => ({form}[] b) {{ {nodes} }}"
    if form == "quantized":
        text = between_quantizers(shape, nodes, "fine")
    return save_onnx(text, opset, **constants, **QUANTIZERS)


@pytest.mark.parametrize("form", ["float", "uint8", "quantized"])
@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize(
    ("shape", "pads"),
    [
        ("[1,3,4,5]", [0, 0, 3, 1, 0, 2, 0, 4]),
        ("[N,3,H,W]", [0, 1, 1, 10, 0, 0, 10, 2]),
        ("[1,2,90]", [0, 0, 89, 0, 0, 3]),
        ("[1,6]", [0, 2, 0, 1]),
        ("[1,2,3,2,3]", [0, 0, 1, 1, 0, 0, 1, 2, 0, 2]),
    ],
)
def test_pads_of_its_own_elements(client, save_onnx, shape, pads, mode, form):
    nodes = f'b = Pad<mode="{mode}">(a, pads)'
    path = save_forms(save_onnx, form, shape, nodes, pads=pads)
    assert layers_of(path).count("quantize") == (form == "quantized")
    check(client, path)


@pytest.mark.parametrize(("mode", "least"), [("reflect", 4), ("wrap", 3)])
@pytest.mark.parametrize("side", [2, 6])
def test_a_request_must_fill_the_margins(client, save_onnx, mode, least, side):
    nodes, pads = f'b = Pad<mode="{mode}">(a, pads)', 3 * np.eye(8, dtype=int)[side]
    path = save_forms(save_onnx, "float", "[N,1,H,W]", nodes, pads=pads)
    a = np.arange(least, dtype=np.float32).reshape(1, 1, -1, 1)
    assert_same_outputs(client, path, {"a": a})
    for height in range(1, least):
        with pytest.raises(qconv.Error):
            client.run(convert(path), a[:, :, :height])


INSTANCES = "b = InstanceNormalization<epsilon=0.01>(a, gains, biases)"
# As PyTorch writes GroupNorm and F.normalize.
GROUPS = """c = Reshape(a, halves) d = InstanceNormalization(c, ones, zeros)
    e = Shape(a) b = Reshape(d, e)"""
UNITS = """c = ReduceL2(a, one) d = Clip(c, least) e = Shape(a) f = Expand(d, e)
    b = Div(a, f)"""


@pytest.mark.parametrize("form", ["float", "quantized"])
@pytest.mark.parametrize(
    ("shape", "nodes", "opset"),
    [
        ("[1,4,5,3]", INSTANCES, 17),
        ("[N,4,H,W]", INSTANCES, 22),
        ("[1,4,19]", INSTANCES, 17),
        ("[1,4,2,3,2]", INSTANCES, 17),
        ("[N,4,5,3]", GROUPS, 17),
        ("[1,4,5,3]", "b = GroupNormalization<num_groups=2>(a, gains, biases)", 21),
        ("[1,4,5]", "b = GroupNormalization<num_groups=2>(a, pair, pair)", 18),
        ("[N,20]", UNITS, 18),
        ("[N,4,H,W]", "b = ReduceL2(a, one)", 18),
        ("[1,4,5,3]", "b = ReduceL2<axes=[1,-1], keepdims=0>(a)", 13),
        ("[1,4,5]", "b = ReduceL2<axes=[1,2], keepdims=0>(a)", 13),
        ("[N,4,H,W]", "b = LpNormalization<axis=1>(a)", 17),
        ("[1,4,5]", "b = LpNormalization<p=1>(a)", 17),
        ("[N,10]", "b = LogSoftmax(a)", 17),
        ("[1,4,5,3]", "b = LogSoftmax<axis=1>(a)", 17),
        ("[1,4,5,3]", "b = LogSoftmax<axis=2>(a)", 17),
        ("[1,4,1,3]", "b = LogSoftmax(a)", 11),
    ],
)
def test_normalizations(client, save_onnx, shape, nodes, opset, form):
    constants = {"gains": (4,), "biases": (4,), "pair": (2,), "halves": [0, 2, -1]}
    constants |= {"ones": [1.0, 1], "zeros": [0.0, 0], "least": 1e-12, "one": [1]}
    path = save_forms(save_onnx, form, shape, nodes, opset, **constants)
    check(client, path, 1e-5)


def test_the_statistics_of_a_large_plane_keep_their_digits(client, save_onnx):
    shape = [1, 1, 1100, 1000]
    path = save_forms(save_onnx, "float", shape, INSTANCES, gains=[1.0], biases=[0.0])
    a = 3 + np.random.default_rng(0).integers(0, 9, shape).astype(np.float32) / 7
    expected = (a - a.mean(dtype=float)) / np.sqrt(a.var(dtype=float) + 0.01)
    np.testing.assert_allclose(client.run(convert(path), a).output, expected, 0, 1e-4)


@pytest.mark.parametrize("operator", ["LogSoftmax", "LpNormalization"])
def test_normalizations_of_extreme_rows(client, save_onnx, operator):
    rows = [[0, 0, 0], [1e4, -1e4, 9999], [-500, -900, -700], [1e-30, 0, 0]]
    rows += [[3e38, 0, -1e30], [1, -np.inf, 2]]
    path = save_forms(save_onnx, "float", "[N,3]", f"b = {operator}(a)")
    assert_same_outputs(client, path, {"a": np.array(rows, np.float32)}, 1e-6)


@pytest.mark.parametrize(
    ("form", "mode"),
    [("uint8", "nearest"), ("quantized", "nearest"), ("float", "linear")],
)
@pytest.mark.parametrize(
    ("opset", "call"),
    [
        (9, "Upsample<{}>(a, twice)"),
        (13, 'Resize<{}, coordinate_transformation_mode="asymmetric">(a, , twice)'),
        (13, "Resize<{}>(a, , across)"),
        (13, 'Resize<{}, coordinate_transformation_mode="align_corners">(a, , , size)'),
        (18, "Resize<{}, axes=[-1]>(a, , less)"),
    ],
)
def test_resizes_in_1d(client, save_onnx, opset, call, form, mode):
    constants = {"twice": [1.0, 1, 2], "across": [1, 2.5, 1], "less": [0.6]}
    nodes = "b = " + call.format(f'mode="{mode}"')
    form = "float" if opset < 10 and form == "quantized" else form
    path = save_forms(
        save_onnx, form, [1, 3, 7], nodes, opset, size=[1, 3, 12], **constants
    )
    check(client, path, 1e-5 if mode == "linear" else 0)


@pytest.mark.parametrize(
    ("form", "shape", "nodes", "reason"),
    [
        (
            "float",
            "[1,3]",
            'b = Pad<mode="reflect">(a, wide)',
            "got 3, expected 0 to 2",
        ),
        ("float", "[1,2]", 'b = Pad<mode="wrap">(a, wide)', "got 3, expected 0 to 2"),
        ("float", "[1,3]", 'b = Pad<mode="edge">(a, crop)', "0 or more for edge"),
        ("float", "[1,3,2]", "b = InstanceNormalization(a, v, v)", r"expected \[3\]"),
        ("float", "[1,3,2]", "b = GroupNormalization<num_groups=2>(a, v, v)", "of 3"),
        ("float", "[1,3]", "b = ReduceL2(a)", "axes: got none"),
        ("float", "[1,3]", "b = LpNormalization<axis=0>(a)", "but the batch"),
        ("float", "[1,3,H,W]", "b = LpNormalization(a)", "--shape"),
        ("float", "[1,3,H,W]", "b = LogSoftmax<axis=1>(a)", "--shape"),
        ("uint8", "[1,3,2]", 'b = Resize<mode="linear">(a, , v)', "expected float32"),
    ],
)
def test_what_has_no_lowering_is_refused(save_onnx, form, shape, nodes, reason):
    constants = {"wide": [0, 3, 0, 0], "crop": [0, 1, 0, -1], "v": [1.0, 2]}
    with pytest.raises(ModelError, match=reason):
        convert(save_forms(save_onnx, form, shape, nodes, **constants))
