"""Pads a tensor with its own elements, by slices and concatenations."""

from collections.abc import Callable, Sequence

from qconv import v1
from qconv.importer.builder import GraphBuilder
from qconv.importer.chains import cuts
from qconv.importer.errors import require
from qconv.importer.sizes import OPEN, Shape, cut_size

_MAX_REPEATED = 2**16

# The positions that fill margins of n elements before and after an axis. Negative
# ones count from its end.
_POSITIONS: dict[str, Callable[[int], tuple[range, range]]] = {
    "reflect": lambda n: (range(n, 0, -1), range(-2, -2 - n, -1)),
    "symmetric": lambda n: (range(n - 1, -1, -1), range(-1, -1 - n, -1)),
    "wrap": lambda n: (range(-n, 0), range(n)),
}


def _runs(mode: str, size: int, count: int, *, is_after: bool) -> list[range]:
    """The parts of an axis of `size` that make up one margin."""
    if mode == "edge":
        most = _MAX_REPEATED
    else:
        most = count if size == OPEN else size - (mode == "reflect")
    require(0 <= count <= most, f"a pad: got {count}, expected 0 to {most} for {mode}")
    if mode == "edge":
        return [range(-1, 0) if is_after else range(1)] * count
    run = _POSITIONS[mode](count)[is_after]
    # A slice stops at the end of a short axis, but an empty one fails the request.
    # So the outermost element, which such an axis lacks, is a slice of its own.
    cut = 0 if size != OPEN else -1 if is_after else 1
    return [part for part in (run[:cut], run[cut:]) if part]


def _slice(image: Shape, axis: int, run: range) -> v1.Slice:
    stop = run.stop if (run.start < 0) == (run.stop < 0) else None
    parts = [slice(None)] * len(image)
    parts[axis - 1] = slice(run.start, stop, run.step)
    if OPEN in image:
        return cuts(parts)
    return v1.Slice(
        starts=[range(n)[part].start for n, part in zip(image, parts, strict=True)],
        sizes=map(cut_size, image, parts),
        steps=[part.step or 1 for part in parts],
    )


def add_margins(
    model: GraphBuilder,
    source: str,
    image: Shape,
    mode: str,
    before: Sequence[int],
    after: Sequence[int],
) -> str:
    """`mode` is numpy's, and the pads are those of `image`. Returns the result."""
    stem = source
    for axis, (first, last) in enumerate(zip(before, after, strict=True), 1):
        if not first and not last:
            continue
        size = image[axis - 1]
        front = _runs(mode, size, first, is_after=False)
        back = _runs(mode, size, last, is_after=True)
        names = {
            run: model.add_node(
                _slice(image, axis, run), [source], model.new_name(f"{stem}/margin")
            )
            for run in dict.fromkeys(front + back)
        }
        parts = [*(names[r] for r in front), source, *(names[r] for r in back)]
        name = model.new_name(f"{stem}/padded")
        source = model.add_node(v1.Concatenate(axis=axis), parts, name)
        if size != OPEN:
            image = (*image[: axis - 1], first + size + last, *image[axis:])
    return source
