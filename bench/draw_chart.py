"""Draws speeds over a peer's. As a program, it does so for the CPU layers."""

import argparse
import itertools
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from matplotlib import rc_context, ticker
from matplotlib.figure import Figure

_PROGRAM = Path(__file__).resolve().parents[1] / "bazel-bin/bench/cpu_bench"
# Told apart by people with any common colour blindness.
_COLOURS = ["#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7"]
_INCHES_PER_ROW = 0.17


def chart_file(text: str) -> Path:
    """The type of --chart, so that a long run does not end in a refusal."""
    path, formats = Path(text), Figure().canvas.get_supported_filetypes()
    if path.suffix[1:] not in formats or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(
            f"got {path}, expected a file in a folder that exists,"
            " with a suffix such as .svg or .png"
        )
    return path


def draw(title: str, ratios: Iterable[tuple[str, str, float]], path: Path) -> None:
    """Each of `ratios` is a setting, which gets a colour, a row, and its ratio."""
    rows: dict[str, int] = {}
    settings: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for setting, row, ratio in ratios:
        settings[setting].append((ratio, rows.setdefault(row, len(rows))))

    height = 1.5 + _INCHES_PER_ROW * len(rows)
    figure = Figure(figsize=(10, height), layout="constrained")
    axes = figure.subplots()
    for (name, points), colour in zip(settings.items(), itertools.cycle(_COLOURS)):
        axes.plot(*zip(*points, strict=True), "o", color=colour, label=name)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_locator(ticker.LogLocator(2, subs=(1, 1.5), numticks=64))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(rows)), list(rows), fontsize=8, parse_math=False)
    axes.set_ylim(len(rows), -1)
    axes.tick_params(labeltop=True)
    axes.grid(color="#e5e5e5")
    figure.suptitle(title)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    # Text stays text, so that an SVG file is small and can be searched.
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./run bench", description=__doc__, allow_abbrev=False
    )
    parser.add_argument(
        "--chart", type=chart_file, required=True, help="such as cpu.svg"
    )
    options, flags = parser.parse_known_args()
    with tempfile.NamedTemporaryFile("r") as ratios:
        if status := subprocess.call([_PROGRAM, *flags, f"--ratios={ratios.name}"]):
            sys.exit(status)
        title, *lines = ratios.read().splitlines()
    cells = (line.split("\t") for line in lines)
    draw(title, [(a, b, float(ratio)) for a, b, ratio in cells], options.chart)


if __name__ == "__main__":
    main()
