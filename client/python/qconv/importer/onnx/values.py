"""What the converter knows about each tensor of an ONNX graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import Any, Self

import numpy as np
from google.protobuf.message import Message

from qconv import v1
from qconv._tensors import Array
from qconv.importer import builder
from qconv.importer.errors import UnsupportedError
from qconv.importer.signs import SIGNS, as_multiple_of_sign
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN, Shape
from qconv.importer.views import View

FLOAT = np.dtype(np.float32)
HALF = np.dtype(np.float16)
EIGHT_BIT = (np.dtype(np.int8), np.dtype(np.uint8))
NCHW, NHWC = v1.LAYOUT_NCHW, v1.LAYOUT_NHWC


class Traits(Flag):
    """What is known about whether a float can be 0, where Sign has a third value."""

    NONE = 0
    # No element is exactly 0, unless by an accident of float rounding.
    NONZERO = auto()
    # Each element holds a rounded sum of learnt products, so only such an accident
    # makes it cancel another value.
    NOISY = auto()
    ALL = NONZERO | NOISY

    def after_sum(self) -> "Traits":
        """Of a sum with other computed values, which can cancel all but noise."""
        return self if self == Traits.ALL else Traits.NONE


@dataclass(frozen=True, eq=False)
class Affine:
    """real = (code - zero point) * scale, with one pair or one for each channel."""

    scales: Array
    # Of the codes' type.
    zero_points: Array
    axis: int = 0

    @classmethod
    def of(cls, scale: float, zero_point: int, dtype: np.dtype[Any]) -> Self:
        return cls(np.array([scale], FLOAT), np.array([zero_point], dtype))

    @classmethod
    def gathered(cls, scales: Array, zero_points: Array) -> Self | None:
        """From a pair for each element, if they vary along one axis at most."""
        axes = range(scales.ndim)
        for kept in [None, *axes] if scales.size else []:
            line = tuple(slice(None if axis == kept else 1) for axis in axes)
            if all((each == each[line]).all() for each in (scales, zero_points)):
                return cls(scales[line].ravel(), zero_points[line].ravel(), kept or 0)
        return None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.zero_points.dtype

    @property
    def per_tensor(self) -> bool:
        return self.scales.size == 1 and self.zero_points.size == 1

    @property
    def is_servable(self) -> bool:
        positive = np.isfinite(self.scales) & (self.scales > 0)
        return self.dtype in EIGHT_BIT and bool(positive.all())

    def codes(self) -> Array:
        """All 256, in ascending order."""
        return (np.arange(256) + np.iinfo(self.dtype).min).astype(self.dtype)

    def equals(self, other: "Affine | None") -> bool:
        return (
            other is not None
            and self.dtype == other.dtype
            and self.message() == other.message()
        )

    def message(self) -> v1.Quantization:
        return builder.quantization(self.scales, self.zero_points)

    def output_spec(self, clamp: tuple[int, int] | None = None) -> v1.OutputSpec:
        return builder.output_spec(self.dtype, self.message(), clamp)

    def quantize(self, reals: Array) -> Array:
        limits = np.iinfo(self.dtype)
        steps = np.rint(reals / self._along_axis(self.scales, reals)).astype(np.float64)
        codes = steps + self._along_axis(self.zero_points, reals)
        # fmax takes NaN to the lowest code, as ONNX Runtime does.
        clamped = np.fmin(np.fmax(codes, limits.min), limits.max)
        return np.asarray(clamped).astype(self.dtype)

    def dequantize(self, codes: Array) -> Array:
        zeros = self._along_axis(self.zero_points, codes).astype(np.int32)
        steps = np.asarray(codes.astype(np.int32) - zeros, FLOAT)
        return np.asarray(steps * self._along_axis(self.scales, codes))

    def for_each_of(self, codes: Array) -> tuple[Array, Array]:
        """The scale and the zero point of each element."""
        return (
            np.broadcast_to(self._along_axis(self.scales, codes), codes.shape),
            np.broadcast_to(self._along_axis(self.zero_points, codes), codes.shape),
        )

    def _along_axis(self, values: Array, like: Array) -> Array:
        if values.size == 1:
            return values.reshape(())
        return values.reshape([-1] + [1] * (like.ndim - 1 - self.axis))


@dataclass(frozen=True, eq=False)
class Constant:
    stored: Array
    # If set, `stored` holds the codes of a float constant.
    affine: Affine | None = None

    @property
    def array(self) -> Array:
        return self.affine.dequantize(self.stored) if self.affine else self.stored

    def moved(self, move: Callable[..., Array], *others: "Constant") -> "Constant":
        """`move` copies the elements of an array for each constant to new places.

        The result keeps the codes if their quantization varies along one axis at most.
        """
        parts = [self, *others]
        spread = [c.affine.for_each_of(c.stored) for c in parts if c.affine]
        if len(spread) == len(parts) and len({c.stored.dtype for c in parts}) == 1:
            scales, zeros = (move(*each) for each in zip(*spread, strict=True))
            if affine := Affine.gathered(scales, zeros):
                return Constant(move(*(c.stored for c in parts)), affine)
        return Constant(move(*(c.array for c in parts)))

    def with_positive_scales(self) -> "Constant":
        """The same values: the codes of a negative scale change places."""
        affine = self.affine
        if not affine or affine.dtype not in EIGHT_BIT or not (affine.scales < 0).any():
            return self
        scales, zeros = affine.for_each_of(self.stored)
        # Negation keeps a zero point of 0, which the kernels are fastest with.
        can_negate = (
            affine.dtype == np.int8 and min(self.stored.min(), zeros.min()) > -128
        )
        mirror = np.negative if can_negate else np.invert
        zero_points = np.where(
            affine.scales < 0, mirror(affine.zero_points), affine.zero_points
        )
        return Constant(
            np.where(scales < 0, mirror(self.stored), self.stored),
            Affine(np.abs(affine.scales), zero_points, affine.axis),
        )


@dataclass(frozen=True, eq=False)
class Sizes:
    """The result of arithmetic on a shape that has open sizes."""

    KNOWN, BATCH, UNKNOWN = range(3)

    # With 1 for an open batch, and the stand-ins of views.py for other open sizes.
    array: Array
    # One of the above for each element.
    kinds: Array


@dataclass(frozen=True, eq=False)
class Curve:
    """Each element is a tabulated function of the same element of `source`.

    `inputs` are the 256 real values of an 8-bit source. For a float source they
    are -1, 0 and 1, as the function depends on the sign alone.
    """

    source: "Tensor"
    inputs: Array
    outputs: Array

    def signs(self) -> tuple[float, int] | None:
        """If it is a multiple of the sign: the factor, and the sign it gives 0."""
        return as_multiple_of_sign(self.inputs, self.outputs)


@dataclass(frozen=True, eq=False)
class PaddedSigns:
    """A curve with a border, which a binary convolution can add by itself."""

    curve: Curve
    # Top, left, bottom, right.
    pads: Sequence[int]
    value: float


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor of the converted model. Axis 0 is the batch."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape
    layout: v1.Layout = v1.LAYOUT_UNSPECIFIED
    # What the converted model states for an 8-bit tensor.
    affine: Affine | None = None

    # The other ways to get it, which let a reader take a shortcut. Whatever
    # nothing reads in the end is dropped.

    # The 8-bit tensor of which it is the real value.
    codes: "Tensor | None" = None
    curve: Curve | None = None
    padded_signs: PaddedSigns | None = None
    # The layer that writes it, and that layer's inputs.
    origin: "tuple[Message, Sequence[Tensor]] | None" = None
    traits: Traits = Traits.NONE

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def channel_axis(self) -> int:
        return 1 if self.layout == NCHW else self.rank - 1

    def like(self, name: str, **changes: object) -> "Tensor":
        """Another tensor of this type, shape, layout and quantization."""
        plain = Tensor(name, self.dtype, self.shape, self.layout, self.affine)
        return replace(plain, **changes)  # type: ignore[arg-type]

    def quantized(self, name: str, affine: Affine, **changes: object) -> "Tensor":
        return self.like(name, dtype=affine.dtype, affine=affine, **changes)

    def floats(self, name: str, **changes: object) -> "Tensor":
        return self.like(name, dtype=FLOAT, affine=None, **changes)

    def as_signs_of(self, source: "Tensor", factor: float) -> "Tensor":
        """Known to be `factor` times the sign of `source`, which is +1 for 0."""
        outputs = np.array([-factor, factor, factor], FLOAT)
        return replace(self, curve=Curve(source, SIGNS, outputs))

    def axis(self, axis: int) -> int:
        """Counted from the front. It must not be the batch."""
        if not -self.rank < axis < self.rank or axis == 0:
            raise UnsupportedError(
                f"axis: got {axis}, expected one of {list(self.shape)} but the batch"
            )
        return axis % self.rank

    def size(self, axis: int) -> int:
        if self.shape[axis] == OPEN:
            raise UnsupportedError(NEEDS_FIXED_SIZE)
        return self.shape[axis]

    def fixed_image(self) -> Shape:
        """The shape without the batch."""
        return tuple(self.size(axis) for axis in range(1, self.rank))

    def elements(self) -> v1.OutputSpec:
        """Its type and quantization."""
        return (
            self.affine.output_spec()
            if self.affine
            else builder.output_spec(self.dtype)
        )


@dataclass(frozen=True, eq=False)
class Rearranged:
    """A tensor of open size, in an arrangement that no tensor of a model has."""

    source: Tensor
    view: View


Value = Constant | Sizes | Tensor | Rearranged
