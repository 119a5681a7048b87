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
# The models that need what qconv lacks, each with words of its refusal.
UNSUPPORTED = {
    "conv_1d": "Conv at",
    "depth_to_space_at_open_size": "it needs a fixed height and width",
    "dynamic_quantization": "expected static quantization",
    "float16_scales": "got float16, expected float32",
    "int8_weights_only": "is a constant",
    "split_at_open_size": "it needs a fixed height and width",
    "squeeze_without_axes": "but the batch",
}

pytestmark = pytest.mark.skipif(not DATA, reason="needs QCONV_TEST_DATA")


def test_the_models_are_there():
    assert {path.stem for path in MODELS} > UNSUPPORTED.keys()


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_gives_the_stored_answer(client, tmp_path, capsys, path, device):
    status = main([str(path), "-o", str(file := tmp_path / "model.qconv")])
    if path.stem in UNSUPPORTED:
        assert status == 1
        assert UNSUPPORTED[path.stem] in capsys.readouterr().err
        return
    assert status == 0
    arrays = {"input": {}, "output": {}}
    for key, values in np.load(path.with_suffix(".npz")).items():
        role, name = key.split(":", 1)
        arrays[role][name] = values
    result = client.run(qconv.load_model(file), arrays["input"], device=device)
    assert result.stats.device.startswith(device)
    assert not result.warnings
    assert result.outputs.keys() == arrays["output"].keys()
    for name, values in result.outputs.items():
        np.testing.assert_array_equal(values, arrays["output"][name], name, strict=True)
