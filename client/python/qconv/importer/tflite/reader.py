"""Reads a .tflite file's main subgraph into plain values, checking as it goes."""

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite
from flatbuffers import flexbuffers

from qconv._tensors import Array
from qconv.importer.errors import ModelError
from qconv.importer.sizes import OPEN, Shape

# One of the accessor classes of the package tflite, which has no types.
_Table = Any

# Where the vtable of an OperatorCode has the field builtin_code.
_BUILTIN_CODE_SLOT = 10
_MAX_NAME_BYTES = 4000
_NUMPY_TYPES = {
    "bool",
    "float16",
    "float32",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
}


def _names(enumeration: type) -> dict[int, str]:
    return {v: k for k, v in vars(enumeration).items() if not k.startswith("_")}


_TYPES = _names(tflite.TensorType)
_OPERATORS = _names(tflite.BuiltinOperator)
_OPTIONS = _names(tflite.BuiltinOptions)


@dataclass(eq=False)
class Tensor:
    name: str
    # numpy's name for it, where numpy has one.
    type: str
    shape: Shape
    scales: Array
    zero_points: Array
    quantized_axis: int
    # Of a constant.
    data: Array | None
    # Whether the model lets a caller change the size of the first axis.
    has_open_batch: bool = False
    # Of a constant: whether it was computed from the stand-ins of open sizes.
    holds_stand_ins: bool = False

    @property
    def scale(self) -> np.float32:
        return np.float32(self.scales[0])

    @property
    def zero_point(self) -> int:
        return int(self.zero_points[0])


@dataclass
class Operator:
    kind: str
    # None for an optional input that is left out.
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    # By the names of the schema's accessors, such as StrideH.
    options: dict[str, Any]
    # Of a custom operator: usually a FlexBuffer.
    custom_options: bytes = b""

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def input(self, index: int) -> Tensor:
        tensor = self.optional_input(index)
        if tensor is None:
            raise ValueError(f"input {index} is missing")
        return tensor

    def optional_input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def all_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    def custom_option(self, name: str, default: int | None = None) -> int:
        return int(self._custom_value(name, "AsInt", default))

    def custom_float(self, name: str) -> float:
        return self._custom_value(name, "AsFloat", None)

    def _custom_value(self, name: str, getter: str, default: float | None) -> float:
        try:
            options = flexbuffers.GetRoot(self.custom_options).AsMap
            if default is not None and name not in options.Keys.Value:
                return default
            value: float = getattr(options[name], getter)
            return value
        except (struct.error, AssertionError, LookupError, TypeError) as error:
            raise ValueError(f"the option {name} is missing or damaged") from error

    def option(self, name: str) -> int:
        """As in the runtimes, an operator without options has zeros."""
        return int(self.options.get(name, 0))


@dataclass
class Subgraph:
    tensors: list[Tensor]
    # Each after those that it reads from.
    operators: list[Operator]
    inputs: list[Tensor]
    outputs: list[Tensor]


def _vector(table: _Table, field: str) -> Array:
    if table is None or getattr(table, f"{field}IsNone")():
        return np.empty(0, np.int64)
    return np.asarray(getattr(table, f"{field}AsNumpy")())


def _checked(index: int, count: int, what: str) -> int:
    if not 0 <= index < count:
        raise ValueError(f"{what}: got index {index}, expected one below {count}")
    return index


def _read_data(file: bytes, model: _Table, table: _Table) -> bytes:
    if table.Buffer() == 0:
        return b""
    buffer = model.Buffers(_checked(table.Buffer(), model.BuffersLength(), "buffer"))
    # Large models keep their weights after the flatbuffer.
    if buffer.Offset() > 1:
        return file[buffer.Offset() :][: buffer.Size()]
    return _vector(buffer, "Data").tobytes()


def _read_shape(table: _Table) -> Shape:
    shape: list[int] = _vector(table, "Shape").tolist()
    if min(shape, default=0) < 0:
        raise ValueError(f"shape: got {shape}, expected no negative size")
    return tuple(shape)


def _open_axes(tensor: Tensor, signature: Array) -> None:
    """The stated size of an open axis is only a default, and mostly 1."""
    if len(signature) == len(tensor.shape) > 0:
        sizes = np.where(signature == -1, OPEN, tensor.shape).tolist()
        if len(sizes) > 1:
            tensor.has_open_batch, sizes[0] = sizes[0] == OPEN, tensor.shape[0]
        tensor.shape = tuple(sizes)


def _widen_nibbles(data: bytes) -> bytes:
    """As the runtimes do for their int8 kernels. The low half of a byte is first."""
    pairs = np.frombuffer(data, np.int8)
    return np.stack([pairs << 4 >> 4, pairs >> 4], axis=1).tobytes()


def _read_tensor(file: bytes, model: _Table, table: _Table) -> Tensor:
    quantization = table.Quantization()
    tensor = Tensor(
        name=(table.Name() or b"")[:_MAX_NAME_BYTES].decode(errors="ignore"),
        type=_TYPES.get(table.Type(), f"type {table.Type()}").lower(),
        shape=_read_shape(table),
        scales=_vector(quantization, "Scale"),
        zero_points=_vector(quantization, "ZeroPoint"),
        quantized_axis=quantization.QuantizedDimension() if quantization else 0,
        data=None,
    )
    data = _read_data(file, model, table)
    if table.Sparsity() is not None:
        tensor.type = f"sparse {tensor.type}"
    if data and tensor.type == "int4":
        tensor.type, data = "int8", _widen_nibbles(data)
    if data and tensor.type in _NUMPY_TYPES:
        dtype = np.dtype(tensor.type).newbyteorder("<")
        size = math.prod(tensor.shape) * dtype.itemsize
        if not 0 < size <= len(data):
            raise ValueError(f"{tensor.name!r}: got {len(data)} bytes, expected {size}")
        tensor.data = np.frombuffer(data[:size], dtype).reshape(tensor.shape)
    else:
        _open_axes(tensor, _vector(table, "ShapeSignature"))
    return tensor


def _read_options(table: _Table) -> dict[str, Any]:
    stored = table.BuiltinOptions()
    kind = getattr(tflite, _OPTIONS.get(table.BuiltinOptionsType(), "NONE"), None)
    if stored is None or kind is None:
        return {}
    options = kind()
    options.Init(stored.Bytes, stored.Pos)
    values = {}
    for name, accessor in vars(kind).items():
        if name.endswith("AsNumpy"):
            field = name.removesuffix("AsNumpy")
            values[field] = _vector(options, field).tolist()
        elif callable(accessor) and accessor.__code__.co_argcount == 1:
            values[name] = accessor(options)
    return values


def _read_kind(code: _Table) -> str:
    """A file may fill either of two fields, and the runtimes take the larger."""
    # The package's BuiltinCode() hides the newer field if that is below 127.
    table = code._tab
    offset = table.Offset(_BUILTIN_CODE_SLOT)
    newer = (
        struct.unpack_from("<i", table.Bytes, table.Pos + offset)[0] if offset else 0
    )
    number = max(newer, code.DeprecatedBuiltinCode())
    if number == tflite.BuiltinOperator.CUSTOM:
        return f"CUSTOM {(code.CustomCode() or b'').decode(errors='replace')!r}"
    return _OPERATORS.get(number, f"operator {number}")


def _read_subgraph(file: bytes) -> Subgraph:
    model = tflite.Model.GetRootAs(file)
    if model.Version() != 3:
        raise ValueError(f"schema version: got {model.Version()}, expected 3")
    graph = model.Subgraphs(_checked(0, model.SubgraphsLength(), "subgraph"))
    tensors = [
        _read_tensor(file, model, graph.Tensors(i))
        for i in range(graph.TensorsLength())
    ]
    kinds = [
        _read_kind(model.OperatorCodes(i)) for i in range(model.OperatorCodesLength())
    ]

    def tensor(index: int) -> Tensor:
        return tensors[_checked(index, len(tensors), "tensor")]

    def operator(table: _Table) -> Operator:
        return Operator(
            kinds[_checked(table.OpcodeIndex(), len(kinds), "operator code")],
            [None if i == -1 else tensor(i) for i in _vector(table, "Inputs")],
            [tensor(i) for i in _vector(table, "Outputs")],
            _read_options(table),
            _vector(table, "CustomOptions").tobytes(),
        )

    return Subgraph(
        tensors,
        [operator(graph.Operators(i)) for i in range(graph.OperatorsLength())],
        [tensor(i) for i in _vector(graph, "Inputs")],
        [tensor(i) for i in _vector(graph, "Outputs")],
    )


def read(file: bytes) -> Subgraph:
    if file[4:8] != b"TFL3":
        raise ModelError(f"not a TFLite model: got {file[4:8]!r}, expected b'TFL3'")
    try:
        return _read_subgraph(file)
    # Flatbuffers has no verifier for Python: these are how it meets a bad offset.
    except (struct.error, IndexError, OverflowError, TypeError, ValueError) as error:
        raise ModelError(f"the file is damaged: {error}") from error
