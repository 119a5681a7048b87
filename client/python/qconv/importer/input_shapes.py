"""The flag --shape, which fixes the sizes that a model's inputs leave open."""

import argparse
from collections.abc import Collection, Sequence

from qconv.importer.cut import check_names
from qconv.importer.errors import ModelError
from qconv.importer.sizes import OPEN, Shape

# An input's name, which may be empty if there is only one, and its shape.
NamedShape = tuple[str, Shape]


def parse(text: str) -> NamedShape:
    name, _, sizes = text.rpartition("=")
    try:
        shape = tuple(map(int, sizes.split(",")))
    except ValueError:
        shape = ()
    if not shape or not all(size == OPEN or 0 < size < 2**31 for size in shape):
        raise argparse.ArgumentTypeError(
            f"got {text!r}, expected sizes such as 1,3,224,224, with -1 for an open one"
        )
    return name, shape


def by_input(shapes: Sequence[NamedShape], inputs: Collection[str]) -> dict[str, Shape]:
    if len(inputs) != 1 and not all(name for name, _ in shapes):
        raise ModelError(
            f"--shape: got no name, expected NAME=SIZES with one of {list(inputs)}"
        )
    names = [name or next(iter(inputs)) for name, _ in shapes]
    check_names("--shape", names, inputs, "an input")
    return {name: shape for name, (_, shape) in zip(names, shapes, strict=True)}


def check(name: str, stated: Shape, wanted: Shape) -> None:
    """Weights and reshapes may rely on a size that the model fixes."""
    fits = len(stated) == len(wanted) and all(
        old in (OPEN, new) for old, new in zip(stated, wanted, strict=True)
    )
    if not fits:
        raise ModelError(
            f"--shape: got {list(wanted)} for {name!r}, expected {list(stated)}"
            " with sizes in place of -1"
        )
