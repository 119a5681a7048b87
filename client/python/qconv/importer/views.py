"""Follows reshapes and transposes of a tensor whose height or width is open.

Each open size gets a stand-in: a multiple of a large prime of its own. A model's
arithmetic on shapes is done with those, and the primes then tell which open size
each result holds. An `image` is a shape without the batch.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qconv import v1
from qconv.importer.errors import UnsupportedError, require
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN, Shape

_PRIMES = [n for n in range(1009, 1900) if all(n % d for d in range(2, 44))]
# What a model may divide an open size by. Two stand-ins' product fits an int32.
_DIVISIBLE = 24
_MAX_FACTORS = 7


class StandIns:
    def __init__(self) -> None:
        self._primes = itertools.cycle(_PRIMES)

    def draw(self, image: Shape, multiple: int = _DIVISIBLE) -> Shape:
        return tuple(next(self._primes) * multiple if n == OPEN else n for n in image)


@dataclass(frozen=True)
class _Factor:
    # Of the source's image, and the factor's step along it.
    axis: int
    step: int
    size: int
    is_open: bool

    def split(self, outer: int) -> tuple["_Factor", "_Factor"]:
        def part(size: int, step: int) -> _Factor:
            is_open = self.is_open and any(size % prime == 0 for prime in _PRIMES)
            return _Factor(self.axis, step, size, is_open)

        inner = self.size // outer
        parts = part(outer, self.step * inner), part(inner, self.step)
        require(not all(each.is_open for each in parts), NEEDS_FIXED_SIZE)
        return parts


@dataclass(frozen=True)
class View:
    """The elements of an image of `source_rank` axes, in another arrangement."""

    source_rank: int
    # The factors of each axis, outermost first. None has the size 1.
    axes: Sequence[Sequence[_Factor]]

    @classmethod
    def of(cls, image: Shape, stand_ins: Shape) -> "View":
        axes = [
            [_Factor(axis, 1, size, image[axis] == OPEN)] if size > 1 else []
            for axis, size in enumerate(stand_ins)
        ]
        return cls(len(image), axes)

    @property
    def stand_ins(self) -> Shape:
        return tuple(math.prod(f.size for f in axis) for axis in self.axes)

    @property
    def image(self) -> Shape:
        return tuple(
            OPEN if any(f.is_open for f in axis) else size
            for axis, size in zip(self.axes, self.stand_ins, strict=True)
        )

    def transposed(self, order: Sequence[int]) -> "View":
        """`order` counts the batch, which stays first."""
        require(
            sorted(order) == list(range(len(self.axes) + 1)) and order[0] == 0,
            f"permutation: got {list(order)}, expected each axis with the batch first",
        )
        return replace(self, axes=[self.axes[axis - 1] for axis in order[1:]])

    def reshaped(self, sizes: Sequence[int]) -> "View":
        """`sizes` hold stand-ins, and perhaps a -1 for the rest."""
        total, stated = math.prod(self.stand_ins), math.prod(sizes)
        sizes = [total // max(-stated, 1) if size == -1 else size for size in sizes]
        require(math.prod(sizes) == total and min(sizes) > 0, NEEDS_FIXED_SIZE)
        left = [factor for axis in self.axes for factor in axis]
        axes: list[list[_Factor]] = []
        for size in sizes:
            axes.append([])
            while size > 1:
                if size % left[0].size:
                    require(left[0].size % size == 0, NEEDS_FIXED_SIZE)
                    left[:1] = left[0].split(size)
                size //= left[0].size
                axes[-1].append(left.pop(0))
        return replace(self, axes=axes)

    def layouts(self) -> list[v1.Layout]:
        """Those in which a tensor can hold it, which needs fixed channels."""
        image = self.image
        channels = {
            2: {v1.LAYOUT_UNSPECIFIED: 1},
            3: {v1.LAYOUT_NHWC: 2, v1.LAYOUT_NCHW: 0},
        }.get(len(image), {})
        return [layout for layout, axis in channels.items() if image[axis] != OPEN]

    def layer(self, layout: v1.Layout) -> v1.Rearrange:
        axes = [list(axis) for axis in self.axes]
        present = {factor.axis for axis in axes for factor in axis}
        absent = (axis for axis in range(self.source_rank) if axis not in present)
        axes[0] += [_Factor(axis, 1, 1, is_open=False) for axis in absent]
        factors = sorted(itertools.chain(*axes), key=lambda f: (f.axis, -f.step))
        if len(factors) > _MAX_FACTORS:
            raise UnsupportedError(NEEDS_FIXED_SIZE)
        layer = v1.Rearrange(layout=layout)
        for _, group in itertools.groupby(factors, lambda f: f.axis):
            layer.splits.add(sizes=[OPEN if f.is_open else f.size for f in group])
        for axis in axes:
            layer.joins.add(factors=map(factors.index, axis))
        return layer
