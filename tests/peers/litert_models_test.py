"""Imports whole public models, and compares them with their own runtimes."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tflite_runtimes
from ai_edge_litert import schema_py_generated as schema
from PIL import Image
from tflite_files import pack

from qconv import load_model, v1
from qconv.importer import tflite
from qconv.importer.command import main

PACKAGE = Path(__file__).resolve().parents[2] / "client/python"
FOLDER = Path(os.environ.get("QCONV_TEST_DATA", "")) / "models"
MODELS = sorted(FOLDER.glob("*.tflite"))
MOBILENETS = [path for path in MODELS if "mobilenet_v2" in path.name]
PHOTOGRAPH = FOLDER / "grace_hopper.bmp"

pytestmark = pytest.mark.skipif(not MODELS, reason="needs QCONV_TEST_DATA")


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


@functools.cache
def for_litert(path):
    """LiteRT refuses the stray quantized_dimension of person_detect's biases."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    for tensor in model.subgraphs[0].tensors:
        if len(tensor.shape) == 1 and tensor.quantization:
            tensor.quantization.quantizedDimension = 0
    return pack(model)


@functools.cache
def three_inputs(path):
    """Two of noise, then the photograph."""
    noise = [tflite_runtimes.random_inputs(for_litert(path), seed) for seed in (1, 2)]
    ((name, like),) = noise[0].items()
    _, height, width, channels = like.shape
    picture = Image.open(PHOTOGRAPH).convert("RGB" if channels == 3 else "L")
    pixels = np.asarray(picture.resize((width, height)), int) + np.iinfo(like.dtype).min
    return [*noise, {name: pixels.astype(like.dtype).reshape(like.shape)}]


@functools.cache
def expected(path, match="litert"):
    file = for_litert(path)
    return [tflite_runtimes.run(file, inputs, match) for inputs in three_inputs(path)]


def stack(runs):
    return {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}


@each(MODELS)
@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_every_tensor_equals_the_reference_kernels(client, path, device):
    model = client.create_model(tflite.convert(path))
    everything = v1.Inspection(all_tensors=True)
    runs = list(zip(three_inputs(path), expected(path), strict=True))
    runs.append((stack(three_inputs(path)), stack(expected(path))))
    for inputs, tensors in runs:
        result = client.run(model, inputs, device=device, inspection=everything)
        assert result.stats.device.startswith(device)
        assert not any("fall" in warning for warning in result.warnings)
        tflite_runtimes.assert_same(result, tensors)
    # With the fusions that inspection turns off.
    inputs, tensors = runs[-1]
    result = client.run(model, inputs, device=device)
    tflite_runtimes.assert_same(result, {n: tensors[n] for n in result.outputs})


@each(MODELS)
@pytest.mark.parametrize("match", ["xnnpack", "tflite-micro"])
def test_other_runtimes_are_matched(client, path, match):
    model = schema.ModelT.InitFromPackedBuf(for_litert(path), 0)
    graph = model.subgraphs[0]
    first_weights = graph.tensors[graph.operators[1].inputs[1]]
    if match == "tflite-micro" and first_weights.type == schema.TensorType.UINT8:
        pytest.skip("TFLite Micro has no uint8 convolutions")
    # These runtimes show only outputs, so every tensor becomes one.
    graph.outputs = [operator.outputs[0] for operator in graph.operators]
    served = client.create_model(tflite.convert(path, match=match))
    everything = v1.Inspection(all_tensors=True)
    file = pack(model)
    for inputs in three_inputs(path)[1:]:
        result = client.run(served, inputs, device="cpu", inspection=everything)
        tflite_runtimes.assert_same(result, tflite_runtimes.run(file, inputs, match))


def classify(address, arguments, folder):
    """What the example prints."""
    example = [sys.executable, PACKAGE / "examples/classify.py", f"--target={address}"]
    return subprocess.check_output(
        [*example, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(PACKAGE)},
        text=True,
        timeout=60,
    )


@each(MOBILENETS)
def test_the_example_gives_litert_s_labels(address, path, tmp_path):
    file, labels = tmp_path / "model.qconv", FOLDER / "imagenet_labels.txt"
    assert main([str(path), "-o", str(file)]) == 0
    printed = classify(address, [file, PHOTOGRAPH, labels], tmp_path)
    (output,) = load_model(file).outputs
    scores = expected(path)[-1][output][0].astype(int)
    names = labels.read_text().splitlines()
    top = [names[index] for index in np.argsort(-scores, kind="stable")[:5]]
    assert [line.split("%  ")[1] for line in printed.splitlines()] == top
    assert "military uniform" in top[0]


def test_the_readme_s_commands_print_its_labels(address, tmp_path, monkeypatch):
    readme = (PACKAGE.parents[1] / "README.md").read_text()
    pattern = r"^qconv-import (.*)\npython \S*/classify.py (.*)\n```\s+```\n([^`]*)"
    importing, classifying, labels = re.search(pattern, readme, re.MULTILINE).groups()
    for path in FOLDER.iterdir():
        (tmp_path / path.name).symlink_to(path.resolve())
    monkeypatch.chdir(tmp_path)
    assert main(importing.split()) == 0
    assert classify(address, classifying.split(), tmp_path) == labels
