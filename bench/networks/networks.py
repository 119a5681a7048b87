"""Times whole networks, alone and served, beside other runtimes."""

import argparse
import contextlib
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

import network_flags
import turns
from network_table import PEERS, Table
from our_sides import Callers, Engine, Server, serve
from peer_sides import Peers
from runtimes import RUNTIMES
from suite import Network
from turns import BenchmarkError, Load, Timing

import qconv
from child_process import WorkerError
from qconv import v1
from qconv.importer.errors import ModelError

_SERVED = ("cpp", "cpp_shared", "grpcio", "python", "python_shared")
_FAILURES = (BenchmarkError, WorkerError, OSError, qconv.Error)


def _passed_on(options: argparse.Namespace, *names: str) -> list[str]:
    given = {name: getattr(options, name) for name in names}
    return [f"--{name}={value}" for name, value in given.items() if value is not None]


def _version(side: str) -> str:
    package = RUNTIMES[side].package if side in RUNTIMES else side
    try:
        return f"{PEERS[side]} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"{PEERS[side]} is not installed"


class _Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self.failed = False
        self._hardware = ""
        self._points: list[tuple[str, str, float]] = []

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        notes = Table([])
        for network, model in self._models(notes):
            path = folder / Path(network.name).with_suffix(".qconv")
            qconv.save_model(model, path)
            print(path)
        notes.finish()

    def run(self, threads: int) -> None:
        options = self._options
        shared = _passed_on(options, "instruction_set", "opencl_cache_dir")
        shared.append(f"--threads={threads}")
        own = _passed_on(options, "device", "verify", "side", "tops", "gbps")
        table = Table(options.sides)
        with self._server(shared) as server:
            for network, model in self._models(table):
                try:
                    with Engine(options.programs, model, shared + own) as engine:
                        if options.profile:
                            self._profile(network, engine)
                        else:
                            self._add_rows(table, network, engine, server, threads)
                except _FAILURES as error:
                    table.note(network.name, f"FAILED: {error}")
                    self.failed = True
        table.finish()
        self._hardware = table.hardware.rpartition(", ")[0] or self._hardware
        count = f", threads {threads}" if threads else ""
        self._points += [(side + count, row, x) for side, row, x in table.points]

    def draw(self, path: Path) -> None:
        from draw_chart import draw

        if not self._points:
            raise BenchmarkError("--chart: no peer ran any of the networks")
        title = f"Speed over the fastest peer, on {self._hardware}"
        draw(title, self._points, path)

    def _models(self, table: Table) -> Iterator[tuple[Network, v1.Model]]:
        for network in self._options.networks:
            try:
                model = network.model()
            except (ModelError, ImportError, OSError, ValueError) as error:
                table.note(network.name, f"not imported: {error}".splitlines()[0])
                self.failed |= not self._options.is_whole_suite
            else:
                yield network, model

    def _server(
        self, shared: Sequence[str]
    ) -> contextlib.AbstractContextManager[Server | None]:
        options = self._options
        if options.profile or not set(options.sides) & set(_SERVED):
            return contextlib.nullcontext()
        devices = "--noopencl" if options.device == "cpu" else "--require_device"
        return serve(options.programs, [*shared, devices, *options.server_flag])

    def _profile(self, network: Network, engine: Engine) -> None:
        for load in self._options.loads:
            print(f"\n## {network.name} on {engine.hardware}, batch {load.batch}\n")
            print(*engine.profile(load.batch, self._options.seconds), sep="\n")

    def _add_rows(
        self,
        table: Table,
        network: Network,
        engine: Engine,
        server: Server | None,
        threads: int,
    ) -> None:
        names = [side for side in self._options.sides if side in PEERS]
        peers = Peers(network, engine, names, threads)
        for load in self._options.loads:
            floor = engine.floor(load.batch)
            timings = self._race(load, engine, server, peers)
            table.add(engine.hardware, network.name, load, floor, timings)
        for note in peers.notes:
            table.note(network.name, note)

    def _race(
        self, load: Load, engine: Engine, server: Server | None, peers: Peers
    ) -> dict[str, Timing]:
        options = self._options
        sides = {
            side: engine.turn(load.batch, on_device=side == "device")
            for side in ("engine", "device")
            if side in options.sides
        }
        with contextlib.ExitStack() as stack:
            if server:
                callers = Callers(server, engine, load, options.callers)
                stack.enter_context(callers)
                for side in (side for side in _SERVED if side in options.sides):
                    sides[side] = callers.turn(side)
            sides |= peers.turns(load)
            timings = turns.race(sides, options.rounds, options.seconds)
        if server:
            server.check_no_fallback()
        return timings


def main(argv: Sequence[str] | None = None) -> int:
    options = network_flags.parse(argv)
    benchmark = _Benchmark(options)
    try:
        if options.save:
            benchmark.save(options.save)
            return int(benchmark.failed)
        if not options.profile:
            print(
                "The median turn, ± half the range of the turns. A ratio is our speed"
                " over the fastest peer's.",
                *(f"{_version(side)}." for side in options.sides if side in PEERS),
            )
        for threads in options.threads:
            benchmark.run(threads)
        if options.chart:
            benchmark.draw(options.chart)
    except _FAILURES as error:
        print(f"bench networks: {error}", file=sys.stderr)
        return 1
    return int(benchmark.failed)


if __name__ == "__main__":
    sys.exit(main())
