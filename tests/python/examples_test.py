"""Follows docs/quantizing.md, from a float model to labels."""

import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from conftest import ROOT, TIMEOUT_SECONDS
from onnx_files import parse
from PIL import Image

COLOURS = ["red", "green", "blue"]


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
