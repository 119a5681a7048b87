"""From arrays to the bytes of a RunRequest."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

import numpy as np

from qconv import v1
from qconv._shared.objects import Range, range_of
from qconv._shared.sharing import Loan, Places
from qconv._tensors import Array, data_of, data_type_of
from qconv._wire import Pieces, field_header, serialize

# One array for a model with one input, or each by its name. A tensor is sent as is.
Inputs = Array | v1.Tensor | Mapping[str, Array | v1.Tensor]

_NO_DATA = memoryview(b"")
_NO_RANGE = Range("", 0, 0)
# Of the parts of requests that are kept serialized.
_CACHE_SIZE = 1024


class _Signature(NamedTuple):
    layouts: dict[str, v1.Layout]
    outputs: list[str]


def _signature_of(inputs: Sequence[v1.TensorInfo], outputs: list[str]) -> _Signature:
    return _Signature({info.name: info.layout for info in inputs}, outputs)


@dataclass(frozen=True)
class ServedModel:
    """A model that a server holds, from `create_model` or `get_model`."""

    info: v1.ModelInfo
    # If set, runs go by this name rather than by the id.
    _name: str = ""
    # If set, it is sent to a server that lacks it. It has no name to bind.
    _definition: v1.Model | None = field(default=None, repr=False)

    @functools.cached_property
    def _signature(self) -> _Signature:
        return _signature_of(self.info.inputs, [o.name for o in self.info.outputs])

    @functools.cached_property
    def _reference(self) -> bytes:
        if self._name:
            return v1.RunRequest(model_name=self._name).SerializeToString()
        return v1.RunRequest(model_id=self.info.id).SerializeToString()


class RunOptions(TypedDict, total=False):
    device: str
    priority: v1.Priority
    inspection: v1.Inspection | None
    # Shared arrays that the server writes outputs to: the only one, or by name.
    out: Array | Mapping[str, Array] | None


@functools.lru_cache(_CACHE_SIZE)
def _describe(
    dtype: np.dtype[Any], shape: tuple[int, ...], layout: v1.Layout, name: str
) -> bytes:
    data_type = data_type_of(dtype)
    tensor = v1.Tensor(data_type=data_type, shape=shape, layout=layout, name=name)
    return tensor.SerializeToString()


@functools.lru_cache(_CACHE_SIZE)
def _input_headers(description_size: int, data_size: int) -> tuple[bytes, bytes]:
    """What goes before an input's description, and what before its data."""
    inner = field_header(v1.Tensor.DATA_FIELD_NUMBER, data_size) if data_size else b""
    size = description_size + len(inner) + data_size
    return field_header(v1.RunRequest.INPUTS_FIELD_NUMBER, size), inner


@functools.lru_cache(_CACHE_SIZE)
def _memory_fields(inputs: tuple[Range, ...], outputs: tuple[Range, ...]) -> bytes:
    request = v1.RunRequest()
    for ranges, to in (inputs, request.input_memory), (outputs, request.output_memory):
        if any(each.key for each in ranges):
            to.extend(v1.SharedMemoryRange(**each._asdict()) for each in ranges)
    return request.SerializeToString()


@functools.lru_cache(_CACHE_SIZE)
def _option_fields(device: str, priority: v1.Priority) -> bytes:
    return v1.RunRequest(device=device, priority=priority).SerializeToString()


def _model_field(model: v1.Model) -> bytes:
    request = v1.RunRequest(model=model)
    # Each run would bind the name again, after it was moved or deleted.
    request.model.ClearField("name")
    return request.SerializeToString()


def _by_name(inputs: Inputs, names: Mapping[str, object]) -> Mapping[str, Any]:
    if isinstance(inputs, np.ndarray) or not isinstance(inputs, Mapping):
        if len(names) != 1:
            raise ValueError(f"inputs: got one, expected a dictionary of {list(names)}")
        return dict.fromkeys(names, inputs)
    if inputs.keys() != names.keys():
        raise ValueError(f"inputs: got {list(inputs)}, expected {list(names)}")
    return inputs


def _own_outputs(
    names: Sequence[str], out: Array | Mapping[str, Array]
) -> tuple[dict[str, Array], list[Range]]:
    if not isinstance(out, Mapping):
        if len(names) != 1:
            raise ValueError(f"out: got one, expected a dictionary of {list(names)}")
        out = {names[0]: out}
    if not set(out) <= set(names):
        raise ValueError(f"out: got {list(out)}, expected some of {list(names)}")
    ranges = []
    for name in names:
        memory = range_of(out[name]) if name in out else _NO_RANGE
        if memory is None:
            raise ValueError(f"out: expected a contiguous shared_array for {name!r}")
        ranges.append(memory)
    return dict(out), ranges


def _with_places(ranges: Sequence[Range], loan: Loan, places: Places) -> list[Range]:
    moved, key = list(ranges), loan.block.object.key
    for index, place in places.items():
        moved[index] = Range(key, place.start, place.stop - place.start)
    return moved


class Request:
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
        if isinstance(model, ServedModel):
            reference, signature = model._reference, model._signature
            self._definition, by_name = model._definition, bool(model._name)
        elif isinstance(model, v1.Model):
            reference = _model_field(model)
            signature = _signature_of(model.inputs, list(model.outputs))
            self._definition, by_name = None, False
        else:
            kind = type(model).__name__
            raise TypeError(f"model: got a {kind}, expected a ServedModel or v1.Model")
        self._head: Pieces = [reference, _option_fields(device, priority)]
        if inspection is not None:
            self._head.append(v1.RunRequest(inspection=inspection).SerializeToString())
        # Of each input. It is empty for one that is a tensor or a shared array.
        self.data: list[memoryview] = []
        shapes = self._add_inputs(signature.layouts, inputs, by_name)

        self._outputs = signature.outputs
        self.out: dict[str, Array] = {}
        self._output_ranges: list[Range] = []
        # Runs of one kind have outputs of the same sizes, until a name moves.
        self.kind: Hashable = None
        if out is not None:
            self.out, self._output_ranges = _own_outputs(signature.outputs, out)
        elif isinstance(model, ServedModel):
            self.kind = (reference, *shapes)

        self.input_sizes = tuple(map(len, self.data))
        # With a loan it is made only if the loan is of no use.
        self._message = b""

    def leave_arrays(self, loan: Loan | None) -> None:
        """Lets go of the caller's arrays. A loan has a copy of the large ones."""
        if loan is None:
            self._message, self.data = self._join(), []
            return
        for index, data in enumerate(self.data):
            place = loan.inputs.get(index)
            self.data[index] = (
                loan.bytes[place].data if place else memoryview(data.tobytes())
            )

    def in_loan(self, loan: Loan) -> bytes:
        return serialize([self._join(loan)])

    def by_messages(self) -> bytes:
        self._message = self._message or self._join()
        return serialize([self._message])

    def add_model(self) -> bool:
        """Puts the model inside, as a token may have no right to CreateModel.

        Returns False if the model is not at hand.
        """
        if self._definition is None:
            return False
        # Being later, it replaces the id.
        self._message = self.by_messages() + _model_field(self._definition)
        return True

    def check_outputs(self, reply: v1.RunResponse) -> None:
        """The server fills `out` by position, and a name may have moved."""
        outputs = [tensor.name for tensor in reply.outputs]
        if outputs != self._outputs:
            raise ValueError(
                f"out: the model now has the outputs {outputs}, expected "
                f"{self._outputs}; call get_model again"
            )

    def _add_inputs(
        self, layouts: Mapping[str, v1.Layout], inputs: Inputs, by_name: bool
    ) -> list[tuple[int, ...]]:
        """In the model's order, so that a run by id needs no names. Returns shapes."""
        # The shared objects must last until the run ends.
        self._shared_inputs: list[Array] = []
        self._descriptions: list[bytes] = []
        self._input_ranges: list[Range] = []
        shapes = []
        values = _by_name(inputs, layouts)
        for name, layout in layouts.items():
            # The name may have moved to a model with its inputs in another order.
            label = name if by_name and len(layouts) > 1 else ""
            value, data, memory = values[name], _NO_DATA, None
            if isinstance(value, v1.Tensor):
                description = v1.Tensor(name=label).SerializeToString()
                description += value.SerializeToString()
            else:
                value = np.asarray(value)
                description = _describe(value.dtype, value.shape, layout, label)
                if layout != v1.LAYOUT_NC4HW4 and (memory := range_of(value)):
                    self._shared_inputs.append(value)
                else:
                    data = data_of(value, layout)
            shapes.append(tuple(value.shape))
            self._descriptions.append(description)
            self.data.append(data)
            self._input_ranges.append(memory or _NO_RANGE)
        return shapes

    def _join(self, loan: Loan | None = None) -> bytes:
        inputs, outputs = self._input_ranges, self._output_ranges
        if loan is not None:
            inputs = _with_places(inputs, loan, loan.inputs)
            if loan.outputs:
                none = [_NO_RANGE] * loan.output_count
                outputs = _with_places(none, loan, loan.outputs)
        pieces = [*self._head, _memory_fields(tuple(inputs), tuple(outputs))]
        for index, description in enumerate(self._descriptions):
            data = _NO_DATA if inputs[index].key else self.data[index]
            outer, inner = _input_headers(len(description), len(data))
            pieces += outer, description, inner, data
        return b"".join(pieces)
