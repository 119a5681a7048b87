"""Runs the CPU layers' benchmark, and draws each layer's speed over the peer's."""

import argparse
import itertools
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from matplotlib import rc_context, ticker
from matplotlib.figure import Figure

_PROGRAM = Path(__file__).resolve().parents[1] / "bazel-bin/bench/cpu_bench"
# Told apart by people with any common colour blindness.
_COLOURS = ["#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7"]
_INCHES_PER_ROW = 0.17


def draw(ratios: str, path: Path) -> None:
    """`ratios` is the text that cpu_bench writes for --ratios."""
    title, *lines = ratios.splitlines()
    settings: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for setting, layer, ratio in (line.split("\t") for line in lines):
        settings[setting].append((layer, float(ratio)))
    layers = [layer for layer, _ in next(iter(settings.values()))]
    rows = range(len(layers))

    height = 1.5 + _INCHES_PER_ROW * len(layers)
    figure = Figure(figsize=(10, height), layout="constrained")
    axes = figure.subplots()
    for (name, points), colour in zip(settings.items(), itertools.cycle(_COLOURS)):
        axes.plot([x for _, x in points], rows, "o", color=colour, label=name)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_locator(ticker.LogLocator(2, subs=(1, 1.5), numticks=64))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(rows, layers, fontsize=8, parse_math=False)
    axes.set_ylim(len(layers), -1)
    axes.tick_params(labeltop=True)
    axes.grid(color="#e5e5e5")
    figure.suptitle(title)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    # Text stays text, so that an SVG file is small and can be searched.
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./run bench", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("--chart", type=Path, required=True, help="such as cpu.svg")
    options, flags = parser.parse_known_args()
    formats = Figure().canvas.get_supported_filetypes()
    if options.chart.suffix[1:] not in formats or not options.chart.parent.is_dir():
        parser.error(
            f"--chart: got {options.chart}, expected a file in a folder that exists,"
            " with a suffix such as .svg or .png"
        )
    with tempfile.NamedTemporaryFile("r") as ratios:
        if status := subprocess.call([_PROGRAM, *flags, f"--ratios={ratios.name}"]):
            sys.exit(status)
        draw(ratios.read(), options.chart)


if __name__ == "__main__":
    main()
