"""--model_dir: its layout, its importing, and changes while it serves."""

import os
import queue
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import doubler
import numpy as np
import onnx
import pytest
from conftest import HTTP, PROGRAMS, TIMEOUT_SECONDS
from onnx_files import parse
from rest import ask, request_for, wait_until

import qconv


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "models").mkdir()
    return tmp_path / "models"


@pytest.fixture
def start(launch, folder, tmp_path):
    """Its log goes to the file `log` beside the folder."""
    with (tmp_path / "log").open("w") as log:
        fixed = [f"--model_dir={folder}", f"--import_cache_dir={tmp_path}/cache"]
        yield lambda *flags: launch("--noopencl", HTTP, *fixed, *flags, stderr=log)


def save(path, factor):
    path.parent.mkdir(parents=True, exist_ok=True)
    qconv.save_model(doubler.model(factor=factor), path)


def save_onnx(path, factor, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    graph = "(float[N, 1, 1, 1] x) => (float[N, 1, 1, 1] y) { y = Conv(x, w) }"
    model = parse(graph, w=np.full((1, 1, 1, 1), factor, np.float32))
    onnx.save(model, path, format="protobuf", **options)


def factor_of(server, model, **changes):
    """None if it is not served."""
    status, reply = ask(
        server.http, f"/v2/models/{model}/infer", request_for(**changes)
    )
    assert status in (200, 404), reply
    return reply["outputs"][0]["data"][0] if status == 200 else None


def index(server):
    entries = ask(server.http, "/v2/repository/index", {})[1]
    return {f"{e['name']}/{e['version']}": (e["state"], e["reason"]) for e in entries}


def change(server, name, verb="load"):
    return ask(server.http, f"/v2/repository/models/{name}/{verb}", {})


def test_serves_each_layout_and_logs_the_rest(start, folder):
    save(folder / "flat.QConv", 2)
    save(folder / "m/2/model.qconv", 3)
    save(folder / "m/10/MODEL.QCONV", 4)
    save(folder / "m/011/model.qconv", 5)
    save(folder / "..data/1/model.qconv", 6)
    (folder / "m/12").mkdir()
    skipped = ["flat.onnx", "notes.txt", "m/config.pbtxt", "m/2/old.qconv"]
    for name in [*skipped, "._flat.qconv"]:
        (folder / name).write_text("no model")
    os.mkfifo(folder / "m/12/model.qconv")
    with start() as server, qconv.Client(server.target) as client:
        models = ["flat", "flat/versions/1", "m", "m/versions/2", "m/versions/11"]
        assert [factor_of(server, model) for model in models] == [2, 2, 4, 3, None]
        assert ask(server.http, "/v2/models/m")[1]["versions"] == ["2", "10"]
        assert index(server).keys() == {"flat/1", "m/2", "m/10", "m/12"}
        assert index(server)["m/12"][0] == "UNAVAILABLE"
        assert client.run(client.get_model("m/2"), doubler.image(1)).output.item() == 3
        command = [PROGRAMS / "client/qconv", "models", "list"]
        table = subprocess.check_output([*command, f"--target={server.target}"])
    assert [line.split()[:2] for line in table.decode().splitlines()] == [
        ["NAME", "VERSION"],
        ["flat", "1"],
        ["m", "2"],
        ["m", "10"],
    ]
    log = (folder.parent / "log").read_text()
    for name in [*skipped, "m/011"]:
        assert f'"{name}" in --model_dir is not served: ' in log
    assert "._flat" not in log and "..data" not in log


def test_imports_are_cached_by_content(start, folder, importer):
    def runs():
        return len(importer.with_name("runs").read_text().splitlines())

    external = {"save_as_external_data": True, "size_threshold": 0}
    save_onnx(folder / "m.ONNX", 2, location="m.data", **external)
    with start(f"--importer={importer}") as server:
        assert factor_of(server, "m", datatype="FP32") == 2
    (folder / "m.ONNX").touch()
    with start(f"--importer={importer}") as server:
        assert (factor_of(server, "m", datatype="FP32"), runs()) == (2, 1)
        # Only the weights change.
        (folder / "m.data").write_bytes(np.float32(3).tobytes())
        assert change(server, "m") == (200, {})
        assert (factor_of(server, "m", datatype="FP32"), runs()) == (3, 2)

        (folder / "m/2").mkdir(parents=True)
        (folder / "m/2/model.tflite").write_text("half of a file")
        status, reply = change(server, "m")
        assert status == 400
        assert reply["error"].startswith('"m/2" in --model_dir: qconv-import: model.tf')
        assert factor_of(server, "m", datatype="FP32") == 3


def test_each_model_keeps_its_own_external_data(start, folder, importer):
    external = {"save_as_external_data": True, "size_threshold": 0}
    for name, factor in ("m", 2), ("m.v2", 3):
        path = folder / f"{name}.onnx"
        save_onnx(path, factor, location=f"{path.name}.data", **external)
    with start(f"--importer={importer}") as server:
        assert [factor_of(server, m, datatype="FP32") for m in ("m", "m.v2")] == [2, 3]


def test_an_unload_outlasts_the_files(start, folder):
    save(folder / "m.qconv", 2)
    with start("--model_dir_poll=10ms") as server:
        assert change(server, "m", "unload") == (200, {})
        (folder / "m.qconv").unlink()
        wait_until(lambda: not index(server))
        save(folder / "m.qconv", 2)
        wait_until(lambda: index(server))
        assert index(server) == {"m/1": ("UNAVAILABLE", "unloaded")}


def test_says_how_to_get_the_importer(start, folder):
    save_onnx(folder / "m.onnx", 2)
    with start("--importer=absent") as server:
        state, reason = index(server)["m/1"]
    assert state == "UNAVAILABLE" and "pip install" in reason
    assert "pip install" in (folder.parent / "log").read_text()


def test_stops_under_a_long_import(start, folder, importer):
    importer.write_text(f"#!/bin/sh\ntouch {folder.parent}/begun\nexec sleep 600\n")
    with ThreadPoolExecutor() as pool:
        with start(f"--importer={importer}", "--shutdown_grace=10m") as server:
            save_onnx(folder / "m.onnx", 2)
            loading = pool.submit(change, server, "m")
            wait_until((folder.parent / "begun").exists)
        assert loading.result()[0] == 503


def test_a_poll_follows_the_folder(start, folder):
    with start("--model_dir_poll=10ms") as server:
        save(folder / "m.qconv", 2)
        wait_until(lambda: factor_of(server, "m") == 2)
        (folder / "m.qconv").write_bytes((folder / "m.qconv").read_bytes()[:-5])
        wait_until(lambda: "digest" in index(server)["m/1"][1])
        assert (index(server)["m/1"][0], factor_of(server, "m")) == ("READY", 2)
        save(folder / "m.qconv", 3)
        wait_until(lambda: factor_of(server, "m") == 3)
        (folder / "m.qconv").unlink()
        wait_until(lambda: not index(server))


def test_the_last_good_version_outlives_its_files(start, folder):
    save(folder / "m/1/model.qconv", 2)
    with start() as server:
        (folder / "m/1").rename(folder / "m/2")
        (folder / "m/labels.txt").write_text("one\ntwo\n")
        model = doubler.model()
        model.inputs[0].shape[:] = [1, 1, 1, 1]
        qconv.save_model(model, folder / "m/2/model.qconv")
        assert '"labels.txt" is 2; expected' in change(server, "m")[1]["error"]
        assert factor_of(server, "m/versions/1") == 2
        folder.rename(folder.with_name("unmounted"))
        server.send_signal(signal.SIGHUP)
        wait_until(lambda: "stay as they are" in (folder.parent / "log").read_text())
        assert factor_of(server, "m") == 2


def test_an_unload_lasts_until_a_load(start, folder):
    save(folder / "m.qconv", 2)
    with start() as server:
        assert change(server, "m", "unload") == (200, {})
        save(folder / "other.qconv", 3)
        server.send_signal(signal.SIGHUP)
        wait_until(lambda: factor_of(server, "other"))
        assert index(server)["m/1"] == ("UNAVAILABLE", "unloaded")
        assert factor_of(server, "m") is None
        assert change(server, "m") == (200, {})
        assert factor_of(server, "m") == 2


def test_a_load_takes_a_name_and_never_a_path(start, folder):
    save(folder.parent / "outside.qconv", 2)
    save(folder.parent / "1/model.qconv", 2)
    with start() as server:
        for path in ["..", "../outside", f"{folder.parent}/outside.qconv"]:
            assert change(server, path.replace("/", "%2F"))[0] == 404
        body = {"parameters": {"file:1/model.onnx": "AAAA"}}
        status, reply = ask(server.http, "/v2/repository/models/m/load", body)
        assert status == 400 and "file:1/model.onnx" in reply["error"]
        assert not index(server)


@pytest.mark.parametrize("trigger", ["load", "signal", "poll"])
def test_versions_come_and_go_under_a_verified_load(start, folder, trigger):
    """50 times: one is added, a damaged one follows, and both are rolled back."""
    save(folder / "m/1/model.qconv", 1)
    # Version N multiplies by N. The name may mean the first or the newest good one.
    allowed = [1]
    answers = queue.Queue()
    done = threading.Event()

    def over_http(server):
        status, reply = ask(server.http, "/v2/models/m/infer", request_for(3))
        assert status == 200, reply
        assert reply["outputs"][0]["data"] == [3 * int(reply["model_version"])]
        return int(reply["model_version"])

    def load(run):
        while not done.is_set():
            oldest = len(allowed) - 1
            factor = run()
            assert factor == 1 or factor in allowed[oldest:]
            answers.put(factor)

    def settle(versions):
        if trigger == "load":
            change(server, "m")
        elif trigger == "signal":
            server.send_signal(signal.SIGHUP)
        wait_until(lambda: {k: v[0] for k, v in index(server).items()} == versions)
        highest = max(int(k[2:]) for k, state in versions.items() if state == "READY")
        assert over_http(server) == highest
        while answers.get(timeout=TIMEOUT_SECONDS) != highest:
            pass

    flags = ["--model_dir_poll=10ms"] if trigger == "poll" else []
    with (
        start(*flags) as server,
        qconv.Client(server.target, max_attempts=1) as client,
        ThreadPoolExecutor() as pool,
    ):
        model = client.get_model("m")
        runs = [
            lambda: over_http(server),
            lambda: client.run(model, doubler.image(1)).output.item(),
        ]
        loads = [pool.submit(load, run) for run in runs]
        try:
            for good in range(2, 102, 2):
                allowed.append(good)
                save(folder / f"m/{good}/model.qconv", good)
                served = {"m/1": "READY", f"m/{good}": "READY"}
                settle(served)
                whole = (folder / f"m/{good}/model.qconv").read_bytes()
                (folder / f"m/{good + 1}").mkdir()
                (folder / f"m/{good + 1}/model.qconv").write_bytes(whole[:-good])
                settle(served | {f"m/{good + 1}": "UNAVAILABLE"})
                for version in (good, good + 1):
                    shutil.rmtree(folder / f"m/{version}")
                settle({"m/1": "READY"})
        finally:
            done.set()
            for finished in loads:
                finished.result()
