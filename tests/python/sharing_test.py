"""Ordinary runs, whose large tensors the client moves to shared memory."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import doubler
import grpc
import numpy as np
import pytest
from conftest import ROOT, TIMEOUT_SECONDS

import qconv
from qconv import v1
from qconv._shared import sharing

FLAGS = ("--noopencl", "--shared_memory")
SHAPE = (1, 256, 256, 1)
ENVIRONMENT = os.environ | {"PYTHONPATH": f"{ROOT}/client/python:{ROOT}/tests/python"}


def image(seed, shape=SHAPE):
    return np.random.default_rng(seed).integers(-128, 128, shape, np.int8)


def check(result, seed, shape=SHAPE):
    expected = image(seed, shape) * np.int32(2)
    np.testing.assert_array_equal(result.output, expected, strict=True)


def run_some(client, model, seeds=range(3)):
    """The first run of a client goes by messages."""
    for seed in seeds:
        check(client.run(model, image(seed)), seed)


@pytest.fixture
def objects():
    """Lists the objects that this process has made since the test began."""

    def every():
        return set(Path("/dev/shm").glob(f"qconv-{os.getpid()}-*"))

    before = every()
    return lambda: every() - before


@pytest.fixture(scope="module")
def offering(serve):
    with serve(*FLAGS) as target:
        yield target


@pytest.fixture
def local(offering):
    with qconv.Client(offering, max_attempts=1) as client:
        yield client


class Relay(grpc.GenericRpcHandler):
    """Passes calls on to a server, as a forwarded port does, and notes the runs."""

    def __init__(self, channel):
        self.channel, self.runs, self.failures = channel, [], []

    def service(self, details):
        def relay(request, context):
            if details.method.endswith("/Run"):
                self.runs.append(v1.RunRequest.FromString(request))
                if self.failures:
                    context.abort(self.failures.pop(), "on cue")
            return self.channel.unary_unary(details.method)(request, TIMEOUT_SECONDS)

        if details.method.startswith("/qconv."):
            return grpc.unary_unary_rpc_method_handler(relay)
        return None


@contextmanager
def relayed(target):
    with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
        relay = Relay(channel)
        server = grpc.server(ThreadPoolExecutor(2), [relay])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            with qconv.Client(f"127.0.0.1:{port}") as client:
                yield relay, client
        finally:
            server.stop(0).wait()


def test_large_tensors_leave_the_messages(offering, objects):
    with relayed(offering) as (relay, client):
        model = client.create_model(doubler.model())
        run_some(client, model)
        assert client.run(model, doubler.image(4)).output.item() == 8
        assert len(objects()) == 1
    assert not objects()
    first, second, third, small = relay.runs
    assert first.inputs[0].data and small.inputs[0].data
    assert not second.inputs[0].data and second.output_memory[0].key
    assert third == second


def test_results_that_are_held_never_change(local, objects):
    model = local.create_model(doubler.model())
    rows = [local.run(model, image(seed)).output[0, 7] for seed in range(30)]
    assert 1 < len(objects()) < 10
    local.close()
    for seed, row in enumerate(rows):
        np.testing.assert_array_equal(row, image(seed)[0, 7] * np.int32(2))
    del rows, row
    assert not objects()


# In a process of its own, as gRPC's threads do not survive a fork.
FORKED = """
import os
from qconv._shared.pool import Pool
def use(pool):
    block, _ = pool.take(8)
    block.is_settled = True
    return block.object.key
pool = Pool()
before = use(pool)
assert use(pool) == before
if not os.fork():
    os._exit(0)
os.wait()
assert use(pool) != before
"""


def test_a_result_that_a_child_may_hold_is_not_overwritten():
    command = [sys.executable, "-c", FORKED]
    assert subprocess.call(command, env=ENVIRONMENT, timeout=TIMEOUT_SECONDS) == 0


def test_threads_streams_and_tasks(local, offering, objects):
    model = local.create_model(doubler.model())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: run_some(local, model, range(i, i + 5)), range(8)))

    async def main():
        async with qconv.AsyncClient(offering) as client:
            check(await client.run(model, image(0)), 0)
            runs = (client.run(model, image(seed)) for seed in range(12))
            return await asyncio.gather(*runs)

    for seed, result in enumerate(asyncio.run(main())):
        check(result, seed)

    # More than the client has objects for, from one array that changes at once.
    frame, futures = image(0), []
    with local.stream(timeout=TIMEOUT_SECONDS) as stream:
        for seed in range(80):
            frame[...] = image(seed)
            futures.append(stream.run(model, frame))
    for seed, future in enumerate(futures):
        check(future.result(), seed)
    assert objects()


def test_shapes_may_vary_and_names_may_move(local):
    local.create_model(doubler.model("sized"))
    named = local.get_model("sized")
    for seed, side in enumerate([200, 300, 200, 100, 300, 100]):
        shape = (1, side, side, 1)
        check(local.run(named, image(seed, shape)), seed, shape)
    for channels in (2, 1, 3):
        model, weights = doubler.model(), np.ones((channels, 1, 1, 1), np.int8)
        model.nodes[0].conv.weights.CopyFrom(qconv.from_array(weights, v1.LAYOUT_OHWI))
        local.set_model_name(local.create_model(model), "sized")
        for seed in range(2):
            output = local.run(named, image(seed)).output
            np.testing.assert_array_equal(output, image(seed).repeat(channels, 3))


def test_both_sides_must_allow_it(address, offering, objects):
    for target, allowed in [
        (address, True),
        (offering, False),
        (f"{offering},{offering}", True),
    ]:
        with qconv.Client(target, shared_memory=allowed) as client:
            run_some(client, client.create_model(doubler.model()))
            assert not objects()


def test_an_object_that_the_server_cannot_see_fails_no_run(local, objects):
    model = local.create_model(doubler.model())
    run_some(local, model)
    (path,) = objects()
    path.unlink()
    run_some(local, model, range(3, 6))
    assert not objects()


def test_a_server_at_its_limit_takes_messages(serve):
    with (
        serve(*FLAGS, "--max_shared_memory_bytes=1000") as target,
        qconv.Client(target, max_attempts=1) as client,
    ):
        run_some(client, client.create_model(doubler.model()))


def test_a_wrong_request_leaves_sharing_on(local, objects):
    model = local.create_model(doubler.model())
    run_some(local, model)
    with pytest.raises(qconv.Error, match=r"INVALID_ARGUMENT: .*UINT8"):
        local.run(model, image(0).view(np.uint8))
    run_some(local, model, [1])
    assert objects()


def test_sharing_follows_a_server_that_restarts(serve, objects, monkeypatch):
    monkeypatch.setattr(sharing, "_PAUSE_SECONDS", 0)
    patience = {"timeout": TIMEOUT_SECONDS, "wait_for_ready": True}
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        qconv.Client(f"unix:{folder}/a") as client,
    ):
        model = None
        for offers in (True, True, False, True):
            with serve(*FLAGS[: 1 + offers], f"--listen=unix:{folder}/a"):
                Path(folder, "a").chmod(0o700)
                model = model or client.create_model(doubler.model(), **patience)
                check(client.run(model, image(9), **patience), 9)
                run_some(client, model)
                assert bool(objects()) == offers


@pytest.mark.parametrize("code", ["DEADLINE_EXCEEDED", "UNAVAILABLE"])
def test_a_late_run_cannot_write_to_a_later_one(offering, code):
    with relayed(offering) as (relay, client):
        model = client.create_model(doubler.model())
        run_some(client, model)
        relay.failures.append(grpc.StatusCode[code])
        if code == "UNAVAILABLE":
            run_some(client, model, [3])
        else:
            with pytest.raises(qconv.Error, match=code):
                client.run(model, image(3))
        run_some(client, model)
    keys = [[range.key for range in run.output_memory] for run in relay.runs]
    assert keys[3] and keys[-1] and keys[3] not in keys[4:]


KILLED = """
import sys, doubler, numpy as np, qconv
client = qconv.Client(sys.argv[1])
model, own = client.create_model(doubler.model()), qconv.shared_array([1], np.int8)
results = [client.run(model, np.ones((1, 256, 256, 1), np.int8)) for _ in range(2)]
print(flush=True)
sys.stdin.read()
"""


def test_the_server_removes_what_a_killed_client_leaves(offering, objects):
    alive = qconv.shared_array([1], np.int8)
    with subprocess.Popen(
        [sys.executable, "-c", KILLED, offering],
        env=ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as child:
        assert child.stdout.readline()
        paths = list(Path("/dev/shm").glob(f"qconv-{child.pid}-*"))
        child.send_signal(signal.SIGKILL)
    assert len(paths) == 2
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while any(path.exists() for path in paths):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert len(objects()) == alive.size


@pytest.mark.parametrize("name", ["y", "yy", "y" * 7, "y" * 200])
def test_a_large_output_is_read_where_it_lies_in_its_message(client, name):
    model = doubler.model()
    model.nodes[0].output = model.outputs[0] = name
    result = client.run(model, image(0))
    check(result, 0)
    assert result.output.flags.aligned
    assert len(result.output.base.base.obj) > result.output.nbytes
