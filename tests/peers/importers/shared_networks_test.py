"""Imports whole networks whose operators take several nodes, or are binary."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import tflite_runtimes
from devices import run_everywhere
from onnx_comparison import inexact_operators, run
from onnx_files import random_inputs

from qconv.importer import onnx as onnx_importer
from qconv.importer import tflite

DATA = os.environ.get("QCONV_TEST_DATA")
FOLDER = Path(DATA or "") / "networks"

pytestmark = pytest.mark.skipif(not DATA, reason="needs QCONV_TEST_DATA")


@pytest.mark.parametrize("name", ["audio_1d", "convnext_atto", "yolo11n"])
def test_equals_onnx_runtime(client, name):
    source = onnx.load(path := FOLDER / f"{name}.onnx")
    images = [random_inputs(source, seed) for seed in range(3)]
    actual, *_ = run_everywhere(client, onnx_importer.convert(path), images)
    expected, _ = run(source, images[0])
    for output, values in actual.items():
        np.testing.assert_array_equal(values, expected[output], strict=True)


def test_unet_differs_only_where_onnx_runtime_computes_in_floats(client):
    source = onnx.load(path := FOLDER / "unet.onnx")
    images = [random_inputs(source, seed) for seed in range(3)]
    run_everywhere(client, onnx_importer.convert(path), images)
    assert set(inexact_operators(client, path, images[0])) <= {"ConvTranspose"}


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("kws_dynamic_range", 1e-5), ("movenet_lightning", 0), ("ssd_mobilenet_v1", 0)],
)
def test_equals_litert(client, name, tolerance):
    file = (path := FOLDER / f"{name}.tflite").read_bytes()
    images = [tflite_runtimes.random_inputs(file, seed) for seed in range(3)]
    actual, *_ = run_everywhere(client, tflite.convert(path), images)
    expected = tflite_runtimes.run(file, images[0])
    for output, values in actual.items():
        np.testing.assert_allclose(
            values.ravel(), expected[output].ravel(), 0, tolerance
        )


@pytest.mark.parametrize("name", ["larq_plain", "larq_lce"])
def test_both_forms_of_a_larq_network_equal_litert(client, name):
    plain = (FOLDER / "larq_plain.tflite").read_bytes()
    inputs = tflite_runtimes.random_inputs(plain, 0)
    *_, expected = tflite_runtimes.run(plain, inputs).values()
    model = tflite.convert(FOLDER / f"{name}.tflite")
    assert sum(node.HasField("binary_conv") for node in model.nodes) == 2
    actual = client.run(model, *inputs.values(), device="cpu").output
    # Rounding may flip a few of the signs.
    np.testing.assert_allclose(actual, expected, 0.05, 1e-30)
