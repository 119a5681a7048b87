"""Reads and writes .qconv files. Model.file_digest in model.proto has the format."""

import copy
import hashlib
import os
import secrets
import shutil
from pathlib import Path

from google.protobuf.message import DecodeError

from qconv import v1

# The field file_digest twice: with the digest of the body, and then empty.
_BEFORE_DIGEST = b"\x32\x20"
_AFTER_DIGEST = b"\x32\x00"
_DIGEST = slice(2, 34)
_HEADER_BYTES = 36


def _header(body: bytes | memoryview) -> bytes:
    return _BEFORE_DIGEST + hashlib.sha256(body).digest() + _AFTER_DIGEST


def _parse(data: bytes, source: str) -> v1.Model:
    header = _header(memoryview(data)[_HEADER_BYTES:])
    # Either sign is enough, so that damage to the other cannot hide the digest.
    has_header = data[:1] == header[:1] or data[_DIGEST] == header[_DIGEST]
    damaged = f"{source}: the file is damaged or cut short: its digest does not match"
    if has_header and not data.startswith(header):
        raise ValueError(damaged)
    if not data:
        raise ValueError(f"{source}: got no bytes, expected a .qconv file")
    foreign = (
        f"{source}: expected the bytes of a .qconv file; this is another kind of "
        "file, or a damaged one. qconv-import converts ONNX and TFLite files"
    )
    try:
        model = v1.Model.FromString(data)
    except DecodeError as error:
        raise ValueError(foreign) from error
    # The outputs come last, so a file cut between two fields lacks them.
    if not has_header and not model.outputs:
        raise ValueError(foreign)
    if model.file_digest:
        raise ValueError(damaged)
    return model


def load_model(source: str | os.PathLike[str] | bytes) -> v1.Model:
    """Reads a .qconv file, or its bytes. Raises ValueError if it is damaged."""
    if isinstance(source, bytes):
        return _parse(source, "model")
    return _parse(Path(source).read_bytes(), repr(os.fspath(source)))


def _replace(path: Path, data: bytes) -> None:
    """Writes beside `path` and renames, so that no reader sees a part."""
    draft = path.with_name(f".qconv-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_model(model: v1.Model, path: str | os.PathLike[str]) -> None:
    """Writes a .qconv file with its digest. If that fails, the old file stays."""
    if not isinstance(model, v1.Model):
        raise TypeError(f"model: got a {type(model).__name__}, expected a v1.Model")
    if model.file_digest:
        model = copy.deepcopy(model)
        model.ClearField("file_digest")
    body = model.SerializeToString(deterministic=True)
    data, path = _header(body) + body, Path(path)
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device must not be renamed over.
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        # The caller knows `path`, and not the draft's name.
        raise OSError(error.errno, error.strerror, str(path)) from None
