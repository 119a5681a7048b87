"""The magnitudes of a Fourier transform, with which audio models begin.

A model has no complex tensors. Each stands for two: its real and imaginary parts.
"""

import numpy as np

from qconv import from_array, v1
from qconv.importer.errors import require
from qconv.importer.formulas import add_formula
from qconv.importer.tflite import shapes
from qconv.importer.tflite.elementwise import write_formula
from qconv.importer.tflite.graph import Graph, check_type, fixed_shape, integers
from qconv.importer.tflite.reader import Operator

# The transform is a product with a matrix, which grows as the square of this.
_MAX_LENGTH = 2048


def real_transform(graph: Graph, op: Operator) -> None:
    x, (rows, length) = op.input(0), integers(op.input(1))
    *outer, samples = fixed_shape(x)
    require(
        rows == outer[-1] == 1 and 0 < length <= _MAX_LENGTH,
        f"fft_length: got {[rows, length]}, expected one row of at most {_MAX_LENGTH}",
    )
    source = graph.read(x, types=["float32"])
    times, frequencies = np.arange(samples), np.arange(length // 2 + 1)
    waves = np.exp(np.outer(frequencies, times) * (-2j * np.pi / length))
    waves[:, length:] = 0
    op.output.shape = (*outer, len(waves))
    parts = [graph.new_floats(op.output, role) for role in ("real", "imaginary")]
    for part, weights in zip(parts, (waves.real, waves.imag), strict=True):
        layer = v1.FullyConnected(weights=from_array(weights.astype(np.float32)))
        graph.write(part, op.output.shape, layer, [source])
    graph.complex_parts[op.output] = parts


def reshape_complex(graph: Graph, op: Operator) -> None:
    op.output.shape = shapes.reshaped(op)
    graph.complex_parts[op.output] = graph.complex_parts[op.input(0)]


def magnitude(graph: Graph, op: Operator) -> None:
    x, y = op.input(0), op.output
    require(x in graph.complex_parts, f"{x.name!r} is not the result of an RFFT2D")
    check_type(y, "float32")
    squares = []
    for part in graph.complex_parts[x]:
        squares.append(graph.builder.new_name(f"{part.name}/squared"))
        add_formula(graph.builder, "square", graph.read(part), squares[-1])
    power, image = graph.new_floats(x, "power"), graph.image(part.shape)
    graph.write(
        power, x.shape, v1.Elementwise(op=v1.OPERATOR_ADD), squares, image=image
    )
    write_formula(graph, y, "sqrt", power)


CONVERTERS = {"COMPLEX_ABS": magnitude, "RFFT2D": real_transform}
