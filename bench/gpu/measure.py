"""Races every side on each layer, and writes down the results."""

import contextlib
import json
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import torch

from child_process import WorkerError
from cudnn_candidates import History
from cudnn_search import Search
from layer_file import Layer
from peers import Launch, fp16_convolution
from report import CUDNN, FP16, OURS, TUNED, Row, Table, replayed
from timing import Timer, queued_timer, race, replay_timer
from worker_process import Worker

_METHOD = """
Tensors are random and on the device. A time is the median of {rounds} rounds in which
the sides take turns, each queueing up to {launches} launches between two events, behind
a kernel that spins. The "graph" columns replay a CUDA graph of those launches instead.

- qconv has zero points, per-channel scales and a bias, or bits in and out on a binary
  network. Its output must equal the CPU device's, and its first image the reference's.
- cuDNN int8 fuses scale, bias and ReLU, and is checked on samples. It is the best of
  its legacy call and of the engine configurations tried: those in the history, made up
  to {candidates} a layer, but only one on a depthwise layer. Padding channels and
  space-to-depth cost it nothing.
- PyTorch fp16 is the convolution alone, channels-last, with cudnn.benchmark.
- The floor is the longer of the arithmetic at {tops} TOPS, or 8 times that for bits,
  and the bytes at {gbps} GB/s."""


@contextlib.contextmanager
def _noting_failure(row: Row, side: str) -> Iterator[None]:
    try:
        yield
    except (WorkerError, RuntimeError) as error:
        row.errors.append(f"{side}: {error}")


class Benchmark:
    def __init__(self, options: Namespace, worker: Worker | None) -> None:
        if not torch.cuda.is_available():
            raise ValueError(f"PyTorch {torch.__version__} finds no NVIDIA card")
        cudnn_version = torch.backends.cudnn.version()
        if cudnn_version < 90000:
            raise ValueError("needs cuDNN 9, which comes with PyTorch 2.4 and later")
        torch.manual_seed(0)
        torch.backends.cudnn.benchmark = True
        # The default stream cannot be captured into a graph.
        torch.cuda.set_stream(torch.cuda.Stream())
        self._options = options
        self._worker = worker
        self._versions = {
            "card": torch.cuda.get_device_name(),
            "OpenCL device": worker.device_name if worker else "none",
            "driver": options.driver,
            "CUDA": torch.version.cuda,
            "cuDNN": cudnn_version,
            "PyTorch": torch.__version__,
        }
        major, minor = torch.cuda.get_device_capability()
        platform = f"sm_{major}{minor} cuDNN {cudnn_version}"
        self._search = Search(History(options.history, platform), options.candidates)

    def run(self, layers: Sequence[Layer]) -> bool:
        """Returns whether every side gave a time on every row."""
        options = self._options
        print("; ".join(f"{name}: {value}" for name, value in self._versions.items()))
        print(_METHOD.format_map(vars(options)))
        start = time.monotonic()
        print("Compiling kernels...", file=sys.stderr)
        # First, since its use of the card would upset the search's timings.
        if self._worker:
            self._worker.finish_building()
        self._search.prepare((x.shape, n) for n in options.batch for x in layers)
        print(f"That took {time.monotonic() - start:.0f} s.", file=sys.stderr)

        tables = []
        for batch in options.batch:
            for network in dict.fromkeys(layer.network for layer in layers):
                members = [layer for layer in layers if layer.network == network]
                tables.append(self._run_table(members, batch))
                self._write_json(tables)
        return not any(row.errors for table in tables for row in table.rows)

    def _run_table(self, layers: Sequence[Layer], batch: int) -> Table:
        options = self._options
        wanted = {
            OURS: self._worker,
            TUNED: self._worker and options.tune,
            CUDNN: True,
            FP16: not layers[0].is_binary,
        }
        sides = [side for side in wanted if wanted[side]]
        table = Table(layers[0].network, batch, sides)
        for layer in layers:
            floor = layer.floor_microseconds(batch, options.tops, options.gbps)
            row = Row(str(layer.shape), layer.count, floor)
            timers = self._our_timers(layer, batch, row)
            for side, launch in self._peers(layer, batch, row).items():
                timers[side] = queued_timer(launch)
                timers[replayed(side)] = replay_timer(launch)
            with _noting_failure(row, "timing"):
                row.microseconds = race(timers, options.launches, options.rounds)
            table.add(row)
            # Each captured graph leaves a memory pool behind.
            torch.cuda.empty_cache()
        table.finish(options.tiles)
        return table

    def _our_timers(self, layer: Layer, batch: int, row: Row) -> dict[str, Timer]:
        timers: dict[str, Timer] = {}
        if self._worker is None:
            return timers
        with _noting_failure(row, OURS):
            row.kernels[OURS] = self._worker.load(layer, batch)
            timers[OURS] = self._worker.time
            if self._options.tune:
                row.kernels[TUNED], row.tiles = self._worker.tune()
                timers[TUNED] = self._worker.time_tuned
        return timers

    def _peers(self, layer: Layer, batch: int, row: Row) -> dict[str, Launch]:
        launches = {}
        with _noting_failure(row, CUDNN):
            if not (winner := self._search.best(layer.shape, batch)):
                raise RuntimeError("no engine takes this layer")
            row.kernels[CUDNN], launches[CUDNN] = winner
        if not layer.is_binary:
            with _noting_failure(row, FP16):
                launch = fp16_convolution(layer.shape, batch)
                launch()  # Runs cudnn.benchmark's search.
                launches[FP16] = launch
        return launches

    def _write_json(self, tables: Sequence[Table]) -> None:
        if self._options.json is None:
            return
        results = [
            {
                "network": table.network,
                "batch": table.batch,
                "total_microseconds": table.totals(),
                "rows": [asdict(row) for row in table.rows],
            }
            for table in tables
        ]
        document = {"versions": self._versions, "tables": results}
        self._options.json.write_text(json.dumps(document, indent=1) + "\n")
