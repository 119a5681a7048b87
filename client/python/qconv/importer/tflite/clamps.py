"""Fused activations."""

import math

import numpy as np

from qconv import v1
from qconv.importer.errors import require
from qconv.importer.tflite.fixed_point import round_away
from qconv.importer.tflite.graph import (
    Graph,
    Runtime,
    check_quantized,
    output_spec,
)
from qconv.importer.tflite.reader import Operator, Tensor

# By the values of the schema's ActivationFunctionType.
_BOUNDS = {0: (-math.inf, math.inf), 1: (0, math.inf), 2: (-1, 1), 3: (0, 6)}
_FLOAT = {0: v1.ACTIVATION_UNSPECIFIED, 1: v1.ACTIVATION_RELU, 3: v1.ACTIVATION_RELU6}


def fused_bounds(fused: int) -> tuple[float, float]:
    require(fused in _BOUNDS, f"fused activation {fused}")
    return _BOUNDS[fused]


def quantize_bounds(
    tensor: Tensor, bounds: tuple[float, float], runtime: Runtime
) -> tuple[int, int]:
    steps = np.array(bounds, np.float32) / tensor.scale
    if runtime is Runtime.XNNPACK:
        values = np.rint(steps + np.float32(tensor.zero_point))
    else:
        values = round_away(steps) + tensor.zero_point
    limits = np.iinfo(tensor.type)
    low, high = np.clip(values, limits.min, limits.max)
    return int(low), int(high)


def fused_output(
    graph: Graph, op: Operator, runtime: Runtime | None = None
) -> tuple[v1.OutputSpec, v1.Activation]:
    """An 8-bit output gets a clamp, and a float one an activation.

    `runtime` is whose clamp it is, if not the graph's.
    """
    fused = op.option("FusedActivationFunction")
    bounds = fused_bounds(fused)
    if op.output.type == "float32":
        require(fused in _FLOAT, f"fused activation {fused}")
        return output_spec(op.output), _FLOAT[fused]
    check_quantized(op.output)
    clamp = quantize_bounds(op.output, bounds, runtime or graph.runtime)
    return output_spec(op.output, clamp), v1.ACTIVATION_UNSPECIFIED
