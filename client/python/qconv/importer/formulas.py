"""Functions of a float element, as the nodes that compute them."""

import math
from collections.abc import Sequence

from google.protobuf.message import Message

from qconv import v1
from qconv.importer.builder import GraphBuilder
from qconv.importer.chains import times, with_scalar

# Each step reads the one before. This one also reads the function's argument.
_TIMES_ARGUMENT = v1.Elementwise(op=v1.OPERATOR_MULTIPLY)
_SIGMOID = v1.Activate(activation=v1.ACTIVATION_SIGMOID)
_ROOT = v1.Activate(function=v1.FUNCTION_SQUARE_ROOT)
_FLOOR = v1.Activate(function=v1.FUNCTION_FLOOR)
_ERF = v1.Activate(function=v1.FUNCTION_ERF)
_INVERSE = with_scalar(v1.OPERATOR_DIVIDE, 1, first=True)


def _plus(term: float) -> v1.Elementwise:
    return with_scalar(v1.OPERATOR_ADD, term)


FORMULAS: dict[str, Sequence[Message]] = {
    "abs": [with_scalar(v1.OPERATOR_PRELU, -1)],
    "ceil": [times(-1), _FLOOR, times(-1)],
    "cube": [_TIMES_ARGUMENT, _TIMES_ARGUMENT],
    "erf": [_ERF],
    "exp": [v1.Activate(function=v1.FUNCTION_EXP)],
    "floor": [_FLOOR],
    "gelu": [times(math.sqrt(0.5)), _ERF, _plus(1), _TIMES_ARGUMENT, times(0.5)],
    # Half of 1 + tanh(u) is the sigmoid of 2u.
    "gelu_tanh": [
        *[_TIMES_ARGUMENT, times(0.044715), _plus(1), _TIMES_ARGUMENT],
        *[times(math.sqrt(8 / math.pi)), _SIGMOID, _TIMES_ARGUMENT],
    ],
    "log": [v1.Activate(function=v1.FUNCTION_LOG)],
    "neg": [times(-1)],
    "reciprocal": [_INVERSE],
    "rsqrt": [_ROOT, _INVERSE],
    "sqrt": [_ROOT],
    "square": [_TIMES_ARGUMENT],
    "tanh": [times(2), _SIGMOID, times(2), _plus(-1)],
}
# The formula for each exponent of a power.
POWERS = {-1: "reciprocal", -0.5: "rsqrt", 0.5: "sqrt", 2: "square", 3: "cube"}


def add_formula(model: GraphBuilder, formula: str, argument: str, output: str) -> None:
    steps, value = FORMULAS[formula], argument
    for count, step in enumerate(steps, 1):
        name = output if count == len(steps) else model.new_name(f"{output}/step")
        inputs = [value, argument] if step is _TIMES_ARGUMENT else [value]
        value = model.add_node(step, inputs, name)
