"""Retries and replicas: with real servers, and with one that fails on cue."""

import asyncio
import math
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import doubler
import grpc
import pytest
from doubler import image
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode

import qconv
from qconv import v1

BUSY = (StatusCode.RESOURCE_EXHAUSTED, 0.01)
TOO_BIG = (StatusCode.RESOURCE_EXHAUSTED, None)
DOWN = (StatusCode.UNAVAILABLE, None)
SILENT = (None, None)


class Scripted(grpc.GenericRpcHandler):
    """Fails with each (code, retry delay) of `script`, then sends empty replies."""

    def __init__(self):
        self.script, self.calls, self.message = [], 0, "on cue"
        self.began, self.ended = threading.Event(), threading.Event()

    def service(self, details):
        if details.method.endswith("/RunStream"):
            return grpc.stream_stream_rpc_method_handler(self.stream)
        if details.method.startswith("/qconv."):
            return grpc.unary_unary_rpc_method_handler(self.unary)
        return None

    def next_outcome(self, context):
        self.calls += 1
        outcome = self.script.pop(0) if self.script else (StatusCode.OK, None)
        if outcome == SILENT:
            if context.add_callback(self.ended.set):
                self.began.set()
                self.ended.wait(30)
            return DOWN
        return outcome

    def unary(self, _, context):
        code, delay = self.next_outcome(context)
        if delay:
            info, status = error_details_pb2.RetryInfo(), status_pb2.Status()
            info.retry_delay.FromMilliseconds(round(delay * 1000))
            status.code, status.message = code.value[0], self.message
            status.details.add().Pack(info)
            details = ("grpc-status-details-bin", status.SerializeToString())
            context.set_trailing_metadata([details])
        if code is not StatusCode.OK:
            context.abort(code, self.message)
        return b""

    def stream(self, requests, context):
        for request in map(v1.RunStreamRequest.FromString, requests):
            code, delay = self.next_outcome(context)
            if code is StatusCode.UNAVAILABLE:
                context.abort(code, self.message)
            reply = v1.RunStreamResponse(id=request.id)
            reply.status.code, reply.status.message = code.value[0], self.message
            if delay:
                reply.status.retry_delay.FromMilliseconds(round(delay * 1000))
            yield reply.SerializeToString()


@pytest.fixture
def scripted():
    handler = Scripted()
    server = grpc.server(ThreadPoolExecutor(4), [handler])
    handler.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield handler
    server.stop(0).wait()


@pytest.fixture
def sockets():
    """Two targets that servers can take again. pytest's own folders are too long."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield [f"unix:{folder}/a", f"unix:{folder}/b"]


def blocking(address, timeout=60):
    with qconv.Client(address, max_attempts=3) as client:
        client.run(doubler.model(), image(1), timeout=timeout)


def suspending(address, timeout=60):
    async def main():
        async with qconv.AsyncClient(address, max_attempts=3) as client:
            await client.run(doubler.model(), image(1), timeout=timeout)

    asyncio.run(main())


def streaming(address, timeout=60):
    with qconv.Client(address, max_attempts=3) as client:
        with client.stream(timeout=timeout) as stream:
            future = stream.run(doubler.model(), image(1))
        future.result(0)


each_way = pytest.mark.parametrize("run", [blocking, suspending, streaming])


@each_way
@pytest.mark.parametrize("failure", [BUSY, DOWN, (StatusCode.CANCELLED, None)])
def test_passing_failures_are_retried(scripted, run, failure):
    scripted.script = [failure] * 2
    run(scripted.address)
    assert scripted.calls == 3


@each_way
@pytest.mark.parametrize(
    ("failure", "calls"),
    [
        (BUSY, 3),
        (DOWN, 3),
        (TOO_BIG, 1),
        ((StatusCode.INTERNAL, None), 1),
        ((StatusCode.RESOURCE_EXHAUSTED, 3600), 1),  # Past the deadline.
    ],
)
def test_the_last_error_is_raised(scripted, run, failure, calls):
    scripted.script = [failure] * 5
    with pytest.raises(qconv.Error, match="on cue") as caught:
        run(scripted.address)
    assert (caught.value.code, caught.value.retry_delay) == failure
    assert scripted.calls == calls


@each_way
@pytest.mark.parametrize("timeout", [-1, 0.2])
def test_deadlines(scripted, run, timeout):
    scripted.script = [SILENT]
    with pytest.raises(qconv.Error, match="DEADLINE_EXCEEDED"):
        run(scripted.address, timeout)


def test_an_endless_timeout_is_none(scripted):
    blocking(scripted.address, math.inf)
    assert scripted.calls == 1


def test_a_deletion_is_retried_only_on_overload(scripted):
    scripted.script = [BUSY, DOWN]
    with qconv.Client(scripted.address) as client:
        with pytest.raises(qconv.Error, match="UNAVAILABLE"):
            client.delete_model(qconv.ServedModel(v1.ModelInfo(id="0")))
        assert scripted.calls == 2


def test_a_naming_is_retried_only_on_overload(scripted):
    scripted.script = [BUSY, DOWN]
    with qconv.Client(scripted.address) as client:
        with pytest.raises(qconv.Error, match="UNAVAILABLE"):
            client.set_model_name(qconv.ServedModel(v1.ModelInfo(id="0")), "prod")
        assert scripted.calls == 2


@each_way
def test_a_server_s_message_stays_text(scripted, run):
    scripted.script = [TOO_BIG]
    scripted.message = "é\x1b[31m\n\x9b\u202e"
    with pytest.raises(qconv.Error) as caught:
        run(scripted.address)
    assert caught.value.message == r"é\x1b[31m\n\x9b\u202e"


def test_cancelling_a_task_cancels_its_call(scripted):
    async def main():
        async with qconv.AsyncClient(scripted.address) as client:
            task = asyncio.create_task(client.get_server_info())
            assert await asyncio.to_thread(scripted.began.wait, 30)
            task.cancel()
            assert await asyncio.to_thread(scripted.ended.wait, 30)
            assert task.cancelled()

    scripted.script = [SILENT]
    asyncio.run(main())


def test_closing_cancels_the_calls_in_flight(scripted):
    scripted.script = [SILENT]
    with ThreadPoolExecutor() as pool, qconv.Client(scripted.address) as client:
        future = pool.submit(client.get_server_info)
        assert scripted.began.wait(30)
    assert future.exception().code is StatusCode.CANCELLED


def test_an_exception_cancels_a_stream(scripted):
    scripted.script = [SILENT]
    with qconv.Client(scripted.address) as client:
        with pytest.raises(KeyError), client.stream() as stream:
            future = stream.run(doubler.model(), image(1))
            assert scripted.began.wait(30)
            raise KeyError
        assert future.cancelled()
        assert scripted.ended.wait(30)


def test_the_real_server_s_overload_has_a_delay(serve):
    model = doubler.model()
    with (
        serve("--noopencl", "--max_streams=1") as address,
        qconv.Client(address, max_attempts=2) as client,
        client.stream() as first,
        client.stream() as second,
    ):
        assert first.run(model, image(1)).result().output.item() == 2
        error = second.run(model, image(1)).exception()
    assert error.code is StatusCode.RESOURCE_EXHAUSTED
    assert error.retry_delay > 0


@pytest.mark.parametrize("count", [1, 2])
def test_a_restart_is_survived(serve, sockets, count):
    flags = ["--noopencl", f"--listen={sockets[0]}"]
    patience = {"timeout": 60, "wait_for_ready": True}
    with (
        qconv.Client(",".join(sockets[:count])) as client,
        ThreadPoolExecutor() as pool,
    ):
        with pytest.raises(qconv.Error, match="UNAVAILABLE"):
            client.check_health()
        with serve(*flags):
            model = client.create_model(doubler.model(), **patience)
        waiting = pool.submit(client.run, model, image(4), **patience)
        with serve(*flags):
            assert waiting.result().output.item() == 8


def test_replicas_take_turns_and_cover_for_each_other(serve, sockets):
    with ExitStack() as stack:
        replicas = [stack.enter_context(ExitStack()) for _ in sockets]
        for replica, socket in zip(replicas, sockets, strict=True):
            replica.enter_context(serve("--noopencl", f"--listen={socket}"))
        client = stack.enter_context(qconv.Client(",".join(sockets)))
        singles = [stack.enter_context(qconv.Client(socket)) for socket in sockets]
        model = client.create_model(doubler.model())
        for value in range(50):
            assert client.run(model, image(value)).output.item() == 2 * value
        assert [len(single.list_models()) for single in singles] == [1, 1]

        # Whichever the stream chose, it is stopped or it outlives the other.
        with client.stream(timeout=60) as stream:
            assert stream.run(model, image(1)).result().output.item() == 2
            replicas[0].close()
            assert stream.run(model, image(2)).result().output.item() == 4
        client.check_health()
        for value in range(4):
            assert client.run(model, image(value)).output.item() == 2 * value
