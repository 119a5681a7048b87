"""PyTorch's forms of the functions that nodes apply to each element."""

from collections.abc import Callable

import torch
from torch.nn import functional

from qconv import v1

Function = Callable[..., torch.Tensor]

FUNCTIONS: dict[int, Function] = {
    v1.FUNCTION_SQUARE_ROOT: torch.sqrt,
    v1.FUNCTION_FLOOR: torch.floor,
    v1.FUNCTION_EXP: torch.exp,
    v1.FUNCTION_ERF: torch.erf,
    v1.FUNCTION_LOG: torch.log,
    v1.FUNCTION_LOGISTIC: torch.sigmoid,
    v1.FUNCTION_SILU: functional.silu,
}
ACTIVATIONS: dict[int, Function] = {
    v1.ACTIVATION_RELU: functional.relu,
    v1.ACTIVATION_RELU6: functional.relu6,
    v1.ACTIVATION_HARD_SWISH: functional.hardswish,
    v1.ACTIVATION_SIGMOID: torch.sigmoid,
}
OPERATORS: dict[int, Function] = {
    v1.OPERATOR_ADD: torch.add,
    v1.OPERATOR_SUBTRACT: torch.sub,
    v1.OPERATOR_MULTIPLY: torch.mul,
    v1.OPERATOR_PRELU: lambda x, slope: torch.where(x < 0, x * slope, x),
    v1.OPERATOR_DIVIDE: torch.div,
    v1.OPERATOR_MINIMUM: torch.minimum,
    v1.OPERATOR_MAXIMUM: torch.maximum,
}
# x times a gate of x is one function in PyTorch.
GATED: dict[Function | None, Function] = {
    torch.sigmoid: functional.silu,
    functional.hardsigmoid: functional.hardswish,
}
# What a table may sample.
CURVES: list[Function] = [
    *ACTIVATIONS.values(),
    functional.hardsigmoid,
    functional.silu,
    functional.gelu,
    functional.mish,
    functional.elu,
    functional.softplus,
    torch.tanh,
    torch.erf,
    torch.exp,
    torch.square,
]
