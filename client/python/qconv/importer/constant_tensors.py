"""Computes a constant of the source model, as a model has no constant tensors.

It is made from one element of the first input, which gives it the request's batch.
"""

import numpy as np

from qconv import v1
from qconv._tensors import Array, data_type_of
from qconv.importer import builder, chains
from qconv.importer.errors import require
from qconv.importer.sizes import OPEN

_TYPES = ("float32", "float16", "int8", "uint8", "int32", "int64")


def image_of(values: Array, batch: int) -> Array:
    """What each of `batch` images gets. Without their axis, that is all of it."""
    if values.ndim < 2 or len(values) != abs(batch):
        return np.atleast_1d(values)
    require(
        len({image.tobytes() for image in values}) == 1,
        "it is a constant that differs between the images of the batch",
    )
    return np.asarray(values[0])


def _one_float(x: v1.TensorInfo, rank: int) -> chains.Chain:
    """Makes each image of `x` one float, with `rank` axes."""
    chain: chains.Chain = []
    if OPEN in x.shape[1:]:
        # A slice would leave the height and width open.
        chain.append(v1.Resize(sizes=[1, 1]))
    if axes := len(x.shape) - 1:
        chain.append(chains.first_element(axes))
    if x.data_type in (v1.DATA_TYPE_INT32, v1.DATA_TYPE_INT64):
        chain.append(v1.Cast(data_type=v1.DATA_TYPE_FLOAT32))
    sign = v1.Sign(data_type=v1.DATA_TYPE_FLOAT32)
    return [*chain, sign, chains.reshape([1] * rank)]


def add(
    model: builder.GraphBuilder,
    image: Array,
    quantization: v1.Quantization | None,
    output: str,
) -> str:
    """Adds the nodes that give `image` for each image. Returns `output`."""
    dtype = image.dtype
    require(dtype.name in _TYPES, f"it is a constant of {dtype}")
    require(image.size, "it is an empty constant")
    require(model.inputs, "it is a constant, and no input can give it a batch")
    # No layer computes on a tensor whose only axis is the batch.
    last = [] if image.ndim else [chains.reshape(())]
    image = np.atleast_1d(image)
    chain = _one_float(model.inputs[0], image.ndim)
    if dtype.itemsize == 1:
        quantization = quantization or builder.quantization(1, 0)
        chain.append(v1.Quantize(output=builder.output_spec(dtype, quantization)))
        chain += chains.constant(image, quantization)
    else:
        floats = image.astype(np.float32)
        require(
            dtype.kind == "f" or builder.fits_float32(image),
            "it is a constant with an integer beyond 2^24",
        )
        chain += chains.constant(floats, None)
        if dtype != floats.dtype:
            chain.append(v1.Cast(data_type=data_type_of(dtype)))
    return model.add_chain([*chain, *last], [model.inputs[0].name], output)
