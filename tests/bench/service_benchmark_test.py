"""The service benchmark runs and verifies its outputs. No speed is judged."""

import subprocess

import numpy as np
import pytest
from conftest import PROGRAMS, TIMEOUT_SECONDS

import qconv
from qconv import v1

SERVER = PROGRAMS / "server/qconv_server"


def rows(*arguments):
    """The cells of the rows of figures that it prints."""
    server = f"--server_program={SERVER}"
    output = subprocess.check_output(
        [PROGRAMS / "bench/service/service", server, *arguments],
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    table = [line[2:-2].split(" | ") for line in output.splitlines()]
    return [cells for cells in table if len(cells) > 2 and cells[0][0].isdigit()]


def test_a_large_request_stays_within_its_memory():
    if b"libasan" in SERVER.read_bytes():
        pytest.skip("the sanitizer has an allocator of its own")
    small, *large = rows("--pixels=1", "--row_seconds=0.01")
    assert small[0] == "64 B"
    assert [cells[1] for cells in large] == ["64 MiB", "1 MiB"]
    assert all(0.5 < float(cells[3]) <= 2.5 for cells in large)


def test_batching_is_timed_four_ways(tmp_path):
    weights = qconv.from_array(np.ones((1, 1, 1, 1), np.int8), v1.LAYOUT_OHWI)
    image = {"data_type": v1.DATA_TYPE_INT8, "layout": v1.LAYOUT_NHWC}
    model = v1.Model(
        inputs=[{"name": "x", "shape": [-1, 4, 4, 1], **image}],
        nodes=[{"inputs": ["x"], "output": "y", "conv": {"weights": weights}}],
        outputs=["y"],
    )
    path = tmp_path / "model.qconv"
    path.write_bytes(model.SerializeToString())
    found = rows("batching", f"--model={path}", "--turns=1", "--turn_seconds=0.01")
    assert [cells[2:4] for cells in found] == [
        [place, size] for place in ("messages", "shared memory") for size in ("1", "32")
    ]
