"""Mixes every kind of pressure against a server that has 2 GiB."""

import argparse
import multiprocessing
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soak_clients
import soak_models
from soak_clients import Tally

import qconv

_SERVER = Path(__file__).resolve().parents[2] / "bazel-bin/server/qconv_server"
_MEMORY_BYTES = 2 << 30
_LEAST_GOODPUT = 0.8
_MOST_URGENT_SECONDS = 0.02
# The steady load, over what the server can do.
_OVERLOAD = 2
_SECONDS_BETWEEN_TROUBLES = 12
# gRPC does not survive a fork.
_PROCESSES = multiprocessing.get_context("spawn")


def _create_models(target: str) -> list[str]:
    """Returns the ids of the working model's versions."""
    with qconv.Client(target) as client:
        for name, inputs, outputs in [
            ("small", 1, 1),
            ("frames", 3, 1),
            ("wide", 1, 4096),
        ]:
            client.create_model(soak_models.adder(inputs, outputs, name))
        versions = [
            client.create_model(soak_models.working_model(n), name=f"version {n}")
            for n in range(2)
        ]
        client.set_model_name(versions[0], soak_models.NAME)
    return [version.info.id for version in versions]


def _make_trouble(
    target: str, pool: ProcessPoolExecutor, seed: int, seconds: float
) -> list[Future[Tally]]:
    rng, end = np.random.default_rng(seed), time.monotonic() + seconds
    troubles: list[Future[Tally]] = []
    kinds: list[str] = []
    while time.monotonic() + _SECONDS_BETWEEN_TROUBLES <= end:
        kinds = kinds or list(
            rng.permutation(
                ["burst", "layers", "killed", "stopped sender", "stopped reader"]
            )
        )
        kind, doomed = kinds.pop(), None
        if kind == "burst":
            troubles.append(pool.submit(soak_clients.burst, target))
        elif kind == "layers":
            troubles.append(
                pool.submit(
                    soak_clients.large_layers, target, int(rng.integers(1 << 30))
                )
            )
        elif kind == "stopped reader":
            doomed = _PROCESSES.Process(target=soak_clients.stop_reading, args=[target])
        else:
            fate = signal.SIGKILL if kind == "killed" else signal.SIGSTOP
            doomed = _PROCESSES.Process(target=soak_clients.burst, args=[target, fate])
        try:
            if doomed:
                doomed.start()
            time.sleep(_SECONDS_BETWEEN_TROUBLES)
        finally:
            if doomed:
                doomed.kill()
                doomed.join()
    return troubles


def _peak_resident_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) << 10


def _soak(target: str, pid: int, seed: int, seconds: float) -> bool:
    ids = _create_models(target)
    calm_seconds = min(seconds / 4, 10)
    before = soak_clients.work(target, ids, seed, calm_seconds, None)
    rate = _OVERLOAD * before.outcomes["ok"] / calm_seconds
    with ProcessPoolExecutor(4, _PROCESSES) as pool:
        work = pool.submit(soak_clients.work, target, ids, seed + 1, seconds, rate)
        urgent = pool.submit(soak_clients.urgent_calls, target, seconds)
        house = pool.submit(soak_clients.keep_house, target, ids, seconds)
        troubles = _make_trouble(target, pool, seed, seconds)
    # A shared machine's speed drifts.
    after = soak_clients.work(target, ids, seed, calm_seconds, None)
    peak = (before.work + after.work) / (2 * calm_seconds)

    tallies = [
        before,
        after,
        *(each.result() for each in [work, urgent, house, *troubles]),
    ]
    outcomes = sum((tally.outcomes for tally in tallies), Counter[str]())
    goodput = work.result().work / seconds / peak
    median, p99 = np.quantile(urgent.result().latencies, [0.5, 0.99])
    resident = _peak_resident_bytes(pid)
    checks = {
        f"outcomes: {dict(outcomes)}": set(outcomes) <= soak_clients.GOOD_OUTCOMES,
        f"peak resident memory: {resident >> 20} MiB": resident < _MEMORY_BYTES,
        f"goodput: {goodput:.0%} of the peak": goodput > _LEAST_GOODPUT,
        f"urgent calls: median {median * 1e3:.1f} ms, p99 {p99 * 1e3:.1f} ms": p99
        < _MOST_URGENT_SECONDS,
    }
    for text, holds in checks.items():
        print("ok    " if holds else "FAILED", text)
    return all(checks.values())


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="at least 15")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--log", type=Path, default=Path("/dev/null"), help="receives the server's log"
    )
    options = parser.parse_args()
    if options.seconds < 15 or options.seed < 0:
        parser.error("--seconds must be at least 15, and --seed at least 0")
    with (
        options.log.open("w") as log,
        subprocess.Popen(
            [
                "prlimit",
                f"--as={_MEMORY_BYTES}",
                _SERVER,
                "--listen=127.0.0.1:0",
                "--noopencl",
            ],
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as server,
    ):
        try:
            assert server.stdout
            target = server.stdout.readline().split()[-1]
            return 0 if _soak(target, server.pid, options.seed, options.seconds) else 1
        finally:
            server.kill()


if __name__ == "__main__":
    sys.exit(main())
