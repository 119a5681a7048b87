"""Imports small generated ONNX models, and compares them with ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_comparison import assert_same_outputs, inexact_operators, run
from onnx_files import parse, random_inputs
from onnxruntime.quantization import QuantType
from recipes import onnx_networks

from qconv import v1
from qconv.importer.command import main
from qconv.importer.errors import ModelError
from qconv.importer.onnx import convert


@pytest.fixture
def save(tmp_path):
    """Writes a model, which ONNX Runtime first quantizes if a form is given."""

    def write(model, form=None, **options):
        path = tmp_path / "model.onnx"
        if form:
            feeds = [random_inputs(model, seed) for seed in range(8)]
            # With 8-bit weights, ONNX Runtime's sums saturate on CPUs without VNNI.
            onnx_networks.quantize(
                model, feeds, path, form, reduce_range=True, **options
            )
        else:
            onnx.save(model, path, **options)
        return path

    return write


def residual():
    """ResNet's and MobileNetV2's layers, as PyTorch writes them."""
    text = """(float[1,3,18,18] x) => (float[1,10] y) {
        a = Conv<strides=[2,2], pads=[1,1,1,1]>(x, w1, b1)
        b = Relu(a)
        c = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(b)
        d = Conv<group=8, pads=[1,1,1,1]>(c, w2, b1)
        e = Clip(d, zero, six)
        f = Conv(e, w3)
        g = Add(f, c)
        h = Relu(g)
        i = GlobalAveragePool(h)
        j = Flatten(i)
        y = Gemm<transB=1>(j, w4, b4)
    }"""
    weights = {"w1": (8, 3, 3, 3), "w2": (8, 1, 3, 3), "w3": (8, 8, 1, 1)}
    return parse(text, **weights, w4=(10, 8), b1=(8,), b4=(10,), zero=0.0, six=6.0)


def gated():
    """MobileNetV3's and EfficientNet's."""
    text = """(float[N,3,9,9] x) => (float[N,5] y) {
        a = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, w1)
        b = HardSwish(a)
        c = GlobalAveragePool(b)
        d = Conv(c, w2, b2)
        e = HardSigmoid<alpha=0.16666667>(d)
        f = Mul(e, b)
        g = Conv<dilations=[2,2], pads=[2,2,2,2], group=2>(f, w3)
        h = Sigmoid(g)
        i = Mul(g, h)
        j = LeakyRelu<alpha=0.1>(i)
        k = ReduceMean<axes=[2,3], keepdims=0>(j)
        y = Gemm(k, w4)
    }"""
    weights = {"w1": (8, 3, 3, 3), "w2": (8, 8, 1, 1), "w3": (6, 4, 3, 3)}
    return parse(text, **weights, w4=(6, 5), b2=(8,))


def branched():
    """Inception's, DenseNet's, ShuffleNet's and YOLO's."""
    text = """(float[1,4,7,7] x) => (float[1,6,8,8] y, float[1,96] z) {
        a = Conv(x, w1)
        b = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(x)
        c = Concat<axis=1>(a, b)
        d = BatchNormalization(c, gamma, beta, beta, variance)
        e = Relu(d)
        f = Reshape(e, groups)
        g = Transpose<perm=[0,2,1,3,4]>(f)
        h = Reshape(g, merged)
        i, j = Split<axis=1>(h)
        k = Conv(i, w1)
        l = Concat<axis=1>(j, k)
        m = MaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(l)
        n = Conv(m, w2)
        y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(
            n, , twice)
        z = Reshape(n, flat)
    }"""
    shapes = {"groups": [1, 2, 4, 7, 7], "merged": [1, -1, 7, 7], "flat": [1, 96]}
    norm = {"gamma": (8,), "beta": (8,), "variance": np.linspace(0.5, 2, 8)}
    weights = {"w1": (4, 4, 1, 1), "w2": (6, 8, 1, 1)}
    return parse(text, **shapes, **norm, **weights, twice=[1.0, 1, 2, 2])


def channels_last():
    """A Keras classifier, as tf2onnx writes it."""
    text = """(float[N,10,10,3] x) => (float[N,7] y) {
        a = Mul(x, half)
        b = Transpose<perm=[0,3,1,2]>(a)
        c = Pad(b, pads)
        d = Conv<strides=[2,2]>(c, w1, b1)
        e = Relu(d)
        f = AveragePool<kernel_shape=[2,2], strides=[2,2]>(e)
        g = Transpose<perm=[0,2,3,1]>(f)
        shape = Shape(g)
        batch = Gather(shape, first)
        flat = Concat<axis=0>(batch, rest)
        h = Reshape(g, flat)
        i = MatMul(h, w2)
        j = Add(i, b2)
        y = Softmax(j)
    }"""
    shapes = {"pads": [0, 0, 0, 0, 0, 0, 1, 1], "first": [0], "rest": [-1]}
    weights = {"w1": (6, 3, 3, 3), "b1": (6,), "w2": (24, 7), "b2": (7,)}
    return parse(text, 13, **shapes, **weights, half=0.5)


each_form = pytest.mark.parametrize("form", onnx_networks.FORMATS)
SIGNED = {"activation_type": QuantType.QInt8, "per_channel": False}
# ONNX Runtime computes these in floats, and docs/onnx.md lists them.
MAY_DIFFER = {"ReduceMean", "Softmax"}


@each_form
@pytest.mark.parametrize("options", [{}, SIGNED], ids=["uint8", "int8"])
@pytest.mark.parametrize("network", [residual, gated, branched, channels_last])
def test_every_tensor_equals_onnx_runtime_s(client, save, network, form, options):
    path, inputs = save(network(), form, **options), random_inputs(network(), 100)
    assert set(inexact_operators(client, path, inputs)) <= MAY_DIFFER


@each_form
def test_opencl_is_exact_too(client, save, form):
    path, inputs = save(residual(), form), random_inputs(residual(), 100)
    assert inexact_operators(client, path, inputs, "opencl") == []


@pytest.mark.parametrize("network", [residual, branched, channels_last])
def test_a_batch_equals_single_runs(client, save, network):
    served = client.create_model(convert(save(network(), "qdq")))
    images = random_inputs(network(), batch=3)["x"]
    singles = [client.run(served, image[None], device="cpu") for image in images]
    for name, values in client.run(served, images, device="cpu").outputs.items():
        expected = np.concatenate([single.outputs[name] for single in singles])
        np.testing.assert_array_equal(values, expected, strict=True)


@pytest.mark.parametrize(
    ("network", "shape", "layout"),
    [
        (residual, [-1, 3, 18, 18], v1.LAYOUT_NCHW),
        (channels_last, [-1, 10, 10, 3], v1.LAYOUT_NHWC),
    ],
)
def test_names_shapes_and_layouts_are_kept(save, network, shape, layout):
    model = convert(save(network(), "qoperator"))
    (info,) = model.inputs
    assert (info.name, info.shape, info.layout) == ("x", shape, layout)
    assert model.outputs == ["y"]


@pytest.mark.parametrize(
    "nodes",
    [
        "z = MatMul(x, w) y = Relu(x)",
        "z = MatMul(x, w) y = Conv(z, k)",
        "y = Relu(x) z = LayerNormalization(y, w0)",
        "y = Transpose<perm=[0,1,3,2]>(x) z = MatMul(y, w)",
        "a = Reshape(x, shape) z = MatMul(a, w) y = Relu(a)",
    ],
)
def test_a_reader_of_rows_leaves_inputs_and_outputs_nchw(client, save_onnx, nodes):
    text = f"(float[1,3,4,4] x) => (float[] y, float[] z) {{ {nodes} }}"
    path = save_onnx(text, w=(4, 4), w0=(4,), k=(3, 3, 1, 1), shape=[1, 3, 4, 4])
    info = client.create_model(convert(path)).info
    assert info.inputs[0].layout == info.outputs[0].layout == v1.LAYOUT_NCHW


@pytest.mark.parametrize(
    "nodes",
    [
        "y = ReduceMax<axes=[2,3], keepdims=0>(x)",
        "y = ReduceMax<axes=[1]>(x)",
        "y = GlobalMaxPool(x)",
        "y = Slice(x, last, first, one, back)",
        "a = Gather<axis=1>(x, two) y = Unsqueeze(a, one)",
        "y = DepthToSpace<blocksize=2>(x)",
        'y = DepthToSpace<blocksize=2, mode="CRD">(x)',
        "y = SpaceToDepth<blocksize=2>(x)",
        "y = Resize(x, , , sizes)",
        "a = Cast<to=1>(x) b = Dropout(a) y = Pad(b, pads, half)",
        "a = Sub(half, x) b = Div(a, half) y = Clip(b, , half)",
    ],
)
def test_float_nodes(client, save, nodes):
    indices = {"last": [-1], "first": [0], "one": [1], "back": [-2], "two": 2}
    shapes = {"sizes": [1, 8, 7, 4], "pads": [0, 1, 2, 0, 0, 0, 1, 3]}
    text = f"(float[1,8,4,6] x) => (float[] y) {{ {nodes} }}"
    model = parse(text, **indices, **shapes, half=0.5)
    assert_same_outputs(client, save(model), random_inputs(model))


def test_pytorch_s_own_quantization_leaves_no_copies(client, save):
    text = """(float[1,4,5,5] x) => (float[1,4,5,5] y, uint8[1,4,5,5] g) {
        a = QuantizeLinear(x, scale, zero)
        b = Cast<to=2>(a)
        c = DequantizeLinear(b, scale, zero)
        weights = DequantizeLinear(w, small)
        d = Conv(c, weights)
        e = Relu(d)
        f = QuantizeLinear(e, scale, zero)
        g = Cast<to=2>(f)
        h = DequantizeLinear(g, scale, zero)
        i = Add(h, c)
        j = QuantizeLinear(i, scale, zero)
        y = DequantizeLinear(j, scale, zero)
    }"""
    w = np.random.default_rng(0).integers(-64, 64, (4, 4, 1, 1), np.int8)
    model = parse(text, w=w, scale=0.125, small=1 / 64, zero=np.uint8(100))
    path = save(model)
    assert_same_outputs(client, path, random_inputs(model))
    layers = [node.WhichOneof("layer") for node in convert(path, outputs=["y"]).nodes]
    assert layers == ["quantize", "conv", "elementwise", "dequantize"]


def test_conv_integer_at_any_size(client, save):
    text = """(uint8[N,4,H,W] x) => (int32[N,6,P,Q] sums, float[N,6,P,Q] y) {
        sums = ConvInteger<pads=[1,0,1,2], strides=[2,1], group=2>(x, w, zx, zw)
        biased = Add(sums, bias)
        reals = Cast<to=1>(biased)
        y = Mul(reals, scale)
    }"""
    w = np.random.default_rng(0).integers(0, 256, (6, 2, 3, 3), np.uint8)
    bias = np.arange(6, dtype=np.int32).reshape(6, 1, 1) * 1000
    model = parse(text, w=w, zx=np.uint8(7), zw=np.uint8(130), bias=bias, scale=0.01)
    assert_same_outputs(client, save(model), random_inputs(model, batch=2))


@pytest.mark.parametrize(
    "signs",
    [
        "s = Sign(x)",
        "p = GreaterOrEqual(x, zero) s = Where(p, one, minus)",
        "p = Sign(x) q = Add(p, tenth) s = Sign(q)",
        "p = Sign(x) q = Add(p, tenth) r = Sign(q) s = Pad(r, pads, one)",
    ],
)
def test_signs_before_a_convolution_make_it_binary(client, save, signs):
    text = f"""(float[N,16,6,6] x) => (float[N,8,P,Q] y) {{
        {signs}
        binary = Sign(w1)
        a = Conv<pads=[0,0,0,0]>(s, binary)
        b = BatchNormalization(a, gamma, beta, beta, variance)
        c = Sign(b)
        d = Conv<pads=[1,1,1,1]>(c, w2)
        e = Add(d, b)
        y = PRelu(e, slopes)
    }}"""
    rng = np.random.default_rng(1)
    model = parse(
        text,
        w1=(8, 16, 3, 3),
        w2=rng.choice([-1, 1], (8, 8, 3, 3)) * rng.random((8, 1, 1, 1)),
        gamma=(8,),
        beta=(8,),
        variance=np.linspace(50, 200, 8),
        slopes=(8, 1, 1),
        pads=[0, 0, 1, 1] * 2,
        zero=0.0,
        one=1.0,
        minus=-1.0,
        tenth=0.1,
    )
    path, inputs = save(model), random_inputs(model, batch=2)
    layers = {node.WhichOneof("layer") for node in convert(path).nodes}
    assert layers == {"binary_conv", "elementwise"}
    # The patterns disagree about zero.
    inputs["x"][..., ::3] = 0
    assert_same_outputs(client, path, inputs, tolerance=1e-5)


def test_external_data(save):
    path = save(residual(), "qdq")
    expected = convert(path)
    external = {"save_as_external_data": True, "size_threshold": 0, "location": "data"}
    assert convert(save(onnx.load(path), **external)) == expected
    path.with_name("data").unlink()
    with pytest.raises(ModelError, match="external data"):
        convert(path)


def with_unsupported_ends():
    text = """(float[1,3,8,8] x) => (float[1,4,12,12] y) {
        a = LRN<size=3>(x)
        b = Conv(a, w1)
        c = Relu(b)
        d = Resize<mode="cubic">(c, , twice)
        y = Hardmax<axis=1>(d)
    }"""
    return parse(text, w1=(4, 3, 3, 3), twice=[1.0, 1, 2, 2])


def test_one_message_lists_every_unsupported_node(save, capsys):
    path = save(with_unsupported_ends())
    assert main([str(path), "-o", str(path.with_suffix(".qconv"))]) == 1
    assert capsys.readouterr().err.splitlines()[:4] == [
        f"qconv-import: {path}: 3 unsupported nodes:",
        "  LRN at '/a/LRN'",
        "  Resize at '/d/Resize': mode: got 'cubic', expected 'nearest' or 'linear'",
        "  Hardmax at '/y/Hardmax'",
    ]
    assert not path.with_suffix(".qconv").exists()


def test_a_cut_leaves_them_out(client, save):
    source = with_unsupported_ends()
    expected, _ = run(source, random_inputs(source), ["a", "c"])
    model = convert(save(source), inputs=["a"], outputs=["c"])
    actual = client.run(model, {"a": expected["a"]}, device="cpu").outputs["c"]
    np.testing.assert_allclose(actual, expected["c"], 1e-5, 1e-5, strict=True)


@each_form
def test_a_cut_gives_an_8_bit_input(client, save, form):
    path, inputs = save(residual(), form), random_inputs(residual())
    source = onnx.load(path)
    (name,) = (node.output[0] for node in source.graph.node if "x" in node.input)
    expected, _ = run(source, inputs, [name])
    actual = client.run(convert(path, inputs=[name]), expected[name], device="cpu")
    np.testing.assert_array_equal(actual.output, expected["y"], strict=True)


@pytest.mark.parametrize(
    ("batch", "node"),
    [
        ("N", "Reshape(x, rows)"),
        (2, "Transpose<perm=[1,0,2,3]>(x)"),
        ("N", "Transpose<perm=[1,0,2,3]>(x)"),
        (1, "Concat<axis=0>(x, x)"),
        (1, "ReduceMean(x)"),
        (1, "Softmax<axis=0>(x)"),
        (1, "Add(x, pair)"),
    ],
)
def test_a_node_that_would_mix_images_is_refused(save, batch, node):
    text = f"(float[{batch},4,2,2] x) => (float[] y) {{ y = {node} }}"
    with pytest.raises(ModelError, match="1 unsupported node"):
        convert(save(parse(text, rows=[4, 4], pair=(2, 1, 1, 1))))


def test_a_damaged_file_is_imported_or_refused(save):
    path = save(gated(), "qoperator")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    refusals = 0
    for place in rng.integers(len(whole), size=150):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            convert(path)
        except ModelError:
            refusals += 1
    assert refusals
