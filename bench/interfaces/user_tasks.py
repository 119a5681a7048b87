"""What people do with one model, through each interface."""

import contextlib
import functools
import http.client
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import suite
import tritonclient.grpc
import tritonclient.http
from our_sides import Engine, agree, serve
from runtimes import RUNTIMES, Array
from tritonclient.utils import np_to_triton_dtype
from turns import BenchmarkError

import qconv
from child_process import find_program
from qconv import v1

# Does the timed part, and leaves checks and tidying to the stack.
Task = Callable[[contextlib.ExitStack], object]
Rows = Iterator[tuple[str, Task]]

_IMPORT = "import sys; from qconv.importer.command import main; sys.exit(main())"
_NAME = "timed"
_TIMEOUT_SECONDS = 600


def _execute(*command: object) -> None:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, timeout=_TIMEOUT_SECONDS)
    if done.returncode:
        raise BenchmarkError(f"{words} failed: {done.stderr.decode(errors='replace')}")


def server_flags(device: str, threads: int) -> list[str]:
    return [f"--threads={threads}", "--noopencl" if device == "cpu" else "--opencl"]


class UserTasks(contextlib.ExitStack):
    """Every run's outputs must be the engine's."""

    def __init__(self, path: Path, programs: Path, device: str, threads: int) -> None:
        super().__init__()
        self._path, self._programs, self._threads = path, programs, threads
        self._model = suite.of_file(path).model()
        self._model.name = _NAME
        flags = [f"--threads={threads}", f"--device={device}"]
        with contextlib.ExitStack() as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._engine = stack.enter_context(Engine(programs, self._model, flags))
            self._flags = server_flags(device, threads)
            self._server = stack.enter_context(serve(programs, self._flags))
            self._sample = self._engine.sample(1)
            self.push(stack.pop_all())
        self.hardware, self._device = self._engine.hardware, self._engine.device
        self._inputs = {t.name: qconv.to_array(t) for t in self._sample.inputs}
        self._file = self._folder / "models" / f"{_NAME}.qconv"
        self._file.parent.mkdir()
        qconv.save_model(self._model, self._file)

    def in_order(self) -> Rows:
        yield from self._loading()
        model = self._server.client.create_model(self._model)
        yield from self._python(model)
        yield from self._open_protocol()
        yield from self._command_line()

    def _check(self, read: Callable[[str], Array]) -> None:
        for tensor in self._sample.outputs:
            expected = qconv.to_array(tensor)
            if not agree(read(tensor.name), expected, self._engine.is_exact):
                raise BenchmarkError(f"{tensor.name!r} differs from the engine's")

    def _qconv(self, *words: object) -> None:
        program = find_program(self._programs, "client/qconv")
        _execute(program, *words, f"--target={self._server.target}")

    def _loading(self) -> Rows:
        imported, client = self._folder / "imported.qconv", self._server.client

        def start(afterwards: contextlib.ExitStack) -> None:
            flags = [*self._flags, f"--model_dir={self._file.parent}"]
            first = afterwards.enter_context(serve(self._programs, flags)).client
            result = first.run(first.get_model(_NAME), self._inputs)
            afterwards.callback(self._check, result.outputs.__getitem__)

        def create(afterwards: contextlib.ExitStack) -> None:
            afterwards.callback(client.delete_model, client.create_model(self._model))

        def create_by_command(afterwards: contextlib.ExitStack) -> None:
            self._qconv("models", "create", self._file)
            afterwards.callback(self._qconv, "models", "delete", _NAME)

        command = (sys.executable, "-c", _IMPORT, self._path, "-o", imported)
        yield "`qconv-import`", lambda _: _execute(*command)
        yield "From a server's start to its first answer", start
        yield "`create_model` from Python", create
        yield "`qconv models create`", create_by_command
        for runtime in RUNTIMES.values():
            if runtime.is_exact and self._path.suffix.lower() in runtime.suffixes:
                open_ = functools.partial(runtime.open, self._path, self._threads)
                try:
                    open_()
                except Exception:  # Each runtime has errors of its own.
                    print(f"{runtime.package} cannot open the file", file=sys.stderr)
                    continue
                yield f"Peer: {runtime.package} opens the file", _kept(open_)

    def _python(self, model: qconv.ServedModel) -> Rows:
        def run(inspection: v1.Inspection | None) -> Task:
            def task(afterwards: contextlib.ExitStack) -> None:
                result = self._server.client.run(
                    model, self._inputs, device=self._device, inspection=inspection
                )
                afterwards.callback(self._check, result.outputs.__getitem__)

            return task

        yield "A run from Python", run(None)
        yield "With each kernel's time", run(v1.Inspection(times=True))
        yield "With every tensor", run(v1.Inspection(all_tensors=True))

    def _open_protocol(self) -> Rows:
        def run(module: ModuleType, infer: Callable[..., Any]) -> Task:
            def task(afterwards: contextlib.ExitStack) -> None:
                given = []
                for name, array in self._inputs.items():
                    datatype = np_to_triton_dtype(array.dtype)
                    given.append(module.InferInput(name, array.shape, datatype))
                    given[-1].set_data_from_numpy(array)
                result = infer(_NAME, given, parameters=parameters)
                afterwards.callback(self._check, result.as_numpy)

            return task

        def run_in_json(afterwards: contextlib.ExitStack) -> None:
            connection.request("POST", f"/v2/models/{_NAME}/infer", body)
            afterwards.callback(self._check_json, connection.getresponse().read())

        parameters = {"device": self._device}
        direct = [
            ("grpc.enable_http_proxy", 0),
            ("grpc.max_receive_message_length", -1),
        ]
        with tritonclient.grpc.InferenceServerClient(
            self._server.target, channel_args=direct
        ) as client:
            yield "A run from `tritonclient.grpc`", run(tritonclient.grpc, client.infer)
        with tritonclient.http.InferenceServerClient(self._server.http) as client:
            yield "A run from `tritonclient.http`", run(tritonclient.http, client.infer)
        body = _json_request(self._inputs, parameters)
        with contextlib.closing(
            http.client.HTTPConnection(self._server.http)
        ) as connection:
            yield "A run over HTTP, with JSON that is ready", run_in_json

    def _check_json(self, body: bytes) -> None:
        outputs = {each["name"]: each for each in json.loads(body)["outputs"]}
        dtypes = {t.name: qconv.to_array(t).dtype for t in self._sample.outputs}
        self._check(
            lambda name: np.array(outputs[name]["data"], dtypes[name]).reshape(
                outputs[name]["shape"]
            )
        )

    def _command_line(self) -> Rows:
        common = [f"--model_name={_NAME}", f"--device={self._device}"]
        inputs = []
        for index, array in enumerate(self._inputs.values()):
            np.save(path := self._folder / f"input{index}.npy", array)
            inputs.append(f"--input={path}")
        outputs = {
            tensor.name: self._folder / f"output{index}.npy"
            for index, tensor in enumerate(self._sample.outputs)
        }

        def run(afterwards: contextlib.ExitStack) -> None:
            written = [f"--output={path}" for path in outputs.values()]
            self._qconv("run", *common, *inputs, *written)
            afterwards.callback(self._check, lambda name: np.load(outputs[name]))

        def command(*words: str) -> Task:
            return lambda _: self._qconv(*words, *common)

        dump = self._folder / "dump"
        yield "`qconv run`", run
        yield "`qconv run --dump`", command("run", *inputs, f"--dump={dump}")
        yield "`qconv run --compare`", command("run", f"--compare={dump}")
        if self._engine.is_exact:
            load = ["load", "--verify", "--requests=1", "--warmup=0"]
            yield (
                "`qconv load --verify`, one request",
                command(*load, f"--model={self._file}"),
            )


def _kept(make: Callable[[], object]) -> Task:
    """What it makes is freed after the timed part."""
    return lambda afterwards: afterwards.callback(id, make())


def _json_request(inputs: Mapping[str, Array], parameters: Mapping[str, str]) -> bytes:
    tensors = [
        {
            "name": name,
            "datatype": np_to_triton_dtype(array.dtype),
            "shape": array.shape,
            "data": array.ravel().tolist(),
        }
        for name, array in inputs.items()
    ]
    return json.dumps({"inputs": tensors, "parameters": parameters}).encode()
