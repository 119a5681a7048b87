"""`./run bench networks`, on small networks that need no download."""

import dataclasses
import subprocess

import numpy as np
import onnx
import our_sides
import pytest
import runtimes
from conftest import PROGRAMS, ROOT
from network_table import Table
from onnxruntime.quantization import quantize_dynamic
from peer_sides import correlation
from recipes import binary_networks, onnx_networks, tflite_networks
from turns import Load, Timing

import interfaces
import networks
import qconv
from qconv import v1

QUICKLY = ["--seconds=0.01", "--rounds=1", "--batch=2", f"--programs={PROGRAMS}"]
TWO_WAYS = """
<ir_version: 8, opset_import: ["": 17]>
two (float[1,3,8,8] a, float[1,4,8,8] b) => (float[1,4,8,8] c, float[1,4,4,4] d) {
    x = Conv <pads = [1, 1, 1, 1]> (a, w)
    c = Add (x, b)
    d = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
}
"""


@pytest.fixture(scope="module")
def two_ways(tmp_path_factory):
    """A quantized ONNX file with two inputs and two outputs."""
    draw = np.random.default_rng(0).standard_normal
    model = onnx.parser.parse_model(TWO_WAYS)
    weights = onnx.numpy_helper.from_array(draw((4, 3, 3, 3), np.float32), "w")
    model.graph.initializer.append(weights)
    feed = {"a": draw((1, 3, 8, 8), np.float32), "b": draw((1, 4, 8, 8), np.float32)}
    path = tmp_path_factory.mktemp("networks") / "two_ways.onnx"
    onnx_networks.quantize(model, [feed], path, "qdq")
    return path


def bench(capsys, *arguments, status=0):
    """The rows as dictionaries, and all the text."""
    code = networks.main([*QUICKLY, *map(str, arguments)])
    text = capsys.readouterr().out
    assert code == status, text
    lines = [line[2:-2].split(" | ") for line in text.splitlines() if line[:2] == "| "]
    return [dict(zip(lines[0], row, strict=False)) for row in lines[1:]], text


def test_every_side_is_timed_under_both_loads(two_ways, capsys):
    (latency, throughput, *means), text = bench(capsys, two_ways, "--threads=2")
    assert "threads 2" in text
    assert "two_ways.onnx:" not in text
    for row, unit in [(latency, " ms"), (throughput, "/s")]:
        filled = [title for title, cell in row.items() if unit in cell]
        assert filled == [
            "Floor",
            "Engine",
            "C++",
            "C++, shared memory",
            "Bare grpcio",
            "Python",
            "Python, shared memory",
            "OpenVINO",
            "ONNX Runtime",
        ]
    assert [row["Load"] for row in means] == ["latency", "batch 2"]


def test_an_opencl_device_is_also_timed_by_its_clock(two_ways, capsys):
    flags = ["--device=opencl", "--sides=device,cpp_shared", "--columns=throughput"]
    (row,), _ = bench(capsys, two_ways, *flags, f"--opencl_cache_dir={two_ways.parent}")
    assert list(row)[3:] == ["On the device", "C++, shared memory"]
    assert "/s" in row["On the device"]


def test_the_suite_has_tflite_files(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("QCONV_NETWORKS", str(tmp_path))
    flags = ["--threads=1", "--columns=latency", "--sides=engine,litert"]
    (row, _), _ = bench(capsys, "--networks=mobilenet_v2_int8", "--verify=cpu", *flags)
    assert row["Network"] == tflite_networks.quantized_network("mobilenet_v2").name
    assert " ms" in row["LiteRT"]


def replace_peer(monkeypatch, open_):
    runtime = dataclasses.replace(runtimes.RUNTIMES["onnxruntime"], open=open_)
    monkeypatch.setitem(runtimes.RUNTIMES, "onnxruntime", runtime)


def test_a_wrong_output_is_not_timed(two_ways, monkeypatch, capsys):
    replace_peer(monkeypatch, lambda *_: lambda _: [np.ones(256), np.ones(64)])
    flags = ["--threads=1", "--sides=engine,onnxruntime"]
    rows, text = bench(capsys, two_ways, *flags, status=1)
    assert not rows
    assert "FAILED: an output differs from that of onnxruntime" in text


@pytest.mark.parametrize(("noise", "status"), [(0.01, 0), (10, 1)])
def test_a_dynamically_quantized_peer_may_differ_a_little(
    save_onnx, monkeypatch, capsys, noise, status
):
    text = "(float[1,3,8,8] x) => (float[1,4,6,6] y) { y = Conv (x, w) }"
    path = save_onnx(text, w=(4, 3, 3, 3))
    quantize_dynamic(path, path)
    run = runtimes.onnx_runtime(path, 1)
    errors = np.random.default_rng(0).normal(0, noise, (1, 4, 6, 6)).astype(np.float32)
    replace_peer(monkeypatch, lambda *_: lambda inputs: [run(inputs)[0] + errors])
    flags = ["--threads=1", "--sides=engine,onnxruntime"]
    _, text = bench(capsys, path, *flags, status=status)
    assert ("some elements differ" in text) == (status == 0)


def test_a_peer_that_cannot_load_a_file_is_reported(two_ways, monkeypatch, capsys):
    replace_peer(monkeypatch, lambda *_: runtimes.onnx_runtime(__file__, 1))
    rows, text = bench(capsys, two_ways, "--threads=1", "--sides=engine,onnxruntime")
    assert [row["ONNX Runtime"] for row in rows] == ["", ""]
    assert text.count("onnxruntime cannot run it") == 1


@pytest.mark.parametrize(
    "side", ["cpp", "cpp_shared", "grpcio", "python", "python_shared"]
)
def test_each_callers_outputs_are_checked(two_ways, monkeypatch, capsys, side):
    sample = our_sides.Engine.sample

    def with_other_outputs(engine, batch):
        result = sample(engine, batch)
        result.outputs[1].data = bytes(len(result.outputs[1].data))
        reply = v1.RunResponse(outputs=result.outputs)
        result.path.with_suffix(".response").write_bytes(reply.SerializeToString())
        return result

    monkeypatch.setattr(our_sides.Engine, "sample", with_other_outputs)
    _, text = bench(capsys, two_ways, "--threads=1", f"--sides={side}", status=1)
    assert "differs from the engine's" in text


def test_the_profile_names_the_nodes(two_ways, capsys):
    rows, _ = bench(capsys, two_ways, "--threads=1", "--columns=latency", "--profile")
    assert any("3x3" in row["Shapes"] and "x_" in row["Nodes"] for row in rows)
    assert "all" in [row["Kernel"] for row in rows]


def test_a_ratio_is_over_the_fastest_peer(capsys):
    table = Table(["engine", "openvino", "litert"])
    for name, ours in [("a", 0.001), ("b", 0.004)]:
        times = {"engine": ours, "openvino": 1, "openvino in streams": 0.002}
        timings = {side: Timing(time) for side, time in (times | {"litert": 1}).items()}
        table.add("cpu", name, Load(False, 8), 0.0005, timings)
    table.finish()
    text = capsys.readouterr().out
    assert "| 2,000/s | 1,000/s ±0% **2.00x** | 500/s ±0% in streams | 1/s" in text
    assert "| 1.00x; 0.50x |" in text


def test_the_engine_runs_the_binary_network_by_itself(tmp_path):
    qconv.save_model(binary_networks.bi_real_resnet18(), path := tmp_path / "b.qconv")
    command = [PROGRAMS / "bench/networks/engine_bench", path, "--seconds=0.01"]
    text = subprocess.check_output([*command, "--profile"], text=True)
    assert text.count(".binary") == 16
    refusal = subprocess.run([*command, "--verify=no"], capture_output=True, text=True)
    assert refusal.returncode == 1
    assert "expected cpu or reference" in refusal.stderr


def test_the_pytorch_graph_gives_outputs_like_ours(two_ways):
    torch = pytest.importorskip("torch")
    import suite
    import torch_graph

    model = suite.of_file(two_ways).model()
    with our_sides.Engine(PROGRAMS, model, []) as engine:
        sample = engine.sample(2)
    theirs = torch_graph.Graph(model, sample.inputs, "cpu", torch.float32)()
    ours = [qconv.to_array(tensor) for tensor in sample.outputs]
    assert correlation(ours, [output.numpy() for output in theirs]) > 0.99


def test_the_chart_has_each_network_and_side(two_ways, capsys, tmp_path):
    flags = ["--threads=1", "--columns=latency", "--sides=engine,onnxruntime"]
    bench(capsys, two_ways, *flags, f"--chart={tmp_path / 'chart.svg'}")
    chart = (tmp_path / "chart.svg").read_text()
    assert "two_ways.onnx" in chart
    assert "Engine, latency, threads 1" in chart


def test_the_interfaces_benchmark_times_each_task(two_ways, capsys, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "client/python"))
    code = interfaces.main([str(two_ways), "--seconds=0.001", f"--programs={PROGRAMS}"])
    text, errors = capsys.readouterr()
    assert code == 0, errors
    for task in [
        "qconv-import",
        "onnxruntime",
        "tritonclient.http",
        "--verify",
        "`convolve`",
    ]:
        assert task in text
