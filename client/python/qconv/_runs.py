"""From arrays to a run's request, and from its reply to arrays."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import grpc
import numpy as np

from qconv import v1
from qconv._errors import Error
from qconv._shared_memory import check_output, range_of
from qconv._tensors import Array, data_of, data_type_of, to_array
from qconv._transport import Pieces, nest

# One array for a model with one input, or each by its name. A tensor is sent as is.
Inputs = Array | v1.Tensor | Mapping[str, Array | v1.Tensor]
_Call = Callable[[Pieces], Awaitable[v1.RunResponse]]


@dataclass(frozen=True)
class ServedModel:
    """A model that a server holds, from `create_model` or `get_model`."""

    info: v1.ModelInfo
    # If set, runs go by this name rather than by the id.
    _name: str = ""
    # If set, it is sent to a server that lacks it. It has no name to bind.
    _definition: v1.Model | None = field(default=None, repr=False)


class RunOptions(TypedDict, total=False):
    device: str
    priority: v1.Priority
    inspection: v1.Inspection | None
    # Shared arrays that the server writes outputs to: the only one, or by name.
    out: Array | Mapping[str, Array] | None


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


def to_result(reply: v1.RunResponse, out: Mapping[str, Array] | None = None) -> Result:
    return Result(
        outputs={
            tensor.name: check_output(out[tensor.name], tensor)
            if out and tensor.name in out
            else to_array(tensor)
            for tensor in reply.outputs
        },
        tensors=_arrays(reply.tensors),
        accumulators=_arrays(reply.accumulators),
        node_times=list(reply.node_times),
        quantization={
            tensor.name: tensor.quantization
            for tensor in [*reply.outputs, *reply.tensors]
            if tensor.HasField("quantization")
        },
        stats=reply.stats,
        warnings=list(reply.warnings),
    )


def _add_inputs(
    request: v1.RunRequest, infos: Sequence[v1.TensorInfo], inputs: Inputs
) -> tuple[Pieces, list[Array]]:
    """Returns the field `inputs`, and the arrays that are passed by reference."""
    names = [info.name for info in infos]
    if not isinstance(inputs, Mapping):
        if len(names) != 1:
            raise ValueError(f"inputs: got one, expected a dictionary of {names}")
        inputs = {names[0]: inputs}
    if set(inputs) != set(names):
        raise ValueError(f"inputs: got {list(inputs)}, expected {names}")
    pieces, shared = [], []
    # In the model's order, so that a run by id needs no names.
    for info in infos:
        value, memory = inputs[info.name], None
        if isinstance(value, v1.Tensor):
            tensor = [value.SerializeToString()]
        else:
            array, layout = np.asarray(value), info.layout
            data_type = data_type_of(array.dtype)
            head = v1.Tensor(data_type=data_type, shape=array.shape, layout=layout)
            tensor = [head.SerializeToString()]
            if layout != v1.LAYOUT_NC4HW4 and (memory := range_of(array)):
                shared.append(array)
            else:
                tensor += nest(v1.Tensor.DATA_FIELD_NUMBER, [data_of(array, layout)])
        if request.model_name and len(infos) > 1:
            # The name may have moved to a model with its inputs in another order.
            tensor.insert(0, v1.Tensor(name=info.name).SerializeToString())
        pieces += nest(v1.RunRequest.INPUTS_FIELD_NUMBER, tensor)
        request.input_memory.append(memory or v1.SharedMemoryRange())
    if not shared:
        request.ClearField("input_memory")
    return pieces, shared


def _add_outputs(
    request: v1.RunRequest, names: Sequence[str], out: Array | Mapping[str, Array]
) -> Mapping[str, Array]:
    if not isinstance(out, Mapping):
        if len(names) != 1:
            raise ValueError(f"out: got one, expected a dictionary of {list(names)}")
        out = {names[0]: out}
    if not set(out) <= set(names):
        raise ValueError(f"out: got {list(out)}, expected some of {list(names)}")
    for name in names:
        memory = range_of(out[name]) if name in out else v1.SharedMemoryRange()
        if memory is None:
            raise ValueError(f"out: expected a contiguous shared_array for {name!r}")
        request.output_memory.append(memory)
    return dict(out)


class Run:
    """One run. It copies its inputs at once, but for those in shared memory."""

    def __init__(
        self,
        model: ServedModel | v1.Model,
        inputs: Inputs,
        *,
        device: str = "",
        priority: v1.Priority = v1.PRIORITY_UNSPECIFIED,
        inspection: v1.Inspection | None = None,
        out: Array | Mapping[str, Array] | None = None,
    ) -> None:
        request = v1.RunRequest(device=device, priority=priority, inspection=inspection)
        self._request = request
        self._definition = None
        if isinstance(model, v1.Model):
            request.model.CopyFrom(model)
            # Each run would bind the name again, after it was moved or deleted.
            request.model.ClearField("name")
            infos, outputs = model.inputs, list(model.outputs)
        elif isinstance(model, ServedModel):
            if model._name:
                request.model_name = model._name
            else:
                request.model_id = model.info.id
            infos = model.info.inputs
            outputs = [output.name for output in model.info.outputs]
            self._definition = model._definition
        else:
            kind = type(model).__name__
            raise TypeError(f"model: got a {kind}, expected a ServedModel or v1.Model")
        # The shared objects must last until the run ends.
        self._inputs, self._shared_inputs = _add_inputs(request, infos, inputs)
        self._outputs = outputs
        self._out = {} if out is None else _add_outputs(request, outputs, out)

    def _pieces(self) -> Pieces:
        return [self._request.SerializeToString(), *self._inputs]

    def _result(self, reply: v1.RunResponse) -> Result:
        outputs = [tensor.name for tensor in reply.outputs]
        # The server fills `out` by position, and a name may have moved.
        if self._out and outputs != self._outputs:
            raise ValueError(
                f"out: the model now has the outputs {outputs}, expected "
                f"{self._outputs}; call get_model again"
            )
        return to_result(reply, self._out)

    async def send(self, call: _Call, resend: _Call) -> Result:
        """`resend` takes the run with the model inside, if the server lacks that."""
        try:
            return self._result(await call(self._pieces()))
        except Error as error:
            if error.code is not grpc.StatusCode.NOT_FOUND or self._definition is None:
                raise
        # Inside the run, as a token may have no right to CreateModel.
        self._request.model.CopyFrom(self._definition)
        return self._result(await resend(self._pieces()))
