"""SIGN, and the float convolutions of signs that Larq leaves in a plain model."""

from dataclasses import replace

import numpy as np

from qconv import from_array, v1
from qconv._tensors import Array, to_array
from qconv.importer.signs import (
    SIGNS,
    absorb_border,
    as_multiple_of_sign,
    filter_magnitudes,
)
from qconv.importer.tflite.graph import (
    Graph,
    SignFunction,
    check_type,
    constant,
    integers,
)
from qconv.importer.tflite.reader import Operator

_ARITHMETIC = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply}


def sign(graph: Graph, op: Operator) -> None:
    x = op.input(0)
    check_type(x, "float32")
    check_type(op.output, "float32")
    layer = v1.Sign(data_type=v1.DATA_TYPE_FLOAT32)
    graph.write(op.output, x.shape, layer, [graph.read(x)])


def _with_scalar(op: Operator, known: SignFunction) -> SignFunction | None:
    constants = [t.data for t in op.all_inputs() if t.data is not None]
    is_scalar = len(constants) == 1 and constants[0].size == 1
    keeps_shape = op.output.shape == known.source.shape
    if not is_scalar or not keeps_shape or op.option("FusedActivationFunction"):
        return None
    first, second = (
        known.values if t.data is None else t.data.ravel() for t in op.all_inputs()
    )
    return replace(known, values=_ARITHMETIC[op.kind](first, second))


def _with_border(op: Operator, known: SignFunction) -> SignFunction | None:
    amounts, filler = integers(op.input(1)), op.optional_input(2)
    if len(amounts) != 8 or any(amounts[:2] + amounts[6:]):
        return None
    value = 0 if filler is None else constant(filler).item()
    return replace(known, border=(amounts[2:6:2] + amounts[3:6:2], value))


def follow(graph: Graph, op: Operator) -> None:
    """Notes whether the output of a converted operator is a function of signs."""
    found = (graph.sign_functions.get(tensor) for tensor in op.all_inputs())
    known = next((each for each in found if each and not each.border), None)
    result = None
    if op.kind == "SIGN":
        known = known or SignFunction(op.input(0), SIGNS)
        result = replace(known, values=np.sign(known.values))
    elif known and op.kind in _ARITHMETIC:
        result = _with_scalar(op, known)
    elif known and op.kind in ("PAD", "PADV2"):
        result = _with_border(op, known)
    if result:
        graph.sign_functions[op.output] = result


def add_binary_convolution(graph: Graph, op: Operator, conv: v1.Conv) -> bool:
    """Does nothing unless the input is signs and each filter has one magnitude."""
    known = graph.sign_functions.get(op.input(0))
    signs = as_multiple_of_sign(SIGNS, known.values) if known else None
    # One bit cannot hold the 0 that a lone SIGN gives.
    if not known or not signs or not signs[1]:
        return False
    factor, at_zero = signs
    weights: Array = to_array(conv.weights)
    magnitudes = filter_magnitudes(weights)
    layer = v1.BinaryConv(window=conv.window, groups=conv.groups)
    if magnitudes is None or (
        known.border
        and not absorb_border(layer, known.border[0], known.border[1] / factor)
    ):
        return False
    layer.weights.CopyFrom(from_array(weights > 0, v1.LAYOUT_OHWI))
    layer.zero_is_positive = at_zero > 0
    layer.scales.extend((magnitudes * np.float32(factor)).tolist())
    if conv.HasField("bias"):
        layer.offsets.extend(to_array(conv.bias).tolist())
    layer.output.data_type = v1.DATA_TYPE_FLOAT32
    steps = [layer, v1.Activate(activation=conv.activation)]
    graph.builder.add_chain(
        steps if conv.activation else steps[:1], [known.source.name], op.output.name
    )
    return True


CONVERTERS = {"SIGN": sign}
