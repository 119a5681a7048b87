"""What `qconv-import` writes, to files and to the terminal."""

import os
import resource
import signal

import numpy as np
import onnx
import pytest
from onnx_files import parse
from tflite_cases import BUILDERS, generate

from qconv.importer.command import main

CONTROLS = "\x1b[31m\n\x9b\u202e"


@pytest.fixture
def source(tmp_path):
    return generate(BUILDERS["convolutions"], "int8", tmp_path)


def test_a_failed_write_keeps_the_old_file(source, capsys):
    (target := source.with_suffix(".qconv")).write_bytes(b"old")
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        status = main([str(source), "-o", str(target)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert "File too large" in capsys.readouterr().err
    assert target.read_bytes() == b"old"
    assert set(source.parent.iterdir()) == {source, target}


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_source_is_never_overwritten(source, capsys, link):
    before, target = source.read_bytes(), source
    if link:
        link(source, target := source.with_suffix(".qconv"))
    assert main([str(source), "-o", str(target)]) == 1
    assert "holds the source model" in capsys.readouterr().err
    assert source.read_bytes() == target.read_bytes() == before


def test_nor_is_its_external_data(tmp_path, capsys):
    model = parse("(float[1,4] x) => (float[] y) { y = MatMul(x, w) }", w=(4, 4))
    source, data = tmp_path / "model.onnx", tmp_path / "data"
    onnx.save(
        model, source, save_as_external_data=True, size_threshold=0, location="data"
    )
    before = data.read_bytes()
    assert main([str(source), "-o", str(data)]) == 1
    assert "holds the source model" in capsys.readouterr().err
    assert data.read_bytes() == before


@pytest.mark.parametrize("field", ["op_type", "domain", "name", "location"])
def test_names_are_printed_as_text(tmp_path, capsys, field):
    model = parse("(float[1,4] x) => (float[] y) { y = Unknown(x, w) }", w=(4,))
    if field == "location":
        (weights,) = model.graph.initializer
        onnx.external_data_helper.set_external_data(weights, CONTROLS)
    else:
        setattr(model.graph.node[0], field, CONTROLS)
    (source := tmp_path / f"{CONTROLS}.onnx").write_bytes(model.SerializeToString())
    assert main([str(source), "-o", str(tmp_path / "model.qconv")]) == 1
    printed = capsys.readouterr().err
    assert printed.count(r"\x1b[31m\n\x9b\u202e") >= 2
    assert all(line.isprintable() for line in printed.split("\n"))


def test_the_summary_of_a_tflite_model(source, capsys):
    target = source.with_suffix(".qconv")
    assert main([str(source), "-o", str(target), "--match=xnnpack"]) == 0
    counts, runtime, *_ = capsys.readouterr().err.splitlines()
    assert counts == "Layers with weights: 3 8-bit, 0 binary, 0 float. Other nodes: 0."
    assert "XNNPACK" in runtime


def test_the_summary_of_an_onnx_model(tmp_path, capsys):
    text = """(float[1,2,8,8] x) => (float[] y) {
        a = Conv<auto_pad="SAME_UPPER", strides=[4,4]>(x, w)
        b = Sign(a)
        c = Add(b, tenth)
        d = Sign(c)
        y = Conv<auto_pad="SAME_UPPER">(d, signs)
    }"""
    model = parse(text, w=(2, 2, 1, 1), signs=np.ones((2, 2, 1, 1)), tenth=0.1)
    onnx.save(model, source := tmp_path / "model.onnx")
    assert main([str(source), "-o", str(tmp_path / "model.qconv")]) == 0
    printed = capsys.readouterr().err
    assert "0 8-bit, 1 binary, 1 float" in printed
    assert "session.qdqisint8allowed=1" in printed
    assert "'a' pads SAME as the specification says" in printed
    assert "'y' pads" not in printed
