"""The server as a process: its signals, its log, its address and its memory."""

import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import doubler
import numpy as np
import pytest
from conftest import SERVER, SMALL_MEMORY, TIMEOUT_SECONDS, started

import qconv
from qconv import v1


def client_of(server):
    return qconv.Client(server.stdout.readline().split()[-1], max_attempts=1)


def exit_status(server):
    server.terminate()
    return server.wait(TIMEOUT_SECONDS)


def slow_model(side):
    """Nearly the most arithmetic that one request may ask for, at a side of 270."""
    model = doubler.model()
    model.inputs[0].shape[:] = [1, side, side, 256]
    weights = np.ones((256, 15, 15, 256), np.int8)
    model.nodes[0].conv.weights.CopyFrom(qconv.from_array(weights, v1.LAYOUT_OHWI))
    return model


@pytest.mark.parametrize("reader", ["gone", "stopped"])
def test_serves_and_stops_whatever_becomes_of_its_log(reader):
    with (
        started("--noopencl", "--log_requests", stderr=subprocess.PIPE) as server,
        client_of(server) as client,
    ):
        if reader == "gone":
            server.stderr.close()
        server.send_signal(signal.SIGHUP)
        for _ in range(400):  # More than a pipe holds.
            with pytest.raises(qconv.Error, match="no model"):
                client.get_model("typo" * 50, timeout=TIMEOUT_SECONDS)
        assert exit_status(server) == 0


def test_stops_while_it_loads_its_folder(tmp_path):
    qconv.save_model(slow_model(270), tmp_path / "slow.qconv")
    flags = ["--threads=1", "--instruction_set=portable", f"--model_dir={tmp_path}"]
    with started("--noopencl", *flags) as server:
        while len(list(Path(f"/proc/{server.pid}/task").iterdir())) < 5:
            time.sleep(0.01)
        assert exit_status(server) == 0
        assert server.stdout.read() == ""


def test_stops_under_long_opencl_work():
    with (
        started("--require_device", "--shutdown_grace=0") as server,
        client_of(server) as client,
    ):
        model = client.create_model(slow_model(-1))
        client.run(model, np.zeros((1, 15, 15, 256), np.int8), device="opencl")
        with suppress(qconv.Error):
            client.run(
                model, np.zeros((1, 270, 270, 256), np.int8), device="opencl", timeout=1
            )
        assert exit_status(server) == 0


def test_high_priority_overtakes_low_work_that_is_running():
    flags = ["--noopencl", "--threads=1", "--instruction_set=portable"]
    with (
        ThreadPoolExecutor(1) as pool,
        started(*flags) as server,
        client_of(server) as client,
    ):
        slow, quick = map(client.create_model, [slow_model(270), doubler.model()])
        image = np.zeros((1, 270, 270, 256), np.int8)
        low = pool.submit(client.run, slow, image, priority=v1.PRIORITY_LOW)
        for value in range(50):
            time.sleep(0.01)
            result = client.run(quick, doubler.image(value), priority=v1.PRIORITY_HIGH)
            assert result.outputs["y"].item() == 2 * value
        assert not low.done()


def test_leaves_an_address_that_is_in_use(serve, address, tmp_path):
    socket = f"unix:{tmp_path}/s"
    with serve("--noopencl", f"--listen={socket}"), qconv.Client(socket) as client:
        for taken in [socket, address.replace("127.0.0.1", "localhost")]:
            command = [*SERVER, "--noopencl", f"--listen={taken}"]
            second = subprocess.run(
                command, capture_output=True, timeout=TIMEOUT_SECONDS
            )
            assert second.returncode == 1
            assert b"in use" in second.stderr
        client.check_health()


def test_takes_over_the_socket_of_a_dead_server(serve, tmp_path):
    flags = ["--noopencl", f"--listen=unix:{tmp_path}/s"]
    with started(*flags) as server:
        assert server.stdout.readline()
    with serve(*flags) as target, qconv.Client(target) as client:
        client.check_health()


@pytest.mark.skipif(
    b"__asan_init" in SERVER[0].read_bytes(), reason="ASan needs terabytes of addresses"
)
def test_a_failed_allocation_fails_one_request(launch):
    flags = ["--noopencl", "--threads=2", f"--max_intermediate_bytes={8 << 30}"]
    with (
        launch(*flags, under=SMALL_MEMORY) as server,
        # It retries: only a lone request may pass the limit on request memory, and
        # the server counts a reply until just after its client has it.
        qconv.Client(server.target) as client,
    ):
        assert client.get_server_info().limits.max_model_bytes < 1 << 28
        model = doubler.model()
        model.nodes[0].output = "wide"
        wide = qconv.from_array(np.ones((4096, 1, 1, 1), np.int8), v1.LAYOUT_OHWI)
        model.nodes[0].conv.CopyFrom(v1.Conv(weights=wide))
        model.nodes.add(inputs=["wide"], output="y", mean=v1.Mean(axes=[1, 2]))
        served = client.create_model(model)
        with pytest.raises(qconv.Error, match="out of memory"):
            client.run(served, np.ones((1, 1024, 1024, 1), np.int8))
        assert (client.run(served, doubler.image(3)).outputs["y"] == 3).all()
