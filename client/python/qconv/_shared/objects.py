"""Arrays that a server on this machine reads and writes in place."""

import math
import mmap
import os
import secrets
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from qconv import v1
from qconv._tensors import Array, data_type_of

# Where shm_open keeps its objects.
FOLDER = Path("/dev/shm")


class Range(NamedTuple):
    """A v1.SharedMemoryRange that can be hashed."""

    key: str
    offset: int
    size_bytes: int


class SharedObject(mmap.mmap):
    key: str
    address: int


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child's exit must leave it.
        path.unlink(missing_ok=True)


def create_object(size: int) -> SharedObject:
    """Zeros, which are removed with their last view."""
    import fcntl  # Only now, as Windows lacks it.

    path = FOLDER / f"qconv-{os.getpid()}-{secrets.token_hex(8)}.held"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        # The lock lasts as long as the mapping. A server removes a ".held" object
        # that has bytes and no lock, since its process must have been killed.
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        # At once, so that a full file system is an error here.
        os.posix_fallocate(descriptor, 0, size)
        mapping = SharedObject(descriptor, size)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    finally:
        os.close(descriptor)
    weakref.finalize(mapping, _remove, path, os.getpid())
    mapping.key = f"/{path.name}"
    mapping.address = np.frombuffer(mapping, np.uint8).ctypes.data
    return mapping


def shared_array(shape: Sequence[int], dtype: npt.DTypeLike) -> Array:
    """Zeros in a shared memory object, which is removed with its last view.

    A run passes it, or a contiguous view of it, by reference.
    """
    if data_type_of(dtype) == v1.DATA_TYPE_BIT:
        raise ValueError("dtype: got bool, expected one that needs no packing")
    if any(size < 1 for size in shape):
        raise ValueError(f"shape: got {list(shape)}, expected positive dimensions")
    mapping = create_object(math.prod(shape) * np.dtype(dtype).itemsize)
    return np.ndarray(shape, dtype, buffer=mapping)


def range_of(array: Array) -> Range | None:
    """Where its bytes are, if they are shared and as a dense tensor has them."""
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    if (
        not isinstance(base, SharedObject)
        or not array.flags.c_contiguous
        or array.dtype == bool
        or array.dtype.byteorder == ">"
    ):
        return None
    offset = array.ctypes.data - base.address
    return Range(base.key, offset, array.nbytes)


def check_output(array: Array, tensor: v1.Tensor) -> Array:
    """Returns `array` if it describes the bytes that the server has put in it."""
    if tensor.layout == v1.LAYOUT_NC4HW4:
        raise ValueError(f"out: {tensor.name!r} is NC4HW4, expected a dense layout")
    if (data_type_of(array.dtype), array.shape) != (
        tensor.data_type,
        tuple(tensor.shape),
    ):
        raise ValueError(
            f"out: got {array.dtype} {list(array.shape)} for {tensor.name!r}, "
            f"expected {v1.DataType.Name(tensor.data_type)} {list(tensor.shape)}"
        )
    return array
