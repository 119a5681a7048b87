"""Follows docs/quantizing.md, from a float model to labels."""

import os
import re
import runpy
import subprocess
import sys

import numpy as np
import onnx
import pytest
from conftest import ROOT, TIMEOUT_SECONDS
from onnx_files import parse
from PIL import Image

COLOURS = ["red", "green", "blue"]
QUANTIZE = "client/python/examples/quantize.py"
CLASSIFY = "client/python/examples/classify.py"


@pytest.fixture
def run(address, tmp_path):
    """Runs an example in a folder with a model that names a picture's colour."""
    graph = """(float[N, 3, 16, 16] x) => (float[N, 3] y) {
        c = Conv<pads = [1, 1, 1, 1]>(x, w)
        n = BatchNormalization(c, ones, zeros, zeros, ones)
        p = GlobalAveragePool(n)
        y = Flatten(p)
    }"""
    weights = np.eye(3, dtype=np.float32)[:, :, None, None] * np.full(
        (3, 3), 0.1, np.float32
    )
    ones = np.ones(3, np.float32)
    onnx.save(
        parse(graph, w=weights, ones=ones, zeros=0 * ones), tmp_path / "model.onnx"
    )
    (tmp_path / "pictures").mkdir()
    (tmp_path / "pictures/._0.png").write_text("a resource fork")
    for index, colour in enumerate(COLOURS * 2):
        Image.new("RGB", (30, 20), colour).save(tmp_path / f"pictures/{index}.png")
    # As Windows saves it.
    (tmp_path / "labels.txt").write_text("\r\n".join(COLOURS), "utf-8-sig")

    def example(command):
        script, *arguments = command.split()
        return subprocess.run(
            [sys.executable, ROOT / script, f"--target={address}", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT / "client/python")},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )

    return example


def test_the_page_s_commands_find_a_picture_s_colour(run, tmp_path):
    page = (ROOT / "docs/quantizing.md").read_text()
    quantizing, classifying = re.findall(r"^python (.*)", page, re.MULTILINE)
    report = run(quantizing)
    assert "same largest output: 100.0%" in report.stdout, report.stderr
    assert float(report.stdout.split()[-1]) > 0.99
    assert re.match(r" *\d+\.\d%  red\n", run(classifying).stdout)

    (tmp_path / "labels.txt").write_text("background\n" + "\n".join(COLOURS))
    assert "4 labels for the model's 3 classes" in run(classifying).stderr


def test_external_data_and_a_fixed_batch(run, tmp_path):
    graph = """(float[8, 3, 16, 16] x) => (float[8, 3] y) {
        c = Conv(x, w)
        y = Flatten(c)
    }"""
    # Folding would replace the weights, and with them the name of their file.
    model = parse(graph, w=np.eye(3)[:, :, None, None] * np.full((16, 16), 0.01))
    onnx.save(
        model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0
    )
    report = run(f"{QUANTIZE} model.onnx pictures m.qconv --mean=0.5 --std=1,1,1")
    assert "same largest output: 100.0%" in report.stdout, report.stderr
    labels = run(f"{CLASSIFY} --mean=0.5,0.5,0.5 m.qconv pictures/1.png labels.txt")
    assert re.match(r" *\d+\.\d%  green\n", labels.stdout), labels.stderr
    refusal = run(f"{QUANTIZE} model.onnx pictures m.qconv --mean=127.5")
    assert "--mean: got [127.5]" in refusal.stderr


@pytest.mark.parametrize(
    ("name", "node", "words"),
    [
        ("m.tflite", "Relu(x)", "TFLite, not ONNX"),
        ("m.onnx", "QuantizeLinear(x, one)", "already quantized"),
        ("m.onnx", "Unheard(x)", "Unheard"),
    ],
)
def test_a_model_that_cannot_be_quantized(run, tmp_path, name, node, words):
    model = parse(f"(float[1,3,4,4] x) => (uint8[1,3,4,4] y) {{ y = {node} }}", one=1.0)
    (tmp_path / name).write_bytes(model.SerializeToString())
    (line,) = run(f"{QUANTIZE} {name} pictures m.qconv").stderr.splitlines()
    assert words in line


def test_16_bit_grey_gives_its_high_bytes(tmp_path):
    Image.fromarray(np.uint16([[0x12FF, 0x8001]])).save(path := tmp_path / "grey.png")
    pixels = runpy.run_path(ROOT / "client/python/examples/pictures.py")["pixels"]
    assert pixels(path, 1, 1, 2).tolist() == [[[[0x12] * 3, [0x80] * 3]]]
