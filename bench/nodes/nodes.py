"""Times every kind of node by itself, at two sizes, beside its floor."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from node_cases import Case, cases
from our_sides import Engine

from child_process import BAZEL_BIN, WorkerError
from flag_types import count, seconds

_GROWTH = 10


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench nodes", description=__doc__)
    add = parser.add_argument
    add("--only", default="", help="rows whose name holds this regular expression")
    add("--device", default="cpu", help="cpu, opencl or opencl:N")
    add("--threads", type=count, default=1, help="of the cpu device")
    add("--instruction_set", default="", help="by default the best")
    add("--pixels", type=count, default=2000, help="of the smaller input")
    add("--batch", type=count, default=1)
    add("--seconds", type=seconds, default=0.02, help="for each time")
    add("--opencl_cache_dir", default="", help="keeps built kernels from run to run")
    add("--programs", type=Path, default=BAZEL_BIN, help="bazel-bin, or a bundle")
    options = parser.parse_args(argv)
    try:
        options.only = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    if not any(options.only.search(case.name) for case in cases(options.pixels)):
        parser.error(f"--only: no row's name holds {options.only.pattern!r}")
    return options


def _time(case: Case, options: argparse.Namespace, verify: str) -> tuple[str, str]:
    """Returns the hardware's name, and the cells of one size."""
    passed_on = ("device", "threads", "instruction_set", "opencl_cache_dir")
    flags = [f"--{name}={getattr(options, name)}" for name in passed_on]
    with Engine(options.programs, case.model, [*flags, f"--verify={verify}"]) as engine:
        turn = engine.turn(options.batch, on_device=options.device != "cpu")
        time, floor = turn(options.seconds), engine.floor(options.batch)
    return engine.hardware, f"{1e6 * time:.1f} | {time / floor:.1f}"


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse(argv)
    print(
        f"| Node | {options.pixels:,} pixels, us | Over its floor"
        f" | {_GROWTH * options.pixels:,} pixels, us | Over its floor |\n"
        "|---|--:|--:|--:|--:|"
    )
    hardware, failed = "", False
    sizes = cases(options.pixels), cases(_GROWTH * options.pixels)
    for small, large in zip(*sizes, strict=True):
        if not options.only.search(small.name):
            continue
        try:
            hardware, first = _time(small, options, "reference")
            cells = f"{first} | {_time(large, options, 'cpu')[1]}"
        except (WorkerError, OSError) as error:
            cells, failed = f"FAILED: {error} | | |", True
        print(f"| {small.name} | {cells} |", flush=True)
    print(f"\nMedian times of one image on {hardware}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
