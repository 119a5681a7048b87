"""Dynamic-range layers, the heads of networks and open sizes, against LiteRT."""

import numpy as np
import pytest
import tflite_runtimes
from devices import run_everywhere
from tflite_files import ModelFile

from qconv.importer import tflite
from qconv.importer.errors import ModelError

RANDOM = np.random.default_rng(0)


@pytest.fixture
def compare(client, tmp_path):
    """On three images, with `shape` for an open input. Gives the node kinds."""

    def run(file, tolerance=0.0, shape=None):
        (path := tmp_path / "model.tflite").write_bytes(source := file.to_bytes())
        model = tflite.convert(path)
        images = [tflite_runtimes.random_inputs(source, seed) for seed in range(3)]
        if shape:
            images = [{"t0": RANDOM.normal(0, 1, shape).astype("f4")} for _ in range(3)]
        results = run_everywhere(client, model, images)
        for image, outputs in zip(images, results, strict=True):
            expected = tflite_runtimes.run(source, image)
            for name, values in outputs.items():
                wanted = expected[name]
                assert values.dtype == wanted.dtype
                assert values.shape in (wanted.shape, (1, *wanted.shape))
                np.testing.assert_allclose(
                    values.reshape(wanted.shape).astype(float),
                    wanted,
                    tolerance if values.dtype == np.float32 else 0,
                    tolerance,
                    err_msg=name,
                )
        return {node.WhichOneof("layer") for node in model.nodes}

    return run


def start(shape, dtype="float32", scale=0.05, zero_point=-7):
    file = ModelFile()
    return file, file.input(file.tensor(shape, dtype, scale, zero_point))


def floats(file):
    return file.tensor([], "float32")


def weights(file, shape, axis=None):
    scales = RANDOM.uniform(0.001, 0.01, 1 if axis is None else shape[axis])
    values = RANDOM.integers(-127, 128, shape).astype(np.int8)
    return file.constant(values, scales, axis=axis or 0)


def bias(file, count):
    return file.constant(RANDOM.normal(0, 1, count).astype(np.float32))


@pytest.mark.parametrize(
    ("kind", "shape", "axis"),
    [
        ("CONV_2D", [6, 3, 3, 6], None),
        ("CONV_2D", [6, 3, 3, 6], 0),
        ("DEPTHWISE_CONV_2D", [1, 3, 3, 6], 3),
    ],
)
def test_dynamic_range_convolutions(compare, kind, shape, axis):
    file, x = start([1, 9, 8, 6])
    inputs = [x, weights(file, shape, axis), bias(file, 6)]
    options = "Conv2D" if kind == "CONV_2D" else "DepthwiseConv2D"
    window = {"strideH": 2, "strideW": 1, "fusedActivationFunction": 3}
    file.add(kind, inputs, floats(file), options, **window)
    assert compare(file) == {"conv"}


@pytest.mark.parametrize(("asymmetric", "axis"), [(0, None), (1, None), (1, 0)])
def test_dynamic_range_fully_connected(compare, asymmetric, axis):
    file, x = start([1, 5, 40])
    inputs = [x, weights(file, [7, 40], axis), bias(file, 7)]
    options = {"keepNumDims": True, "asymmetricQuantizeInputs": asymmetric}
    file.add("FULLY_CONNECTED", inputs, floats(file), "FullyConnected", **options)
    assert compare(file) == {"fully_connected"}


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("adjoint", [False, True])
def test_batch_matmul(compare, dtype, adjoint):
    file, x = start([1, 2, 20, 20], dtype)
    other = file.input(file.tensor([1, 2, 20, 20], dtype, 0.03, 9))
    for operand in [other, weights(file, [20, 20])][: 2 if dtype == "int8" else 1]:
        options = {"adjX": adjoint and operand == other, "adjY": adjoint}
        y = file.tensor([], dtype, 0.9, 3)
        file.add("BATCH_MATMUL", [x, operand], y, "BatchMatMul", **options)
    assert "mat_mul" in compare(file, 0 if dtype == "int8" else 2e-5)


@pytest.mark.parametrize(
    "kind",
    ["ABS", "CEIL", "EXP", "FLOOR", "GELU", "LOG", "NEG", "RSQRT", "SQRT", "TANH"],
)
def test_float_functions(compare, kind):
    file, x = start([1, 50])
    if kind in ("LOG", "RSQRT", "SQRT"):
        x = file.add("SQUARE", [x], floats(file))
    file.add(kind, [x], floats(file), "Gelu" * (kind == "GELU"))
    assert compare(file, 2e-6)


@pytest.mark.parametrize("kind", ["ABS", "EXP", "GELU", "RSQRT"])
def test_int8_functions(compare, kind):
    file, x = start([1, 2000], "int8", zero_point=-128 if kind == "RSQRT" else 9)
    y = file.tensor([], "int8", 0.031, -100)
    file.add(kind, [x], y, "Gelu" * (kind == "GELU"))
    assert compare(file) == {"table"}


@pytest.mark.parametrize(("dtype", "tolerance"), [("int8", 1), ("float32", 0)])
def test_squared_difference(compare, dtype, tolerance):
    file, x = start([1, 6, 50], dtype)
    means = file.input(file.tensor([1, 6, 1], dtype, 0.02, 5))
    file.add("SQUARED_DIFFERENCE", [x, means], file.tensor([], dtype, 0.2, -128))
    assert compare(file, tolerance)


def test_the_index_arithmetic_of_a_pose_head(compare):
    file, x = start([1, 6, 5, 4], "int8")

    def like():
        return file.tensor([], "int8", 0.05, -7)

    def whole(kind, *inputs, options="", **values):
        y = file.tensor([], "int32")
        return file.add(kind, list(inputs), y, options, **values)

    maps = file.add("RESHAPE", [x, file.integers([30, 4])], like())
    best = whole("ARG_MAX", maps, file.integers(0), options="ArgMax", outputType=2)
    row = whole("FLOOR_DIV", best, file.integers(5))
    column = whole("FLOOR_MOD", best, file.integers(5))
    parts = [file.integers([0] * 4), row, column, file.integers(range(4))]
    places = whole("PACK", *parts, options="Pack", valuesCount=4, axis=1)
    file.add("GATHER_ND", [x, places], like())
    file.add("GATHER", [x, column], like(), "Gather", axis=2)
    file.add("GATHER", [x, file.integers([3, 0])], like(), "Gather", axis=3)
    below = whole("SUB", row, file.integers(9), options="Sub")
    file.add(
        "CAST", [whole("DIV", below, file.integers(2), options="Div")], floats(file)
    )
    whole("FLOOR_DIV", below, file.integers(2))
    assert {"gather", "cast"} <= compare(file)


def detector(dtype, **changes):
    file, encodings = start([1, 300, 4], dtype, 0.02, 128)
    scores = file.input(file.tensor([1, 300, 6], dtype, 1 / 256, 0))
    codes = RANDOM.integers(30, 200, (300, 4))
    values = codes.astype(dtype) if dtype == "uint8" else (codes / 256).astype(dtype)
    options = {
        **{"max_detections": 20, "max_classes_per_detection": 1, "num_classes": 5},
        **{"nms_score_threshold": 0.4, "nms_iou_threshold": 0.5},
        **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 6.0},
    }
    inputs = [encodings, scores, file.constant(values, 1 / 256)]
    outputs = [floats(file) for _ in range(4)]
    file.add_custom(
        "TFLite_Detection_PostProcess", inputs, outputs, **options | changes
    )
    return file


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("regular", [False, True])
def test_detection_post_process(compare, dtype, regular):
    file = detector(dtype, use_regular_nms=regular, detections_per_class=3)
    assert "detect_boxes" in compare(file)


def test_several_classes_a_detection_are_refused(compare):
    with pytest.raises(ModelError, match="max_classes_per_detection: got 2"):
        compare(detector("uint8", max_classes_per_detection=2))


def test_the_magnitudes_of_a_spectrum(compare):
    file, x = start([1, 3, 1, 60])
    waves = file.add(
        "RFFT2D", [x, file.integers([1, 64])], file.tensor([], "complex64")
    )
    rows = [waves, file.integers([1, 3, 33])]
    waves = file.add("RESHAPE", rows, file.tensor([], "complex64"))
    file.add("COMPLEX_ABS", [waves], floats(file))
    assert compare(file, 2e-5)


def blocks(file, x):
    file.add("DEPTH_TO_SPACE", [x], floats(file), "DepthToSpace", blockSize=2)
    file.add("SPACE_TO_DEPTH", [x], floats(file), "SpaceToDepth", blockSize=2)


def parts(file, x):
    halves = [floats(file), floats(file)]
    file.add("SPLIT", [file.integers(3), x], halves, "Split", numSplits=2)
    bounds = [file.integers(v) for v in ([0, 1, 0, 0], [0, 0, -1, 0], [1, 2, 1, 1])]
    file.add("STRIDED_SLICE", [x, *bounds], floats(file), "StridedSlice", endMask=11)
    file.add("TRANSPOSE", [x, file.integers([0, 2, 1, 3])], floats(file))


def flattened(file, x):
    rows = file.add("RESHAPE", [x, file.integers([1, -1, 4])], floats(file))
    file.add("CONCATENATION", [rows, rows], floats(file), "Concatenation", axis=1)


def by_its_own_shape(file, x):
    def sizes(count, kind, inputs, options="", **values):
        return file.add(kind, inputs, file.tensor([count], "int32"), options, **values)

    shape = sizes(4, "SHAPE", [x], "Shape", outType=2)
    sides = sizes(2, "SLICE", [shape, file.integers([1]), file.integers([2])])
    doubled = sizes(2, "MUL", [sides, file.integers([2, 3])], "Mul")
    file.add(
        "RESIZE_NEAREST_NEIGHBOR", [x, doubled], floats(file), "ResizeNearestNeighbor"
    )
    pieces = [file.integers([1]), sides, file.integers([2, 4])]
    split = sizes(5, "CONCATENATION", pieces, "Concatenation")
    groups = file.add("RESHAPE", [x, split], floats(file))
    swapped = file.add(
        "TRANSPOSE", [groups, file.integers([0, 1, 2, 4, 3])], floats(file)
    )
    file.add("RESHAPE", [swapped, shape], floats(file))


@pytest.mark.parametrize("build", [blocks, parts, flattened, by_its_own_shape])
def test_open_sizes(compare, build):
    file, x = start([1, 4, 4, 8])
    file.graph.tensors[x].shapeSignature = [1, -1, -1, 8]
    build(file, x)
    for shape in [(1, 6, 4, 8), (1, 2, 10, 8)]:
        assert "rearrange" in compare(file, shape=shape)


def test_an_open_size_is_no_number_to_compute_with(compare):
    file, x = start([1, 4, 4, 4])
    file.graph.tensors[x].shapeSignature = [1, -1, -1, 4]
    shape = file.add("SHAPE", [x], file.tensor([4], "int32"), "Shape", outType=2)
    file.add("MUL", [x, file.add("CAST", [shape], floats(file))], floats(file), "Mul")
    with pytest.raises(ModelError, match="--shape"):
        compare(file)


def test_a_product_that_overflows_in_litert_is_lost_in_a_sum(compare):
    file, x = start([1, 64], "uint8", zero_point=124)
    dead = file.add("MUL", [x, x], file.tensor([1, 64], "uint8", 1e-35), "Mul")
    file.add("ADD", [x, dead], file.tensor([1, 64], "uint8", 0.06, 120), "Add")
    compare(file)
