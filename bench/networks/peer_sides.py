"""The other runtimes' sides of a row, each checked against our outputs."""

import functools
import math
from collections.abc import Collection, Sequence

import numpy as np
import turns
from our_sides import Engine, agree
from runtimes import RUNTIMES, Array
from suite import Network
from turns import BenchmarkError, Load, Turn

import qconv
from qconv import v1

TORCH = "torch"
# Joins a runtime's name where each of its threads takes whole images.
IN_STREAMS = " in streams"
# A peer with its own arithmetic can only give outputs like ours.
_LEAST_CORRELATION = 0.95
# What an exact one keeps where only its softmax is a step off.
_SOFTMAX_CORRELATION = 0.99999


def correlation(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    """That of the least alike pair of outputs."""
    least = 1.0
    for pair in zip(ours, theirs, strict=True):
        a, b = (np.ravel(array).astype(np.float64) for array in pair)
        if a.size != b.size:
            return 0
        # One value alone, or many equal ones, have no correlation.
        if np.ptp(a) > 0:
            alike = np.corrcoef(a, b)[0, 1] if np.ptp(b) > 0 else 0
            least = min(least, float(np.nan_to_num(alike)))
    return least


def _least_correlation_of_exact_peer(name: str, model: v1.Model) -> float:
    """What excuses a runtime whose arithmetic we follow for another output."""
    # A float's last bit can move a code, and that moves every later range.
    if any(
        node.conv.dynamic_quantization or node.fully_connected.dynamic_quantization
        for node in model.nodes
    ):
        return _LEAST_CORRELATION
    # By default it runs the layers of signed tensors in floats.
    if name == "onnxruntime" and any(
        node.conv.output.data_type == v1.DATA_TYPE_INT8 for node in model.nodes
    ):
        return _LEAST_CORRELATION
    has_softmax = any(node.HasField("softmax") for node in model.nodes)
    return _SOFTMAX_CORRELATION if has_softmax else math.inf


class Peers:
    def __init__(
        self, network: Network, engine: Engine, names: Collection[str], threads: int
    ) -> None:
        self._network, self._engine, self._threads = network, engine, threads
        self._names = list(names)
        # What a reader of the table should know.
        self.notes: list[str] = []
        if network.stand_in and set(names) & set(RUNTIMES):
            self.notes.append(f"the peers run {network.source().name}")

    def turns(self, load: Load) -> dict[str, Turn]:
        """Leaves out, with a note, a peer that cannot run the network."""
        sides: dict[str, Turn] = {}
        for name in tuple(self._names):
            try:
                sides |= self._torch(load) if name == TORCH else self._cpu(name, load)
            except BenchmarkError:
                raise
            except Exception as error:  # Each runtime has classes of its own.
                cause = " ".join(str(error).split())[-200:]
                self.notes.append(f"{name} cannot run it: {cause}")
                self._names.remove(name)
        return sides

    def _cpu(self, name: str, load: Load) -> dict[str, Turn]:
        runtime, path = RUNTIMES[name], self._network.source()
        if path.suffix.lower() not in runtime.suffixes:
            return {}
        sample = self._engine.sample(1)
        inputs = [qconv.to_array(tensor).copy() for tensor in sample.inputs]
        ours = [qconv.to_array(tensor) for tensor in sample.outputs]
        forms = {name: [runtime.open(path, self._threads)]}
        if not load.is_latency and self._threads > 1:
            forms[name + IN_STREAMS] = runtime.streams(path, self._threads)
        sides = {}
        for form, runs in forms.items():
            theirs = runs[0](inputs)
            if not self._network.stand_in:
                self._compare(name, ours, theirs, runtime.is_exact)
            calls = [functools.partial(run, inputs) for run in runs]
            alone = len(calls) == 1
            sides[form] = (
                turns.one_at_a_time(calls[0]) if alone else turns.all_at_once(calls)
            )
        return sides

    def _torch(self, load: Load) -> dict[str, Turn]:
        import torch_graph

        sample = self._engine.sample(load.batch)
        turn, theirs = torch_graph.as_cuda_graph(self._engine.model, sample.inputs)
        ours = [qconv.to_array(tensor) for tensor in sample.outputs]
        self._compare(TORCH, ours, theirs, is_exact=False)
        return {TORCH: turn}

    def _compare(
        self, name: str, ours: Sequence[Array], theirs: Sequence[Array], is_exact: bool
    ) -> None:
        pairs = zip(ours, theirs, strict=True)
        alike = correlation(ours, theirs)
        # A runtime is free to order the operations on floats.
        if is_exact and not all(agree(b.ravel(), a.ravel(), False) for a, b in pairs):
            if alike < _least_correlation_of_exact_peer(name, self._engine.model):
                raise BenchmarkError(f"an output differs from that of {name}")
            self.notes.append(f"some elements differ from those of {name}")
        elif alike < _LEAST_CORRELATION:
            self.notes.append(f"an output of {name} correlates {alike:.2f} with ours")
