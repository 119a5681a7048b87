"""Our side of the benchmark. worker.cc describes what is said to it."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path

from child_process import ChildProcess
from layer_file import Layer


def _describe(layer: Layer) -> str:
    return " ".join(map(str, (int(layer.is_binary), *astuple(layer.shape))))


class Worker(ChildProcess):
    def __init__(self, program: Path, flags: Sequence[str]) -> None:
        super().__init__(program, flags)
        (self.device_name,) = self.greeting

    def start_building(self, layers: Iterable[Layer]) -> None:
        self.send("build " + " ".join(dict.fromkeys(map(_describe, layers))))

    def finish_building(self) -> None:
        self.receive()

    def load(self, layer: Layer, batch: int) -> str:
        """Runs and verifies the layer. Returns the name of the heuristic's kernel."""
        return self.ask(f"load {batch} {_describe(layer)}")[0]

    def tune(self) -> tuple[str, dict[str, str]]:
        """The tuner's kernel, and each tile's microseconds or failure."""
        kernel, *tiles = self.ask("tune")
        return kernel, dict(zip(tiles[::2], tiles[1::2], strict=True))

    def time(self, launches: int) -> float:
        return float(self.ask(f"time {launches}")[0])

    def time_tuned(self, launches: int) -> float:
        return float(self.ask(f"time_tuned {launches}")[0])
