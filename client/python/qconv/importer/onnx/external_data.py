"""Reads the weights that an ONNX model keeps in other files."""

import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import Message

from qconv.importer.errors import ModelError


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """They may be anywhere: in attributes, subgraphs and functions too."""
    if isinstance(message, onnx.TensorProto):
        if message.data_location == onnx.TensorProto.EXTERNAL:
            yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from _tensors(child)


def _entries(tensor: onnx.TensorProto) -> dict[str, str]:
    return {entry.key: os.fsdecode(entry.value) for entry in tensor.external_data}


def _file_of(tensor: onnx.TensorProto, model_path: Path) -> Path:
    """A model may name only the files that came with it.

    Those are in its folder. If the model is a link, as in Hugging Face's cache, they
    may be links into the folder that it leads to.
    """
    location = Path(_entries(tensor).get("location", ""))
    if not location.is_absolute() and ".." not in location.parts:
        file = Path(os.path.realpath(model_path.parent / location))
        folders = model_path.parent.resolve(), model_path.resolve().parent
        if any(map(file.is_relative_to, folders)):
            return file
    raise ValueError(f"got {str(location)!r}, expected a file in the model's folder")


def _read(tensor: onnx.TensorProto, file: Path) -> bytes:
    if not file.is_file():
        raise ValueError(f"got {str(file)!r}, expected a file")
    entries, size = _entries(tensor), file.stat().st_size
    offset = int(entries.get("offset", 0))
    length = int(entries.get("length", size - offset))
    if min(offset, length) < 0 or offset + length > size:
        raise ValueError(
            f"got {length} bytes at {offset}, expected a part of the {size} in"
            f" {file.name!r}"
        )
    with file.open("rb") as stream:
        stream.seek(offset)
        return stream.read(length)


def files(model: onnx.ModelProto, path: Path) -> set[Path]:
    """`path` is that of the model."""
    return {path.parent / _entries(t).get("location", "") for t in _tensors(model)}


def load(model: onnx.ModelProto, path: Path) -> None:
    """Moves the data into `model`."""
    for tensor in _tensors(model):
        try:
            tensor.raw_data = _read(tensor, _file_of(tensor, path))
        except ValueError as error:
            raise ModelError(f"external data of {tensor.name!r}: {error}") from error
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
