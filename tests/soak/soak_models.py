"""Models whose right answers are cheap to work out."""

import functools

import numpy as np
import numpy.typing as npt

import qconv
from qconv import v1

Array = npt.NDArray[np.generic]

# The name that moves between the two versions of the working model.
NAME = "moving"
KERNEL, INPUTS, OUTPUTS = 15, 64, 128


def convolution(weights: Array, name: str = "", wide: bool = False) -> v1.Model:
    """From the int8 image "x" to "y", which is int32 if it is `wide`."""
    output = v1.OutputSpec(data_type=v1.DATA_TYPE_INT32) if wide else None
    conv = v1.Conv(weights=qconv.from_array(weights, v1.LAYOUT_OHWI), output=output)
    x = v1.TensorInfo(
        name="x",
        data_type=v1.DATA_TYPE_INT8,
        shape=[-1, -1, -1, weights.shape[3]],
        layout=v1.LAYOUT_NHWC,
    )
    node = v1.Node(inputs=["x"], output="y", conv=conv)
    return v1.Model(name=name, inputs=[x], nodes=[node], outputs=["y"])


def adder(inputs: int, outputs: int, name: str = "") -> v1.Model:
    """Each output is the sum of a pixel's channels."""
    return convolution(np.ones((outputs, 1, 1, inputs), np.int8), name)


def _weights(version: int) -> npt.NDArray[np.int8]:
    shape = (OUTPUTS, KERNEL, KERNEL, INPUTS)
    return np.random.default_rng(version).integers(-127, 128, shape, dtype=np.int8)


def working_model(version: int) -> v1.Model:
    """Inverts the bits of "x" into "inner", and convolves that."""
    model = convolution(_weights(version), wide=True)
    model.nodes[0].inputs[0] = "inner"
    inverted = ~np.arange(-128, 128, dtype=np.int8)
    model.nodes.add(
        inputs=["x"], output="inner", table=v1.Table(entries=inverted.tobytes())
    )
    return model


@functools.cache
def _row_weights(version: int) -> npt.NDArray[np.float64]:
    return np.reshape(np.sum(_weights(version), 2, np.float64), (OUTPUTS, -1))


def expected_rows(version: int, inner_rows: Array) -> npt.NDArray[np.float64]:
    """The working model's output for an image whose columns are all alike."""
    reals = inner_rows.astype(np.float64)
    windows = np.lib.stride_tricks.sliding_window_view(reals, (KERNEL, INPUTS))
    # Not a matrix product, whose threads would spin on the server's cores.
    rows: npt.NDArray[np.float64] = np.einsum(
        "hk,ok->ho", windows.reshape(len(windows), -1), _row_weights(version)
    )
    return rows


def request(
    name: str, image: Array, priority: v1.Priority = v1.PRIORITY_NORMAL
) -> v1.RunRequest:
    tensor = qconv.from_array(image, v1.LAYOUT_NHWC)
    return v1.RunRequest(model_name=name, inputs=[tensor], priority=priority)
