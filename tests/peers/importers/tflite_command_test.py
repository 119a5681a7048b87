"""`qconv-import` on TFLite files: names, cuts, unsupported nodes and damage."""

import numpy as np
import pytest
import tflite_runtimes
from tflite_files import ModelFile

from qconv import load_model, v1
from qconv.importer import tflite
from qconv.importer.command import main
from qconv.importer.errors import ModelError

SHAPE = [1, 4, 4, 2]


def named(file, name, shape=SHAPE, dtype="int8"):
    index = file.tensor(shape, dtype, 0.1, 3)
    file.graph.tensors[index].name = name
    return index


def backbone():
    """From "image", by way of "conv" and "sum", to "rows"."""
    file = ModelFile()
    x = file.input(named(file, "image"))
    weights = file.constant(np.arange(-18, 18, dtype=np.int8).reshape(2, 3, 3, 2), 0.01)
    inputs = [x, weights, file.constant(np.array([5, -7], np.int32), 0.001)]
    conv = file.add(
        "CONV_2D", inputs, named(file, "conv"), "Conv2D", strideH=1, strideW=1
    )
    total = file.add("ADD", [conv, conv], named(file, "sum"), "Add")
    rows = named(file, "rows", [1, 8, 4])
    file.add("RESHAPE", [total, file.integers([1, 8, 4])], rows)
    return file, total


def detector():
    file, total = backbone()
    large = named(file, "large", [1, 9, 9, 2])
    inputs = [total, file.integers([9, 9])]
    both = {"alignCorners": True, "halfPixelCenters": True}
    file.add("RESIZE_BILINEAR", inputs, large, "ResizeBilinear", **both)
    file.add("WHERE", [large], named(file, "places", [], "int64"))
    # Its shape is unknown, so the node that follows seems malformed.
    boxes = file.add("CUSTOM", [total], named(file, "boxes", []))
    file.model.operatorCodes[-1].customCode = "PosenetDecoderOp"
    file.add("RESHAPE", [boxes, file.integers([10, 4])], named(file, "ten", [10, 4]))
    return file.to_bytes()


@pytest.fixture
def command(tmp_path, capsys):
    """Gives the model, or what the command printed if it failed."""

    def run(data, *flags, name="model.tflite"):
        source, target = tmp_path / name, tmp_path / "model.qconv"
        if data is not None:
            source.write_bytes(data)
        if main([str(source), "-o", str(target), *flags]) == 0:
            return load_model(target)
        assert not target.exists()
        return capsys.readouterr().err.replace(f"{tmp_path}/", "")

    return run


def test_names_shapes_and_layouts_are_kept(client, command):
    info = client.create_model(command(backbone()[0].to_bytes())).info
    (image,), (rows,) = info.inputs, info.outputs
    assert (image.name, image.shape) == ("image", [-1, 4, 4, 2])
    assert (image.layout, image.data_type) == (v1.LAYOUT_NHWC, v1.DATA_TYPE_INT8)
    assert (rows.name, rows.shape) == ("rows", [-1, 8, 4])
    assert rows.quantization.zero_points == [3]


def test_empty_and_repeated_names_become_distinct(command):
    file, total = backbone()
    file.graph.tensors[total - 1].name, file.graph.tensors[total].name = "", "rows"
    model = command(file.to_bytes())
    assert [node.output for node in model.nodes] == ["tensor_3", "rows_4", "rows"]


def test_one_message_lists_every_unsupported_node(command):
    assert command(detector()).splitlines() == [
        "qconv-import: model.tflite: 3 unsupported nodes:",
        "  RESIZE_BILINEAR at 'large': align_corners with half_pixel_centers",
        "  WHERE at 'places'",
        "  CUSTOM 'PosenetDecoderOp' at 'boxes'",
        "These flags import the part before them:",
        "  --to=sum --to=rows",
    ]


def test_a_cut_graph_gives_the_same_tensors(client, command):
    whole = backbone()[0].to_bytes()
    inputs = tflite_runtimes.random_inputs(whole, 0)
    expected = tflite_runtimes.run(whole, inputs)
    head = client.run(command(detector(), "--to=rows", "--to=conv"), inputs)
    assert list(head.outputs) == ["rows", "conv"]
    tflite_runtimes.assert_same(head, {name: expected[name] for name in head.outputs})
    middle = command(detector(), "--from=conv", "--to=sum")
    result = client.run(middle, {"conv": expected["conv"]})
    np.testing.assert_array_equal(result.output, expected["sum"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--to=row", "--to: got 'row', expected a tensor of the model, such as 'rows'"),
        ("--to=sum --to=sum", "--to: got 'sum' twice"),
        ("--to=image", "got 'image', expected a tensor that a node computes"),
        ("--from=sum --to=conv", "--from: got 'sum', expected one that an output"),
    ],
)
def test_wrong_cuts(command, flags, message):
    assert message in command(detector(), *flags.split())


def test_wrap_sums_reaches_the_layers(command):
    file = backbone()[0].to_bytes()
    assert not command(file).nodes[0].conv.wrap_sums
    assert command(file, "--wrap-sums").nodes[0].conv.wrap_sums


def test_a_node_that_mixes_images_is_unsupported(command):
    file = ModelFile()
    x = file.input(named(file, "x", [2, 6]))
    file.add("RESHAPE", [x, file.integers([3, 4])], named(file, "y", [3, 4]))
    assert "RESHAPE at 'y': it mixes the 2 images" in command(file.to_bytes())


def test_wrong_files(command):
    assert "No such file" in command(None)
    assert "not a TFLite model" in command(b"")
    assert "not a TFLite model" in command(b"version https://git-lfs")
    assert "the file is damaged" in command(detector()[:200])
    assert "expected .tflite or .onnx" in command(detector(), name="model.pb")
    file, _ = backbone()
    file.graph.operators[0].builtinOptions.strideH = 0
    assert "CONV_2D at 'conv' is malformed" in command(file.to_bytes())


def test_any_damage_gives_a_model_or_a_model_error(tmp_path):
    whole, path = backbone()[0].to_bytes(), tmp_path / "model.tflite"
    random, refused = np.random.default_rng(0), 0
    for _ in range(300):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(8, len(whole), 2)] = random.choice([0, 1, 127, 255], 2)
        path.write_bytes(damaged)
        try:
            assert tflite.convert(path).nodes
        except ModelError:
            refused += 1
    assert 0 < refused < 300
