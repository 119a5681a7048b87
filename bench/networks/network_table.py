"""The benchmark's table, in Markdown."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from peer_sides import IN_STREAMS
from turns import Load, Timing

OURS = {
    "engine": "Engine",
    "device": "On the device",
    "cpp": "C++",
    "cpp_shared": "C++, shared memory",
    "grpcio": "Bare grpcio",
    "python": "Python",
    "python_shared": "Python, shared memory",
}
PEERS = {
    "openvino": "OpenVINO",
    "onnxruntime": "ONNX Runtime",
    "litert": "LiteRT",
    "torch": "PyTorch fp16",
}


def _print(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def _figure(seconds: float, load: Load) -> str:
    return f"{1e3 * seconds:.3f} ms" if load.is_latency else f"{1 / seconds:,.0f}/s"


def _cell(timing: Timing, load: Load) -> str:
    return f"{_figure(timing.seconds, load)} ±{timing.spread:.0%}"


class Table:
    """Prints each row as it comes."""

    def __init__(self, sides: Sequence[str]) -> None:
        self._ours = [side for side in OURS if side in sides]
        self._peers = [side for side in PEERS if side in sides]
        self.hardware = ""
        self._ratios: dict[Load, dict[str, list[float]]] = {}
        self._notes: dict[str, None] = {}
        # For draw_chart: the side with its load, the network, and the ratio.
        self.points: list[tuple[str, str, float]] = []

    def add(
        self,
        hardware: str,
        network: str,
        load: Load,
        floor: float,
        timings: Mapping[str, Timing],
    ) -> None:
        if hardware != self.hardware:
            self.hardware = hardware
            titles = [(OURS | PEERS)[side] for side in self._ours + self._peers]
            print(f"\n## {hardware}\n")
            _print("Network", "Load", "Floor", *titles)
            print("|---|---|--:|" + "--:|" * len(titles))
        best = min((t.seconds for s, t in timings.items() if s not in OURS), default=0)
        ratios = self._ratios.setdefault(load, defaultdict(list))
        cells = []
        for side in self._ours:
            cells.append(_cell(timings[side], load))
            if best:
                ratios[side].append(best / timings[side].seconds)
                self.points.append((f"{OURS[side]}, {load}", network, ratios[side][-1]))
                cells[-1] += f" **{ratios[side][-1]:.2f}x**"
        for side in self._peers:
            forms = [form for form in (side, side + IN_STREAMS) if form in timings]
            form = min(forms, key=lambda form: timings[form].seconds, default="")
            cells.append(form and _cell(timings[form], load) + form.removeprefix(side))
        _print(network, str(load), _figure(floor, load), *cells)

    def note(self, network: str, text: str) -> None:
        self._notes[f"- {network}: {text}"] = None

    def finish(self) -> None:
        for load, ratios in self._ratios.items():
            cells = [
                f"{statistics.geometric_mean(each):.2f}x; {min(each):.2f}x"
                for each in ratios.values()
            ]
            if cells:
                count = len(ratios[self._ours[0]])
                title = f"Geometric mean of {count}; worst"
                _print(title, str(load), "", *cells, *[""] * len(self._peers))
        if self._notes:
            print("", *self._notes, sep="\n", flush=True)
