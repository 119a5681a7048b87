"""Imports generated models whose batch or image size needs care."""

import pytest
import tflite_runtimes
from tflite_cases import IMAGE, SAME, VALID, Case, generate, window

from qconv import v1
from qconv.importer import tflite
from qconv.importer.errors import ModelError


@pytest.mark.parametrize("default", [1, 6])
def test_a_free_height_and_width_stay_free(client, tmp_path, default):
    def build(m):
        x = m.source([1, default, default, 12])
        y = m.new([1, 1, 1, 12], 0.1)
        m.graph.tensors[x].shapeSignature = [-1, -1, -1, 12]
        inputs = [x, *m.weights(x, [12, 3, 3, 12])]
        m.add("CONV_2D", inputs, y, "Conv2D", **window())
        total = m.add("ADD", [x, y], m.new([1, 1, 1, 12], 0.1), "Add")
        m.add("MEAN", [total, m.integers([1, 2])], m.new([1, 12]), "Reducer")

    path = generate(build, "int8", tmp_path)
    model = client.create_model(tflite.convert(path))
    assert model.info.inputs[0].shape == [-1, -1, -1, 12]
    for shape in [IMAGE, [2, 5, 13, 12]]:
        inputs = {"t0": Case("int8", 0).values(shape)}
        result = client.run(model, inputs, inspection=v1.Inspection(all_tensors=True))
        expected = tflite_runtimes.run(path.read_bytes(), inputs)
        tflite_runtimes.assert_same(result, expected)


@pytest.mark.parametrize(
    "signature", [[-1], [1, -1], [1, -1, 4], [-1, 2, 2, -1], [1, -1, 2, 2, 3]]
)
def test_another_open_axis_is_refused(tmp_path, signature):
    def build(m):
        x = m.source([abs(size) for size in signature])
        m.graph.tensors[x].shapeSignature = signature
        m.add("RELU", [x], m.like(x, []))

    with pytest.raises(ModelError, match=r"the input at 't0': got the shape \[.*-1"):
        tflite.convert(generate(build, "int8", tmp_path))


@pytest.mark.parametrize(("kind", "values"), [("RESHAPE", [1, -1]), ("MEAN", [0, 1])])
def test_the_images_of_an_open_batch_never_mix(tmp_path, kind, values):
    def build(m):
        x = m.source()
        m.graph.tensors[x].shapeSignature = [-1, *IMAGE[1:]]
        m.add(kind, [x, m.integers(values)], m.like(x, []))

    with pytest.raises(ModelError, match=r"mixes the images.*--shape"):
        tflite.convert(generate(build, "int8", tmp_path))


@pytest.mark.parametrize(
    ("bounds", "options", "reason"),
    [
        ([[0, 6], [1, 5], [1, 1]], {"offset": True}, "misses the end"),
        ([[0, -20], [1, 3], [1, -1]], {"offset": True}, "misses the end"),
        ([[0], [1], [1]], {"offset": True}, "one index an axis"),
        ([[0, 2], [1, 3], [1, -1]], {"shrinkAxisMask": 2}, "negative stride"),
        ([[0, 0, 2], [1, 0, 5], [1, 1, 1]], {"ellipsisMask": 2}, "stands for no axis"),
    ],
)
def test_a_slice_without_one_meaning_is_refused(tmp_path, bounds, options, reason):
    def build(m):
        inputs = [x := m.source([1, 8]), *map(m.integers, bounds)]
        m.add("STRIDED_SLICE", inputs, m.like(x, []), "StridedSlice", **options)

    with pytest.raises(ModelError, match=reason):
        tflite.convert(generate(build, "int8", tmp_path))


@pytest.mark.parametrize(
    "masks", ["newAxis shrinkAxis", "ellipsis newAxis", "ellipsis shrinkAxis"]
)
def test_an_index_with_two_masks(client, tmp_path, masks):
    def build(m):
        bounds = map(m.integers, [[0, 2, 1], [1, 3, 4], [1, 1, 1]])
        inputs = [x := m.source([1, 8, 5]), *bounds]
        options = {f"{mask}Mask": 2 for mask in masks.split()}
        m.add("STRIDED_SLICE", inputs, m.like(x, []), "StridedSlice", **options)

    path = generate(build, "int8", tmp_path)
    inputs = {"t0": Case("int8", 0).values([1, 8, 5])}
    result = client.run(tflite.convert(path), inputs)
    tflite_runtimes.assert_same(result, tflite_runtimes.run(path.read_bytes(), inputs))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_dilation_by_way_of_the_batch(client, tmp_path, dtype):
    def build(m):
        x, block = m.source(), m.integers([2, 3])
        inputs = [x, block, m.integers([[2, 3], [3, 4]])]
        x = m.add("SPACE_TO_BATCH_ND", inputs, m.like(x, [6, 7, 5, 12]))
        inputs, y = [x, *m.weights(x, [1, 3, 3, 12], axis=3)], m.new([6, 5, 3, 12])
        options = window(VALID) | {"depthMultiplier": 1}
        m.add("DEPTHWISE_CONV_2D", inputs, y, "DepthwiseConv2D", **options)
        inputs, y = [y, *m.weights(y, [4, 1, 1, 12])], m.new([6, 5, 3, 4], 0.02)
        m.add("CONV_2D", inputs, y, "Conv2D", **window(SAME))
        inputs = [y, block, m.integers([[0, 1], [1, 0]])]
        m.add("BATCH_TO_SPACE_ND", inputs, m.like(y, [1, 9, 8, 4]))

    path = generate(build, dtype, tmp_path)
    inputs = tflite_runtimes.random_inputs(path.read_bytes(), 0)
    expected = tflite_runtimes.run(path.read_bytes(), inputs)
    result = client.run(tflite.convert(path), inputs)
    tflite_runtimes.assert_same(result, {n: expected[n] for n in result.outputs})


def test_a_batch_above_one_stays_fixed(client, tmp_path):
    def build(m):
        x = m.source([3, 2, 2, 6])
        inputs = [x, *m.weights(x, [5, 24])]
        m.add("FULLY_CONNECTED", inputs, m.new([3, 5], 0.1), "FullyConnected")

    path = generate(build, "int8", tmp_path)
    model = client.create_model(tflite.convert(path))
    assert model.info.outputs[0].shape == [3, 5]
    inputs = tflite_runtimes.random_inputs(path.read_bytes(), 0)
    expected = tflite_runtimes.run(path.read_bytes(), inputs)
    tflite_runtimes.assert_same(client.run(model, inputs), expected)
