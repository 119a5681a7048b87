"""`./run bench networks`, on the network that needs no download."""

import networks
import numpy as np
import onnx_networks
import pytest
import runtimes
import tflite_networks
from conftest import PROGRAMS

QUICKLY = ["--threads=1", "--seconds=0.01", "--rounds=1"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QCONV_NETWORKS", str(tmp_path_factory.mktemp("networks")))
        makers = [onnx_networks.with_8bit_input, tflite_networks.quantized_network]
        return [str(make("mobilenet_v2")) for make in makers]


def bench(*arguments):
    networks.main([*arguments, *QUICKLY, f"--programs={PROGRAMS}"])


def test_each_file_is_timed_beside_its_own_runtime(files, capsys):
    bench(*files)
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[-2:]]
    assert [(row[1], row[6]) for row in rows] == [
        ("uint8", "ONNX Runtime"),
        ("int8", "LiteRT"),
    ]


def test_a_wrong_output_is_not_timed(files, monkeypatch):
    wrong = runtimes.Runner("LiteRT", lambda _: np.zeros(1000, np.int8))
    monkeypatch.setattr(runtimes, "litert", lambda *_: wrong)
    with pytest.raises(SystemExit, match="differs from LiteRT"):
        bench(files[1])


def test_the_cpp_clients_output_is_checked_too(files, monkeypatch):
    request = networks._request
    monkeypatch.setattr(
        networks, "_request", lambda info, image: request(info, np.zeros_like(image))
    )
    with pytest.raises(SystemExit, match=r"C\+\+ client's output differs"):
        bench(files[1])


def test_the_profile_names_the_nodes(files, capsys):
    bench(files[0], "--profile")
    assert "/stem/" in capsys.readouterr().out
