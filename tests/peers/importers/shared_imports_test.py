"""Imports small models that are easy to misread, and checks their stored answers."""

import os
from pathlib import Path

import numpy as np
import pytest

import qconv
from qconv.importer.command import main

DATA = os.environ.get("QCONV_TEST_DATA")
FOLDER = Path(DATA or "") / "imports"
MODELS = sorted([*FOLDER.glob("*.onnx"), *FOLDER.glob("*.tflite")])

pytestmark = pytest.mark.skipif(not DATA, reason="needs QCONV_TEST_DATA")


def test_the_models_are_there():
    assert "dynamic_quantization" in {path.stem for path in MODELS}


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_gives_the_stored_answer(client, tmp_path, path, device):
    arrays = {"input": {}, "output": {}}
    for key, values in np.load(path.with_suffix(".npz")).items():
        role, name = key.split(":", 1)
        arrays[role][name] = values
    arguments = [str(path), "-o", str(file := tmp_path / "model.qconv")]
    assert main(arguments) == 0
    result = client.run(qconv.load_model(file), arrays["input"], device=device)
    assert result.stats.device.startswith(device)
    assert not result.warnings
    assert result.outputs.keys() == arrays["output"].keys()
    for name, values in result.outputs.items():
        expected = arrays["output"][name]
        # The batch axis stays where a model squeezes it away.
        actual = values[0] if values.ndim > expected.ndim else values
        np.testing.assert_allclose(actual, expected, 1e-6, err_msg=name, strict=True)
