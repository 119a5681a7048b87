"""Writes small ONNX models, and draws their inputs."""

from typing import Any

import numpy as np
import numpy.typing as npt
import onnx


def parse(text: str, opset: int = 17, **constants: npt.ArrayLike) -> onnx.ModelProto:
    """A tuple stands for random floats of that shape."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "com.microsoft": 1]> main'
    model = onnx.parser.parse_model(header + text)
    rng = np.random.default_rng(0)
    for name, value in constants.items():
        array = np.asarray(value)
        if isinstance(value, tuple):
            array = rng.normal(0, np.prod(array[1:]) ** -0.5, array)
        array = array.astype(np.float32) if array.dtype == float else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for node in model.graph.node:
        node.name = f"/{node.output[0]}/{node.op_type}"
    return model


def random_inputs(
    model: onnx.ModelProto, seed: int = 0, batch: int = 1
) -> dict[str, npt.NDArray[Any]]:
    rng = np.random.default_rng(seed)
    inputs = {}
    for info in model.graph.input:
        stated = info.type.tensor_type
        shape = [batch, *(dim.dim_value or 11 for dim in stated.shape.dim[1:])]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(stated.elem_type)
        is_float = dtype == np.float32
        values = rng.normal(0, 2, shape) if is_float else rng.integers(0, 256, shape)
        inputs[info.name] = values.astype(dtype)
    return inputs
