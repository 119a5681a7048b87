"""Operators on pairs of elements, and changes of type."""

from dataclasses import replace

import numpy as np
from google.protobuf.message import Message

from qconv import from_array, v1
from qconv.importer import builder
from qconv.importer.errors import require
from qconv.importer.formulas import add_formula
from qconv.importer.sizes import broadcast, shrink, widen
from qconv.importer.tflite.clamps import fused_output
from qconv.importer.tflite.fixed_point import rescale
from qconv.importer.tflite.graph import (
    Graph,
    Runtime,
    check_quantized,
    check_type,
    output_spec,
    quantization,
)
from qconv.importer.tflite.reader import Operator, Tensor

_OPERATORS = {
    "ADD": v1.OPERATOR_ADD,
    "SUB": v1.OPERATOR_SUBTRACT,
    "MUL": v1.OPERATOR_MULTIPLY,
    "PRELU": v1.OPERATOR_PRELU,
    "DIV": v1.OPERATOR_DIVIDE,
    "MAXIMUM": v1.OPERATOR_MAXIMUM,
    "MINIMUM": v1.OPERATOR_MINIMUM,
}


def _quantized_prelu(
    graph: Graph, op: Operator, product: v1.Elementwise, sources: list[str]
) -> tuple[Message, list[str]]:
    """The sum of a positive and a negative half, exact since one is always zero."""
    x, y = op.input(0), op.output
    require(x.data is None, f"{x.name!r} is a constant")
    is_micro = graph.runtime is Runtime.MICRO
    ratio = float(x.scale) / float(y.scale) if is_micro else x.scale / y.scale
    if not is_micro:  # XNNPACK leaves it to LiteRT.
        product.arithmetic = v1.ARITHMETIC_LITERT
    product.op = v1.OPERATOR_MULTIPLY
    above = builder.table(
        x.type,
        output_spec(y),
        lambda q: rescale((q - x.zero_point).clip(min=0), ratio) + y.zero_point,
    )
    below = builder.table(x.type, output_spec(x), lambda q: q.clip(max=x.zero_point))
    negative = graph.add_step(below, sources[:1], f"{x.name}/negative")
    halves = [
        graph.add_step(above, sources[:1], f"{y.name}/positive"),
        graph.add_step(product, [negative, *sources[1:]], f"{y.name}/negative"),
    ]
    total = v1.Elementwise(
        op=v1.OPERATOR_ADD, output=output_spec(y), arithmetic=product.arithmetic
    )
    return total, halves


def binary(graph: Graph, op: Operator) -> None:
    operands = [op.input(0), op.input(1)]
    for operand in operands:
        check_type(operand, op.output.type)
    if op.kind == "DIV":
        check_type(op.output, "float32")
    output, activation = fused_output(graph, op)
    if op.output.type != "float32":
        check_quantized(*operands)
    layer = v1.Elementwise(
        op=_OPERATORS[op.kind],
        activation=activation,
        output=output,
        arithmetic=graph.arithmetic(op.output),
    )
    shape = broadcast(operands[0].shape, operands[1].shape)
    rank = len(graph.image(shape))
    sources = []
    for operand in operands:
        if operand.data is None or layer.HasField("constant"):
            sources.append(graph.read(operand, widen(operand.shape, rank + 1)[1:]))
            continue
        other = operands[operand is operands[0]]
        values = shrink(operand.data, other.shape)
        batch, *image = widen(values.shape, rank + 1)
        require(batch == 1, f"{operand.name!r} differs between the images of a batch")
        values = values.reshape(image)
        layer.constant.CopyFrom(from_array(values, quantization=quantization(operand)))
        layer.constant_first = operand is operands[0]
    if op.kind == "PRELU" and op.output.type != "float32":
        graph.write(op.output, shape, *_quantized_prelu(graph, op, layer, sources))
    else:
        graph.write(op.output, shape, layer, sources)


def quantize(graph: Graph, op: Operator) -> None:
    x, y = op.input(0), op.output
    source = graph.read(x)
    check_quantized(y)
    layer: Message
    if x.type != "float32":
        check_quantized(x)
        layer = v1.Requantize(output=output_spec(y), arithmetic=graph.arithmetic(x))
    elif graph.runtime is Runtime.XNNPACK:
        inverse = float(np.float32(1) / y.scale)
        layer = v1.Quantize(output=output_spec(y), inverse_scales=[inverse])
    else:
        layer = v1.Quantize(output=output_spec(y), ties_away=True)
    graph.write(y, x.shape, layer, [source])


def dequantize(graph: Graph, op: Operator) -> None:
    x = op.input(0)
    check_quantized(x)
    check_type(op.output, "float32")
    graph.write(op.output, x.shape, v1.Dequantize(), [graph.read(x)])


def _step(graph: Graph, op: Operator, kind: str, *inputs: Tensor) -> Tensor:
    """A part of the work of `op`, on floats."""
    result = graph.new_floats(op.output, kind.lower())
    binary(graph, Operator(kind, list(inputs), [result], {}))
    return result


def write_formula(graph: Graph, output: Tensor, formula: str, x: Tensor) -> None:
    check_type(output, "float32")
    add_formula(graph.builder, formula, graph.read(x, types=["float32"]), output.name)
    output.shape = x.shape


def floor_divide(graph: Graph, op: Operator) -> None:
    quotient = _step(graph, op, "DIV", op.input(0), op.input(1))
    write_formula(graph, op.output, "floor", quotient)


def floor_modulo(graph: Graph, op: Operator) -> None:
    x, divisor, quotient = (
        op.input(0),
        op.input(1),
        graph.new_floats(op.output, "floor"),
    )
    floor_divide(graph, replace(op, outputs=[quotient]))
    product = _step(graph, op, "MUL", quotient, divisor)
    binary(graph, Operator("SUB", [x, product], op.outputs, {}))


def _real_values(graph: Graph, x: Tensor, affine: v1.Quantization | None) -> Tensor:
    """`x` as floats, if it had the quantization `affine`."""
    if not affine:
        return x
    if x.data is not None:
        steps = x.data.astype(np.float32) - affine.zero_points[0]
        return replace(x, type="float32", data=steps * np.float32(affine.scales[0]))
    floats = graph.new_floats(x, "floats")
    graph.write(floats, x.shape, v1.Dequantize(quantization=affine), [graph.read(x)])
    return floats


def squared_difference(graph: Graph, op: Operator) -> None:
    operands = (_real_values(graph, x, quantization(x)) for x in op.all_inputs())
    difference, y = _step(graph, op, "SUB", *operands), op.output
    squares = y if y.type == "float32" else graph.new_floats(y, "squares")
    write_formula(graph, squares, "square", difference)
    if squares is not y:
        quantize(graph, replace(op, inputs=[squares]))


def choose(graph: Graph, op: Operator) -> None:
    """MAXIMUM and MINIMUM of tensors. Of 8-bit ones, the runtimes compare the bytes."""
    y = op.output
    if y.type == "float32":
        binary(graph, op)
        return
    check_quantized(y)
    for x in op.all_inputs():
        check_type(x, y.type)
    unit = builder.quantization(1, y.zero_point)
    operands = (_real_values(graph, x, unit) for x in op.all_inputs())
    steps = _step(graph, op, op.kind, *operands)
    layer = v1.Quantize(output=output_spec(y), inverse_scales=[1])
    graph.write(y, steps.shape, layer, [graph.read(steps)])


CONVERTERS = {
    **dict.fromkeys(["ADD", "DIV", "MUL", "PRELU", "SUB"], binary),
    "FLOOR_DIV": floor_divide,
    "FLOOR_MOD": floor_modulo,
    "SQUARED_DIFFERENCE": squared_difference,
    "QUANTIZE": quantize,
    "DEQUANTIZE": dequantize,
}
