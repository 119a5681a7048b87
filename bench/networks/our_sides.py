"""Our sides of a row: the engine alone, and a server with its callers."""

import contextlib
import functools
import re
import subprocess
import tempfile
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import grpc
import numpy as np
import turns
from runtimes import Array
from turns import BenchmarkError, Load, Turn

import qconv
from child_process import ChildProcess, find_program
from qconv import v1

# What docs/arithmetic.md allows a float convolution, by the bytes of an element.
_TOLERANCES = {2: 2e-3, 4: 1e-5}
# Longer than a GPU takes to build a network's kernels.
_TIMEOUT_SECONDS = 600

_Reply = TypeVar("_Reply")
# The device that a reply came from, and its outputs.
_Answer = tuple[str, dict[str, Array]]


def agree(actual: Array, expected: Array, is_exact: bool) -> bool:
    if actual.shape != expected.shape:
        return False
    if is_exact or expected.dtype.kind != "f":
        return np.array_equal(actual, expected, equal_nan=expected.dtype.kind == "f")
    wide = expected.astype(np.float64)
    allowed = _TOLERANCES[expected.itemsize] * np.linalg.norm(wide)
    return bool(np.linalg.norm(actual - wide) <= allowed)


@dataclass(frozen=True)
class Sample:
    """Random inputs with their verified outputs."""

    # Where the C++ callers find them.
    path: Path
    inputs: Sequence[v1.Tensor]
    outputs: Sequence[v1.Tensor]


class Engine(contextlib.ExitStack):
    """A model in engine_bench, whose source describes what is said to it."""

    def __init__(self, programs: Path, model: v1.Model, flags: Sequence[str]) -> None:
        super().__init__()
        self.model = model
        program = find_program(programs, "bench/networks/engine_bench")
        with tempfile.TemporaryDirectory() as folder:
            qconv.save_model(model, path := Path(folder, "model.qconv"))
            self._child = ChildProcess(program, [str(path), "--commands", *flags])
        self.callback(self._child.close)
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.device, self.hardware, exact = self._child.greeting
        self.is_exact = exact == "1"

    def floor(self, batch: int) -> float:
        """The seconds of one image."""
        return float(self._child.ask(f"floor {batch}")[0]) / batch

    def turn(self, batch: int, on_device: bool) -> Turn:
        command = f"{'time_on_device' if on_device else 'time'} {batch}"
        return lambda seconds: float(self._child.ask(f"{command} {seconds}")[0]) / batch

    def profile(self, batch: int, seconds: float) -> list[str]:
        return self._child.ask(f"profile {batch} {seconds}")

    def sample(self, batch: int) -> Sample:
        path = self._folder / str(batch)
        self._child.ask(f"save {batch} {path}")
        request = v1.RunRequest.FromString(path.with_suffix(".request").read_bytes())
        reply = v1.RunResponse.FromString(path.with_suffix(".response").read_bytes())
        return Sample(path, request.inputs, reply.outputs)


@dataclass(frozen=True)
class Server:
    programs: Path
    target: str
    metrics: str
    http: str
    client: qconv.Client

    def check_no_fallback(self) -> None:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.metrics}/metrics", timeout=60) as page:
            text = page.read().decode()
        counts = re.findall(r"^qconv_kernel_fallbacks_total\S* (\S+)", text, re.M)
        if not counts:
            raise BenchmarkError("the server has no qconv_kernel_fallbacks_total")
        if any(map(float, counts)):
            raise BenchmarkError("a kernel failed in the server, which fell back")


@contextlib.contextmanager
def serve(programs: Path, flags: Sequence[str]) -> Iterator[Server]:
    command = [
        str(find_program(programs, "server/qconv_server")),
        *flags,
        "--listen=127.0.0.1:0",
        "--metrics_listen=127.0.0.1:0",
        "--http_listen=127.0.0.1:0",
        "--shared_memory",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            lines = [process.stdout.readline() for _ in range(3)]
            if not lines[0].startswith("listening on "):
                raise BenchmarkError("the server did not start")
            target, metrics, http = (line.split()[-1] for line in lines)
            with qconv.Client(target) as client:
                yield Server(programs, target, metrics, http, client)
        finally:
            process.terminate()


def _as_callers_pass(tensor: v1.Tensor) -> Array | v1.Tensor:
    """An array, unless each call would have to pack it."""
    if tensor.data_type == v1.DATA_TYPE_BIT or tensor.layout == v1.LAYOUT_NC4HW4:
        return tensor
    return qconv.to_array(tensor)


class Callers(contextlib.ExitStack):
    """Those that send `engine`'s model to `server` under one load."""

    def __init__(self, server: Server, engine: Engine, load: Load, count: int) -> None:
        super().__init__()
        self._server, self._engine, self._load = server, engine, load
        # Two batches are in flight, so that one fills while the other runs.
        self._count = 1 if load.is_latency else min(count, 2 * load.batch)
        self._images = 1 if load.is_latency else 2 * load.batch // self._count
        self._sample = engine.sample(self._images)
        self._model = server.client.create_model(engine.model, timeout=_TIMEOUT_SECONDS)
        self.callback(server.client.delete_model, self._model)

    def turn(self, side: str) -> Turn:
        if side == "grpcio":
            return self._in_bare_grpcio()
        make = self._in_cpp if side.startswith("cpp") else self._in_python
        return make(side.endswith("_shared"))

    def _in_cpp(self, shared_memory: bool) -> Turn:
        flags = {
            "target": self._server.target,
            "model_id": self._model.info.id,
            "device": self._engine.device,
            "sample": self._sample.path,
            "exact": self._engine.is_exact,
            "shared_memory": shared_memory,
            "callers": self._count,
        }
        program = find_program(self._server.programs, "bench/networks/caller")
        child = ChildProcess(program, [f"--{k}={v}" for k, v in flags.items()])
        self.callback(child.close)
        command = "latency" if self._load.is_latency else "throughput"
        return lambda time: float(child.ask(f"{command} {time}")[0]) / self._images

    def _in_python(self, shared_memory: bool) -> Turn:
        client = qconv.Client(self._server.target, shared_memory=shared_memory)
        self.enter_context(client)
        inputs = {t.name: _as_callers_pass(t) for t in self._sample.inputs}
        device = self._engine.device

        def read(result: qconv.Result) -> _Answer:
            return result.stats.device, result.outputs

        return self._checked_turn(
            lambda: client.run(self._model, inputs, device=device), read
        )

    def _in_bare_grpcio(self) -> Turn:
        """The bytes of the Python client's messages, neither serialized nor parsed."""
        options = [
            ("grpc.enable_http_proxy", 0),
            ("grpc.max_receive_message_length", -1),
        ]
        channel = self.enter_context(
            grpc.insecure_channel(self._server.target, options)
        )
        send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
            "/qconv.v1.ConvService/Run"
        )
        request = v1.RunRequest(
            model_id=self._model.info.id,
            inputs=self._sample.inputs,
            device=self._engine.device,
        ).SerializeToString()

        def call() -> bytes:
            try:
                return send(request)
            except grpc.RpcError as error:
                raise BenchmarkError(f"a bare call failed: {error.details()}") from None

        def read(data: bytes) -> _Answer:
            reply = v1.RunResponse.FromString(data)
            return reply.stats.device, {
                t.name: qconv.to_array(t) for t in reply.outputs
            }

        return self._checked_turn(call, read)

    def _checked_turn(
        self, call: Callable[[], _Reply], read: Callable[[_Reply], _Answer]
    ) -> Turn:
        """Each caller's last reply is checked, after the turn."""
        last: dict[int, _Reply] = {}

        def call_as(caller: int) -> None:
            last[caller] = call()

        calls = [functools.partial(call_as, caller) for caller in range(self._count)]
        timed = (
            turns.one_at_a_time(calls[0])
            if self._load.is_latency
            else turns.all_at_once(calls, self._images)
        )

        def turn(seconds: float) -> float:
            image_seconds = timed(seconds)
            while last:
                self._verify(*read(last.popitem()[1]))
            return image_seconds

        return turn

    def _verify(self, device: str, outputs: dict[str, Array]) -> None:
        if device != self._engine.device:
            raise BenchmarkError(
                f"a reply came from {device}, not {self._engine.device}"
            )
        for tensor in self._sample.outputs:
            output = outputs[tensor.name]
            if not agree(output, qconv.to_array(tensor), self._engine.is_exact):
                raise BenchmarkError(
                    f"the Python client's output {tensor.name!r} differs from the"
                    " engine's"
                )
