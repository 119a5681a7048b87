"""The flags of networks.py."""

import argparse
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import suite
from network_table import OURS, PEERS
from peer_sides import TORCH
from runtimes import RUNTIMES
from turns import Load

from child_process import BAZEL_BIN
from flag_types import count, counts, seconds

_COLUMNS = ("latency", "throughput")


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def words(text: str) -> list[str]:
        if not set(text.split(",")) <= set(known):
            raise argparse.ArgumentTypeError(
                f"got {text!r}, expected some of {','.join(known)}"
            )
        return text.split(",")

    return words


def _chart_file(text: str) -> Path:
    # Only now, as a machine that draws no chart needs no matplotlib.
    from draw_chart import chart_file

    return chart_file(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run bench networks",
        description="Times whole networks, alone and served, beside other runtimes.",
    )
    add = parser.add_argument
    add("files", nargs="*", type=Path, help=".onnx, .tflite or .qconv; else the suite")
    add("--networks", help="the starts of names in the suite, such as resnet18,yolo")
    add("--device", default="cpu", help="cpu, opencl or opencl:N")
    add("--threads", type=counts, help="of the cpu device; by default 1,2")
    add("--instruction_set", default="", help="ours; by default the best")
    add("--columns", type=_some_of(_COLUMNS), default=_COLUMNS, help=",".join(_COLUMNS))
    add("--sides", type=_some_of([*OURS, *PEERS, "peers"]), help=",".join(OURS | PEERS))
    add("--shared_memory", action="store_true", help="leave out calls by messages")
    add("--batch", type=counts, help="for throughput; by default 16, or 128 on a GPU")
    add("--callers", type=count, default=32, help="that share two batches in flight")
    add("--seconds", type=seconds, default=0.5, help="for a side of a row")
    add("--rounds", type=count, default=5, help="turns of each side")
    add("--profile", action="store_true", help="give each step's time and floor")
    add("--verify", choices=["cpu", "reference"], help="by default, reference on a CPU")
    add("--side", type=count, help="a height or width that a model leaves open")
    add("--tops", type=count, help="a card's int8 peak; by default an H200's")
    add("--gbps", type=count, help="its memory's GB/s; likewise")
    add("--opencl_cache_dir", help="keeps built kernels from run to run")
    add("--server_flag", action="append", default=[], help="one more for the server")
    add("--chart", type=_chart_file, help="draw the ratios, such as to networks.svg")
    add("--save", type=Path, help="only write the networks' .qconv files to a folder")
    add("--programs", type=Path, default=BAZEL_BIN, help="bazel-bin, or a bundle")
    return parser


def _networks(options: argparse.Namespace) -> list[suite.Network]:
    for path in options.files:
        if path.suffix.lower() not in suite.SUFFIXES or not path.is_file():
            raise ValueError(f"got {path}, expected an .onnx, .tflite or .qconv file")
    files = list(map(suite.of_file, options.files))
    if options.networks is None:
        return files or list(suite.built_in())
    known = {network.name: network for network in suite.built_in()}
    chosen: dict[str, suite.Network] = {}
    for start in options.networks.split(","):
        if not (found := {k: v for k, v in known.items() if k.startswith(start)}):
            raise ValueError(
                f"--networks: got {start!r}, expected one of {', '.join(known)}"
            )
        chosen |= found
    return [*chosen.values(), *files]


def _sides(options: argparse.Namespace) -> list[str]:
    on_cpu = options.device == "cpu"
    peers = list(RUNTIMES) if on_cpu else [TORCH]
    possible = [side for side in OURS if side != "device" or not on_cpu] + peers
    asked = set(options.sides or possible)
    if "peers" in asked:
        asked = asked - {"peers"} | set(peers)
    if wrong := asked - set(possible):
        raise ValueError(f"--sides: {min(wrong)} does not run on {options.device}")
    if options.shared_memory:
        asked -= {"cpp", "grpcio", "python"}
    return [side for side in possible if side in asked]


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Fills in the defaults that depend on the device, and adds `loads`."""
    parser = _parser()
    options = parser.parse_args(argv)
    on_cpu = options.device == "cpu"
    if options.threads and not on_cpu:
        parser.error("--threads is for the cpu device")
    # Without one network or another, the suite is still worth running.
    options.is_whole_suite = not options.files and options.networks is None
    try:
        options.networks, options.sides = _networks(options), _sides(options)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if options.chart and (options.profile or set(options.sides) <= set(OURS)):
        parser.error("--chart needs a peer among --sides, and no --profile")
    options.threads = options.threads or ([1, 2] if on_cpu else [0])
    options.verify = options.verify or ("reference" if on_cpu else "cpu")
    options.loads = [Load(is_latency=True)] if "latency" in options.columns else []
    if "throughput" in options.columns:
        batches = options.batch or [16 if on_cpu else 128]
        options.loads += [Load(False, batch) for batch in batches]
    return options
