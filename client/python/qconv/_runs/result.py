"""From a run's reply to arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from qconv import v1
from qconv._shared.objects import check_output
from qconv._tensors import Array, array_of, to_array
from qconv._wire import Reply


@dataclass(frozen=True)
class Result:
    """Each dictionary is by tensor name, in the order of the reply."""

    outputs: dict[str, Array]
    # What the run's inspection asked for.
    tensors: dict[str, Array]
    accumulators: dict[str, Array]
    node_times: list[v1.NodeTime]
    # Of the 8-bit outputs and tensors.
    quantization: dict[str, v1.Quantization]
    stats: v1.Stats
    warnings: list[str]

    @property
    def output(self) -> Array:
        """The only output."""
        if len(self.outputs) != 1:
            raise ValueError(f"outputs: got {list(self.outputs)}, expected one")
        return next(iter(self.outputs.values()))


def _arrays(tensors: Iterable[v1.Tensor]) -> dict[str, Array]:
    return {tensor.name: to_array(tensor) for tensor in tensors}


def to_result(reply: Reply, out: Mapping[str, Array]) -> Result:
    """`out` has the caller's arrays that the server has written outputs to."""
    message, outputs, quantization = reply.message, {}, {}
    for index, tensor in enumerate(message.outputs):
        name = tensor.name
        if name in out:
            outputs[name] = check_output(out[name], tensor)
        else:
            outputs[name] = array_of(tensor, reply.data.get(index) or tensor.data)
        if tensor.HasField("quantization"):
            quantization[name] = tensor.quantization
    # Most replies have none of these, and an empty field is slow to iterate over.
    tensors, accumulators = message.tensors, message.accumulators
    node_times, warnings = message.node_times, message.warnings
    if tensors:
        quantization |= {
            t.name: t.quantization for t in tensors if t.HasField("quantization")
        }
    return Result(
        outputs=outputs,
        tensors=_arrays(tensors) if tensors else {},
        accumulators=_arrays(accumulators) if accumulators else {},
        node_times=node_times[:],
        quantization=quantization,
        stats=message.stats,
        warnings=warnings[:],
    )
