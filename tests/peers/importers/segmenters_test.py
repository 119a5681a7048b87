"""Bilinear resizing and arg-max, alone and in whole networks, against the runtimes."""

import itertools
import os
from pathlib import Path

import numpy as np
import onnx
import onnx_comparison
import pytest
import tflite_runtimes
import tritonclient.grpc as triton
from onnx_files import parse, random_inputs
from PIL import Image
from tflite_cases import Case

import qconv
from qconv import v1
from qconv.importer import onnx as onnx_importer
from qconv.importer import tflite
from qconv.importer.errors import ModelError

DATA = os.environ.get("QCONV_TEST_DATA")
NETWORKS = Path(DATA or "") / "networks"
SIZES = [(18, 14), (72, 56), (4, 29), (1, 3), (9, 10), (9, 7), (41, 1)]

needs_data = pytest.mark.skipif(not DATA, reason="needs QCONV_TEST_DATA")
each_device = pytest.mark.parametrize("device", ["cpu", "opencl"])
each_tflite_kernel = pytest.mark.parametrize(
    ("match", "dtype"),
    [
        (match, dtype)
        for match in ["litert", "tflite-micro", "xnnpack"]
        for dtype in ["int8", "uint8", "float32"]
        if (match, dtype) != ("tflite-micro", "uint8")
    ],
)


def assert_gives(client, model, inputs, device, expected):
    result = client.run(model, inputs, device=device)
    assert result.stats.device.startswith(device)
    assert not any("fall" in warning for warning in result.warnings)
    assert result.outputs.keys() == expected.keys()
    for name, values in result.outputs.items():
        np.testing.assert_array_equal(values, expected[name], name, strict=True)


def import_case(case, folder, match="litert"):
    (path := folder / "model.tflite").write_bytes(case.to_bytes())
    return tflite.convert(path, match=match)


def import_onnx(source, folder):
    onnx.save(source, path := folder / "model.onnx")
    return onnx_importer.convert(path)


def check_onnx(client, folder, device, source, inputs=None):
    inputs = inputs or random_inputs(source)
    expected, _ = onnx_comparison.run(source, inputs)
    assert_gives(client, import_onnx(source, folder), inputs, device, expected)


def with_ties_and_nan(shape, dtype):
    values = [-3, 0, 5] if dtype != "float32" else [-0.0, 0, 1, -np.inf, np.nan]
    return np.random.default_rng(0).choice(values, shape).astype(dtype)


@each_device
@each_tflite_kernel
def test_tflite_bilinear(client, tmp_path, device, match, dtype):
    m = Case(dtype, 0)
    for x in m.source([1, 9, 7, 5]), m.source([1, 1, 1, 5]):
        for size, options in itertools.product(
            SIZES, [{}, {"alignCorners": True}, {"halfPixelCenters": True}]
        ):
            inputs, y = [x, m.integers(size)], m.like(x, [1, *size, 5])
            m.add("RESIZE_BILINEAR", inputs, y, "ResizeBilinear", **options)
    inputs = tflite_runtimes.random_inputs(m.to_bytes(), 0)
    expected = tflite_runtimes.run(m.to_bytes(), inputs, match)
    assert_gives(client, import_case(m, tmp_path, match), inputs, device, expected)


@each_device
@each_tflite_kernel
def test_tflite_arg_max(client, tmp_path, device, match, dtype):
    m, inputs = Case(dtype, 0), {}
    index_types = {"int32": 2} if match == "tflite-micro" else {"int32": 2, "int64": 4}
    for shape in [1, 5, 6, 21], [1, 4, 9, 1], [1, 3, 40]:
        x = m.source(shape)
        values = inputs[f"t{x}"] = with_ties_and_nan(shape, dtype)
        # LiteRT has no one rule for NaN along a short innermost axis.
        if shape[-1] == 1 and match != "tflite-micro":
            values[np.isnan(values)] = 0
        for kind, axis, (index_type, code) in itertools.product(
            ["Max", "Min"], [1, -2, -1], index_types.items()
        ):
            y = m.tensor(np.delete(shape, axis), index_type)
            operands = [x, m.integers([axis])]
            m.add(f"ARG_{kind.upper()}", operands, y, f"Arg{kind}", outputType=code)
    expected = tflite_runtimes.run(m.to_bytes(), inputs, match)
    assert_gives(client, import_case(m, tmp_path, match), inputs, device, expected)


@pytest.mark.parametrize("batch", [1, 3])
def test_tflite_classes_can_be_reshaped(client, tmp_path, batch):
    m = Case("int8", 0)
    x, y = m.source([batch, 100]), m.tensor([batch], "int64")
    m.add("ARG_MAX", [x, m.integers([1])], y, "ArgMax", outputType=4)
    m.add("EXPAND_DIMS", [y, m.integers(1)], m.tensor([batch, 1], "int64"))
    scores = m.values([batch, 100])
    output = client.run(import_case(m, tmp_path), scores).output
    np.testing.assert_array_equal(output, scores.argmax(1)[:, None], strict=True)


@each_device
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("form", ["float", "uint8", "int8", "QDQ", "requantized"])
def test_onnx_bilinear(client, tmp_path, device, form, layout):
    def shape(height, width, channels=5):
        image = (
            [channels, height, width] if layout == "NCHW" else [height, width, channels]
        )
        return [1, *image]

    is_qdq = form in ("QDQ", "requantized")
    constants = {"s": 0.037, "z": np.uint8(101), "t": 0.037 if form == "QDQ" else 0.05}
    constants |= {f"size{i}": shape(*size) for i, size in enumerate(SIZES)}
    constants |= {
        "up": shape(2.0, 1.7, 1),
        "down": shape(0.15, 0.5, 1),
        "same": shape(1.05, 1.1, 1),
    }
    operands = [*(f", size{i}" for i in range(len(SIZES))), "up", "down", "same"]
    modes = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    lines, outputs = [], []
    for i, (mode, operand) in enumerate(itertools.product(modes, operands)):
        resize = f'Resize<mode="linear", coordinate_transformation_mode="{mode}">'
        if is_qdq:
            lines.append(f"x{i} = DequantizeLinear(x, s, z)")
            lines.append(f"r{i} = {resize}(x{i}, , {operand})")
            lines.append(f"y{i} = QuantizeLinear(r{i}, t, z)")
        else:
            lines.append(f"y{i} = {resize}(x, , {operand})")
        outputs.append(f"y{i}")
    dtype = "uint8" if is_qdq else form
    results = ", ".join(f"{dtype}[A,B,C,D] {name}" for name in outputs)
    text = f"({dtype}{shape(9, 7)} x) => ({results}) {{ {' '.join(lines)} }}"
    check_onnx(client, tmp_path, device, parse(text, **constants))


@each_device
@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (9, 'Upsample<mode="linear">(x, up)'),
        (10, 'Resize<mode="linear">(x, down)'),
        (17, 'Resize<mode="linear">(x, , , size)'),
        (17, 'Resize<coordinate_transformation_mode="pytorch_half_pixel">(x, , down)'),
    ],
)
def test_onnx_resize_at_an_open_size(client, tmp_path, device, opset, node):
    text = f"(float[1,3,H,W] x) => (float[1,3,A,B] y) {{ y = {node} }}"
    source = parse(
        text, opset, up=[1, 1, 2.5, 3], down=[1, 1, 0.1, 0.6], size=[1, 3, 5, 20]
    )
    check_onnx(client, tmp_path, device, source)


@each_device
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("shape", [[2, 40], [1, 3, 7], [2, 21, 5, 6], [1, 2, 3, 4, 5]])
def test_onnx_arg_max(client, tmp_path, device, dtype, shape):
    cases = itertools.product(["Max", "Min"], range(1, len(shape)), [0, 1], [0, 1])
    lines = [
        f"y{i} = Arg{kind}<axis={axis}, keepdims={keep}, select_last_index={last}>(x)"
        for i, (kind, axis, keep, last) in enumerate(cases)
    ]
    results = ", ".join(f"int64[] y{i}" for i in range(len(lines)))
    text = (
        f"({dtype.removesuffix('32')}{shape} x) => ({results}) {{ {' '.join(lines)} }}"
    )
    check_onnx(
        client, tmp_path, device, parse(text), {"x": with_ties_and_nan(shape, dtype)}
    )


def classes(keep):
    text = f"""(uint8[1,21,H,W] x) => (int64[] y, int32[] narrow) {{
        real = DequantizeLinear(x, s)
        y = ArgMax<axis=1, keepdims={keep}>(real)
        narrow = Cast<to=6>(y)
    }}"""
    return parse(text, s=0.1)


@each_device
def test_an_open_size_needs_keepdims(client, tmp_path, device):
    check_onnx(client, tmp_path, device, classes(keep=1))
    with pytest.raises(ModelError, match="it needs a fixed height and width"):
        import_onnx(classes(keep=0), tmp_path)


def test_int64_reaches_files_and_the_inference_protocol(
    client, address, shell, tmp_path
):
    indices = np.array([[-(2**62) - 1, 2**40 + 3, 7]])
    model = v1.Model(
        name="reversed",
        inputs=[{"name": "x", "data_type": v1.DATA_TYPE_INT64, "shape": [1, 3]}],
        nodes=[
            {
                "inputs": ["x"],
                "output": "y",
                "slice": {"starts": [2], "sizes": [3], "steps": [-1]},
            }
        ],
        outputs=["y"],
    )
    qconv.save_model(model, tmp_path / "m.qconv")
    np.save(tmp_path / "x.npy", indices)
    shell(
        "qconv run --model=m.qconv --input=x.npy --output=y.npy --dump=dump", tmp_path
    )
    dumped = [np.load(path) for path in (tmp_path / "dump").rglob("*.npy")]
    assert any(np.array_equal(array, indices[:, ::-1]) for array in dumped)
    served = client.create_model(model)
    x = triton.InferInput("x", [1, 3], "INT64").set_data_from_numpy(indices)
    options = [("grpc.enable_http_proxy", 0)]
    with triton.InferenceServerClient(address, channel_args=options) as stock:
        inferred = stock.infer("reversed", [x]).as_numpy("y")
    client.delete_model(served)
    for output in np.load(tmp_path / "y.npy"), inferred:
        np.testing.assert_array_equal(output, indices[:, ::-1], strict=True)


@needs_data
@each_device
@pytest.mark.parametrize("match", ["litert", "xnnpack"])
def test_deeplab_gives_its_runtimes_bytes(client, device, match):
    path = NETWORKS / "deeplabv3_dm05.tflite"
    ((name, noise),) = tflite_runtimes.random_inputs(path.read_bytes(), 0).items()
    photograph = Image.open(NETWORKS.parent / "models/grace_hopper.bmp")
    inputs = {name: np.asarray(photograph.resize(noise.shape[1:3]))[None]}
    model = tflite.convert(path, match=match)
    expected = tflite_runtimes.run(path.read_bytes(), inputs, match)
    (output,) = model.outputs
    assert len(np.unique(expected[output])) > 1
    assert_gives(client, model, inputs, device, {output: expected[output]})
    if match == "litert":
        everything = v1.Inspection(all_tensors=True)
        result = client.run(model, inputs, device=device, inspection=everything)
        tflite_runtimes.assert_same(result, expected)


@needs_data
@each_device
def test_lraspp_gives_its_runtimes_bytes(client, device):
    source = onnx.load(path := NETWORKS / "lraspp.onnx")
    inputs = random_inputs(source)
    expected, _ = onnx_comparison.run(source, inputs)
    assert_gives(client, onnx_importer.convert(path), inputs, device, expected)
