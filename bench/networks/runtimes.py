"""Runs a model file in each CPU runtime, at its fastest.

A runtime is imported only where it is used, so a machine needs just those it times.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Otherwise ONNX Runtime reports to an outside server, from its import on.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Array = NDArray[Any]
# From the inputs in the caller's memory to the outputs, both in the file's order.
Run = Callable[[Sequence[Array]], Sequence[Array]]


def onnx_runtime(path: Path, threads: int) -> Run:
    """By default it applies every optimization, and its threads spin between nodes."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if "_vnni" not in Path("/proc/cpuinfo").read_text():
        # Keeps its sums from saturating. With VNNI it would only slow it down.
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def litert(path: Path, threads: int) -> Run:
    """By default it hands the graph to XNNPACK."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=threads)
    interpreter.allocate_tensors()
    first = [each["index"] for each in interpreter.get_input_details()]
    last = [each["index"] for each in interpreter.get_output_details()]

    def run(inputs: Sequence[Array]) -> Sequence[Array]:
        for index, array in zip(first, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in last]

    return run


def _compile_for_open_vino(path: Path, threads: int, streams: int) -> Any:  # noqa: ANN401
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY" if streams == 1 else "THROUGHPUT",
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": streams,
        "ENABLE_HYPER_THREADING": True,
    }
    return openvino.Core().compile_model(path, "CPU", settings)


def open_vino(path: Path, threads: int) -> Run:
    request = _compile_for_open_vino(path, threads, 1).create_infer_request()
    return lambda inputs: request.infer(
        list(inputs), share_inputs=True, share_outputs=True
    ).to_tuple()


def _open_vino_streams(path: Path, threads: int) -> list[Run]:
    model = _compile_for_open_vino(path, threads, threads)

    def new_request() -> Run:
        request = model.create_infer_request()

        def run(inputs: Sequence[Array]) -> Sequence[Array]:
            request.start_async(list(inputs), share_inputs=True)
            request.wait()
            return [np.asarray(tensor.data) for tensor in request.output_tensors]

        return run

    # Twice the streams, so that none waits for Python between two images.
    return [new_request() for _ in range(2 * threads)]


@dataclass(frozen=True)
class Runtime:
    package: str
    suffixes: tuple[str, ...]
    # Gives one image all the threads.
    open: Callable[[Path, int], Run]
    # Whether the importers follow its arithmetic.
    is_exact: bool = True
    own_streams: Callable[[Path, int], list[Run]] | None = None

    def streams(self, path: Path, threads: int) -> list[Run]:
        """Runs to call at once, which give each thread images of its own."""
        if self.own_streams:
            return self.own_streams(path, threads)
        return [self.open(path, 1) for _ in range(threads)]


RUNTIMES = {
    "openvino": Runtime(
        "openvino", (".onnx", ".tflite"), open_vino, False, _open_vino_streams
    ),
    "onnxruntime": Runtime("onnxruntime", (".onnx",), onnx_runtime),
    "litert": Runtime("ai-edge-litert", (".tflite",), litert),
}
