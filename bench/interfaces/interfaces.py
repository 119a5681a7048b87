"""Times what a user waits for, from a model's import to its answers."""

import argparse
import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import suite
from layer_tasks import layer_tasks
from our_sides import serve
from turns import BenchmarkError
from user_tasks import Rows, Task, UserTasks, server_flags

import qconv
from child_process import BAZEL_BIN, WorkerError
from flag_types import count, seconds
from qconv.importer.errors import ModelError

_SUITE = ("mobilenet_v2_int8.tflite", "resnet50_qdq.onnx")
_LEAST_RUNS = 3
_FAILURES = (
    BenchmarkError,
    ModelError,
    OSError,
    WorkerError,
    qconv.Error,
    subprocess.SubprocessError,
)


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench interfaces", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, help=".onnx or .tflite; else two of the suite")
    add("--device", default="cpu", help="cpu or opencl:N")
    add("--threads", type=count, default=1, help="of the cpu device")
    add("--seconds", type=seconds, default=0.5, help="for each time")
    add("--programs", type=Path, default=BAZEL_BIN, help="bazel-bin, or a bundle")
    options = parser.parse_args(argv)
    for path in options.files:
        if path.suffix.lower() not in (".onnx", ".tflite") or not path.is_file():
            parser.error(f"got {path}, expected an .onnx or .tflite file")
    return options


def _median(task: Task, least_seconds: float) -> float:
    end, times = time.perf_counter() + least_seconds, list[float]()
    while len(times) < _LEAST_RUNS or time.perf_counter() < end:
        with contextlib.ExitStack() as afterwards:
            start = time.perf_counter()
            task(afterwards)
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def _print_table(title: str, rows: Rows, options: argparse.Namespace) -> None:
    print(f"\n## {title}\n\n| Task | Median, ms |\n|---|--:|")
    for name, task in rows:
        print(f"| {name} | {1e3 * _median(task, options.seconds):,.2f} |", flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse(argv)
    programs, device, threads = options.programs, options.device, options.threads
    try:
        for path in options.files or [
            network.source() for network in suite.built_in() if network.name in _SUITE
        ]:
            with UserTasks(path, programs, device, threads) as tasks:
                title = f"{path.name} on {tasks.hardware}"
                _print_table(title, tasks.in_order(), options)
        with serve(programs, server_flags(device, threads)) as server:
            rows = layer_tasks(server.client, device)
            _print_table("Single layers from Python", rows, options)
    except _FAILURES as error:
        print(f"bench interfaces: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
