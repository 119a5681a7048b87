"""Times the sides of a row, which take turns."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

# Threads that use less than a tenth of this pause have stopped spinning.
_PAUSE_SECONDS = 0.02
_MOST_PAUSES = 100

# Runs for about so many seconds, and at least once. Returns those of one image.
Turn = Callable[[float], float]
Call = Callable[[], object]


class BenchmarkError(Exception):
    """Something that makes a network's times worthless, such as a wrong output."""


@dataclass(frozen=True)
class Load:
    """One image at a time for latency, or else as many as give throughput."""

    is_latency: bool
    batch: int = 1

    def __str__(self) -> str:
        return "latency" if self.is_latency else f"batch {self.batch}"


@dataclass(frozen=True)
class Timing:
    """The seconds of one image in the median turn."""

    seconds: float
    # Half the range of the turns, as a share of the median.
    spread: float = 0


def _repeat(call: Call, end: float) -> list[float]:
    runs: list[float] = []
    now = time.perf_counter()
    while not runs or now < end:
        start = now
        call()
        now = time.perf_counter()
        runs.append(now - start)
    return runs


def one_at_a_time(call: Call) -> Turn:
    def turn(seconds: float) -> float:
        call()  # Its threads have gone to sleep since the last turn.
        return statistics.median(_repeat(call, time.perf_counter() + seconds))

    return turn


def all_at_once(calls: Sequence[Call], images_per_call: int = 1) -> Turn:
    """Each call is repeated on a thread of its own."""

    def turn(seconds: float) -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(len(calls)) as pool:
            runs = list(pool.map(lambda call: _repeat(call, start + seconds), calls))
        return (time.perf_counter() - start) / (sum(map(len, runs)) * images_per_call)

    return turn


def _wait_for_spinning_to_stop() -> None:
    for _ in range(_MOST_PAUSES):
        before = time.process_time()
        time.sleep(_PAUSE_SECONDS)
        if time.process_time() - before < _PAUSE_SECONDS / 10:
            return
    raise BenchmarkError("a runtime's threads keep spinning, and would slow the others")


def race(turns: Mapping[str, Turn], rounds: int, seconds: float) -> dict[str, Timing]:
    """Each side gets `seconds` in all, after a turn that warms it up."""
    times: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(1 + rounds):
        for name, turn in turns.items():
            _wait_for_spinning_to_stop()
            times[name].append(turn(seconds / rounds))
    timings = {}
    for name, (_, *kept) in times.items():
        median = statistics.median(kept)
        timings[name] = Timing(median, (max(kept) - min(kept)) / 2 / median)
    return timings
