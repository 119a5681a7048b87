"""Normalizations of floats along some axes, as the nodes that compute them.

An `image` is a shape without the batch. Axes ascend, and count the batch.
"""

import math
from collections.abc import Sequence

from qconv import v1
from qconv.importer import chains
from qconv.importer.builder import GraphBuilder, output_spec
from qconv.importer.errors import require
from qconv.importer.formulas import FORMULAS, add_formula
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN, Shape

_SUBTRACT = v1.Elementwise(op=v1.OPERATOR_SUBTRACT)


def _sum(image: Shape, axes: Sequence[int]) -> chains.Chain:
    sizes = [image[axis - 1] for axis in axes]
    require(OPEN not in sizes, NEEDS_FIXED_SIZE)
    return [v1.Mean(axes=axes, keep_axes=True), chains.times(math.prod(sizes))]


def add_norm(
    model: GraphBuilder, source: str, image: Shape, axes: Sequence[int], order: int = 2
) -> str:
    """The L1 or L2 norm, in which `axes` have the size 1. Returns its name."""
    terms = model.new_name(f"{source}/terms")
    add_formula(model, "square" if order == 2 else "abs", source, terms)
    chain = [*_sum(image, axes), *(FORMULAS["sqrt"] if order == 2 else [])]
    return model.add_chain(chain, [terms], model.new_name(f"{source}/norm"))


def add_log_softmax(
    model: GraphBuilder,
    source: str,
    image: Shape,
    layout: v1.Layout,
    axes: Sequence[int],
    output: str,
) -> None:
    """The logarithm of a softmax node would be -inf far below the largest element."""

    def step(chain: chains.Chain, role: str, *inputs: str) -> str:
        return model.add_chain(chain, inputs, model.new_name(f"{output}/{role}"))

    require(OPEN not in image, NEEDS_FIXED_SIZE)
    chain, _ = chains.extreme(image, axes, output_spec("float32"), smallest=False)
    kept = [1 if axis in axes else size for axis, size in enumerate(image, 1)]
    largest = step([*chain, v1.Reshape(shape=kept, layout=layout)], "largest", source)
    shifted = step([_SUBTRACT], "shifted", source, largest)
    # One term is 1, which rounding must not take the sum below.
    total = [*_sum(image, axes), chains.with_scalar(v1.OPERATOR_MAXIMUM, 1)]
    logarithm = step([*FORMULAS["exp"], *total, *FORMULAS["log"]], "log", shifted)
    model.add_node(_SUBTRACT, [shifted, logarithm], output)
