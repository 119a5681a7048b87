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


def data_of(array: Array, layout: v1.Layout) -> bytes:
    """A copy of the elements, as a tensor holds them."""
    data_type = data_type_of(array.dtype)
    shape = array.shape
    if layout == v1.LAYOUT_NC4HW4:
        if array.ndim != 4:
            raise ValueError(f"shape: got {list(shape)}, expected 4 axes for NC4HW4")
        n, c, h, w = shape
        array = np.pad(array, [(0, 0), (0, -c % 4), (0, 0), (0, 0)])
        array = array.reshape(n, (c + 3) // 4, 4, h, w).transpose(0, 1, 3, 4, 2)
    if data_type == v1.DATA_TYPE_BIT:
        return np.packbits(array, axis=None, bitorder="little").tobytes()
    return array.astype(_DTYPES[data_type], copy=False).tobytes()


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
        data=data_of(array, layout),
        quantization=quantization,
        name=name,
    )


def to_array(tensor: v1.Tensor) -> Array:
    """The inverse of from_array. The array may be read-only."""
    dtype = _DTYPES.get(tensor.data_type)
    if dtype is None:
        raise ValueError(f"data_type: got {tensor.data_type}, expected a known type")
    shape = stored = tuple(tensor.shape)
    if tensor.layout == v1.LAYOUT_NC4HW4:
        n, c, h, w = shape
        stored = (n, (c + 3) // 4, h, w, 4)
    count = math.prod(stored)
    is_bits = tensor.data_type == v1.DATA_TYPE_BIT
    size = (count + 7) // 8 if is_bits else count * dtype.itemsize
    data = tensor.data
    if len(data) != size:
        raise ValueError(f"data: got {len(data)} bytes, expected {size}")
    if is_bits:
        msb_first = tensor.bit_order == v1.BIT_ORDER_MSB_FIRST
        packed = np.frombuffer(data, np.uint8)
        bits = np.unpackbits(
            packed, count=count, bitorder="big" if msb_first else "little"
        )
        array: Array = bits.view(bool).reshape(stored)
    else:
        array = np.frombuffer(data, dtype).reshape(stored)
    if stored != shape:
        array = array.transpose(0, 1, 4, 2, 3).reshape(n, -1, h, w)[:, :c]
    return array
