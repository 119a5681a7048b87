"""Between numpy arrays and tensors."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from qconv import v1

Array = npt.NDArray[Any]

_DTYPES: dict[v1.DataType, np.dtype[Any]] = {
    v1.DATA_TYPE_INT8: np.dtype("i1"),
    v1.DATA_TYPE_UINT8: np.dtype("u1"),
    v1.DATA_TYPE_INT16: np.dtype("<i2"),
    v1.DATA_TYPE_INT32: np.dtype("<i4"),
    v1.DATA_TYPE_INT64: np.dtype("<i8"),
    v1.DATA_TYPE_FLOAT16: np.dtype("<f2"),
    v1.DATA_TYPE_FLOAT32: np.dtype("<f4"),
    v1.DATA_TYPE_BIT: np.dtype(bool),
}
_DATA_TYPES = {dtype: data_type for data_type, dtype in _DTYPES.items()}


def data_type_of(dtype: npt.DTypeLike) -> v1.DataType:
    """Raises ValueError for a type that no tensor has."""
    data_type = _DATA_TYPES.get(np.dtype(dtype).newbyteorder("<"))
    if data_type is None:
        expected = ", ".join(map(str, _DATA_TYPES))
        raise ValueError(f"dtype: got {np.dtype(dtype)}, expected one of {expected}")
    return data_type


def data_of(array: Array, layout: v1.Layout) -> memoryview:
    """The bytes of a tensor with these elements. They may be the array's own."""
    data_type = _DATA_TYPES.get(array.dtype) or data_type_of(array.dtype)
    shape = array.shape
    if layout == v1.LAYOUT_NC4HW4:
        if array.ndim != 4:
            raise ValueError(f"shape: got {list(shape)}, expected 4 axes for NC4HW4")
        n, c, h, w = shape
        array = np.pad(array, [(0, 0), (0, -c % 4), (0, 0), (0, 0)])
        array = array.reshape(n, (c + 3) // 4, 4, h, w).transpose(0, 1, 3, 4, 2)
    if data_type == v1.DATA_TYPE_BIT:
        return np.packbits(array, axis=None, bitorder="little").data
    dense = np.ascontiguousarray(array, _DTYPES[data_type])
    return dense.data.cast("B") if dense.size else memoryview(b"")


def from_array(
    array: Array,
    layout: v1.Layout = v1.LAYOUT_UNSPECIFIED,
    quantization: v1.Quantization | None = None,
    *,
    name: str = "",
) -> v1.Tensor:
    """Copies an array. A bool array becomes a BIT tensor, in which True is +1.

    A 4-D array needs its layout. For NC4HW4 its axes are N, C, H and W.
    """
    return v1.Tensor(
        data_type=data_type_of(array.dtype),
        shape=array.shape,
        layout=layout,
        data=data_of(array, layout).tobytes(),
        quantization=quantization,
        name=name,
    )


def _storage(tensor: v1.Tensor) -> tuple[np.dtype[Any], list[int], int]:
    """The dtype, the shape in which the elements are stored, and their bytes."""
    dtype = _DTYPES.get(tensor.data_type)
    if dtype is None:
        raise ValueError(f"data_type: got {tensor.data_type}, expected a known type")
    shape = tensor.shape[:]
    if tensor.layout == v1.LAYOUT_NC4HW4:
        n, c, h, w = shape
        shape = [n, (c + 3) // 4, h, w, 4]
    count = math.prod(shape)
    size = (count + 7) // 8 if dtype.kind == "b" else count * dtype.itemsize
    return dtype, shape, size


def byte_size(tensor: v1.Tensor) -> int:
    """Of the data that its description calls for."""
    return _storage(tensor)[2]


def to_array(tensor: v1.Tensor) -> Array:
    """The inverse of from_array. The array may be read-only."""
    return array_of(tensor, tensor.data)


def array_of(tensor: v1.Tensor, data: bytes | memoryview) -> Array:
    """The array that `tensor` describes. It may be a view of `data`."""
    dtype, stored, size = _storage(tensor)
    if len(data) != size:
        raise ValueError(f"data: got {len(data)} bytes, expected {size}")
    if dtype.kind == "b":
        msb_first = tensor.bit_order == v1.BIT_ORDER_MSB_FIRST
        bits = np.unpackbits(
            np.frombuffer(data, np.uint8),
            count=math.prod(stored),
            bitorder="big" if msb_first else "little",
        )
        array: Array = bits.view(bool).reshape(stored)
    else:
        array = np.frombuffer(data, dtype).reshape(stored)
        if not array.flags.aligned:
            array = array.copy()
    if tensor.layout == v1.LAYOUT_NC4HW4:
        n, c, h, w = tensor.shape
        array = array.transpose(0, 1, 4, 2, 3).reshape(n, -1, h, w)[:, :c]
    return array
