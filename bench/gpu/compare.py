"""Times our OpenCL kernels beside cuDNN int8 and PyTorch fp16 on an NVIDIA card.

Needs a Python with PyTorch (pip install torch), whose wheel brings cuDNN.
"""

import argparse
import importlib.util
import io
import subprocess
import sys
from pathlib import Path

from child_process import BAZEL_BIN, WorkerError
from flag_types import count, counts
from layer_file import BUILT_IN, Layer, read_layers
from worker_process import Worker


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run bench gpu",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--layers", type=Path, default=BUILT_IN, help="the rows")
    add(
        "--networks",
        type=lambda text: text.split(","),
        help="such as resnet50,binary_resnet18; by default all",
    )
    add("--only", default="", help="keeps the rows whose name contains this text")
    add(
        "--batch",
        type=counts,
        default="1,32,256",
        help="the batch sizes",
    )
    add("--tune", action="store_true", help="also time the tile that our tuner picks")
    add("--tiles", action="store_true", help="--tune, and print every tile's time")
    add("--peers_only", action="store_true", help="leave our side out")
    add(
        "--candidates",
        type=count,
        default=24,
        help="cuDNN configurations to try on each layer, counting those in "
        "--history; 200 is all of them, and takes a long time",
    )
    add("--history", type=Path, help="a file that keeps what cuDNN's search tried")
    add("--launches", type=count, default=40, help="in one sample, at most")
    add("--rounds", type=count, default=5, help="samples of each side")
    add("--tops", type=count, default=1935, help="the card's int8 peak, for floors")
    add("--gbps", type=count, default=4200, help="its memory's GB/s, for floors")
    add("--json", type=Path, help="also write the results to this file")
    add("--device", default="opencl:0", help="the card that CUDA numbers 0")
    add("--variant", default="", help="the only family of our kernels to use")
    add(
        "--worker",
        type=Path,
        default=BAZEL_BIN / "bench/gpu/worker",
        help="the program built from //bench/gpu:worker",
    )
    options = parser.parse_args()
    options.tune |= options.tiles
    for path in (options.json, options.history):
        if path and not path.parent.is_dir():
            parser.error(f"{path.parent} is not a folder")
    return options


def _select_layers(options: argparse.Namespace) -> list[Layer]:
    bundle = options.worker.parent
    programs = bundle if (bundle / "print_layers").exists() else BAZEL_BIN
    layers = read_layers(options.layers, programs)
    known = list(dict.fromkeys(layer.network for layer in layers))
    networks = options.networks or known
    if unknown := [name for name in networks if name not in known]:
        raise ValueError(f"--networks: got {unknown}, expected some of {known}")
    kept = [x for x in layers if x.network in networks and options.only in str(x.shape)]
    if not kept:
        raise ValueError("no layer is selected")
    return kept


def _driver_version() -> str:
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).split()[0]


def _run(options: argparse.Namespace) -> bool:
    layers = _select_layers(options)
    if importlib.util.find_spec("torch") is None:
        raise ValueError(
            f"{sys.executable} has no PyTorch: run `pip install torch`, "
            "or set PYTHON to an interpreter that has it"
        )
    options.driver = _driver_version()
    worker = None
    if not options.peers_only:
        flags = [f"--{n}={getattr(options, n)}" for n in ("device", "variant", "tune")]
        worker = Worker(options.worker, flags)
        worker.start_building(layers)
    # Importing PyTorch takes seconds, which the worker can use and --help need not.
    from measure import Benchmark

    return Benchmark(options, worker).run(layers)


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    try:
        return 0 if _run(_parse_options()) else 1
    except (OSError, ValueError, WorkerError, subprocess.CalledProcessError) as error:
        print(f"bench gpu: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
