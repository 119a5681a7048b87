"""The model under construction, in terms of TFLite's tensors.

A qconv tensor's first axis is the batch, and its images never mix. So a TFLite
model with a batch of 1 is taken as the recipe for one image, which makes any
batch safe. A tensor of it whose first axis is not 1 gains a batch axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from google.protobuf.message import Message

from qconv import v1
from qconv._tensors import Array
from qconv.importer import builder, constant_tensors
from qconv.importer.chains import Chain, layout_of, reshape
from qconv.importer.errors import ModelError, UnsupportedError, require
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN, Shape, batch_advice
from qconv.importer.tflite.reader import Tensor
from qconv.importer.views import StandIns, View

EIGHT_BIT = ("int8", "uint8")
_ACTIVATION_TYPES = (*EIGHT_BIT, "float32")
INDEX_TYPES = ("int32", "int64")
MOVABLE_TYPES = (*_ACTIVATION_TYPES, *INDEX_TYPES)


class Runtime(Enum):
    LITERT = "litert"
    MICRO = "tflite-micro"
    XNNPACK = "xnnpack"


ARITHMETIC = {
    Runtime.LITERT: v1.ARITHMETIC_LITERT,
    Runtime.MICRO: v1.ARITHMETIC_TFLITE_MICRO,
    Runtime.XNNPACK: v1.ARITHMETIC_XNNPACK,
}


def check_type(tensor: Tensor, *expected: str) -> None:
    require(
        tensor.type in expected,
        f"{tensor.name!r} is {tensor.type}, expected {' or '.join(expected)}",
    )


def constant(tensor: Tensor) -> Array:
    if tensor.data is None:
        raise UnsupportedError(f"{tensor.name!r} is not a constant")
    return tensor.data


def integers(tensor: Tensor) -> list[int]:
    check_type(tensor, *INDEX_TYPES)
    return [int(value) for value in constant(tensor).flat]


def fixed_shape(tensor: Tensor) -> Shape:
    require(OPEN not in tensor.shape, NEEDS_FIXED_SIZE)
    return tensor.shape


def quantization(tensor: Tensor) -> v1.Quantization | None:
    """Of a tensor that is not weights."""
    if tensor.type not in EIGHT_BIT or not tensor.scales.size:
        return None
    require(
        tensor.scales.size == tensor.zero_points.size == 1,
        f"{tensor.name!r} is quantized per channel",
    )
    limits = np.iinfo(tensor.type)
    require(
        0 < tensor.scale < np.inf and limits.min <= tensor.zero_point <= limits.max,
        f"{tensor.name!r} has the scale {tensor.scale} and the zero point "
        f"{tensor.zero_point}, expected a positive one and one in {tensor.type}",
    )
    return builder.quantization(tensor.scale, tensor.zero_point)


def check_quantized(*tensors: Tensor) -> None:
    for tensor in tensors:
        check_type(tensor, *EIGHT_BIT)
        require(quantization(tensor), f"{tensor.name!r} has no scale")


def output_spec(tensor: Tensor, clamp: tuple[int, int] | None = None) -> v1.OutputSpec:
    return builder.output_spec(tensor.type, quantization(tensor), clamp)


@dataclass(frozen=True)
class SignFunction:
    source: Tensor
    # Where the source is negative, 0 and positive.
    values: Array
    # Around those: the top, left, bottom and right margins, and their value.
    border: tuple[list[int], float] | None = None


class Graph:
    def __init__(
        self, model: builder.GraphBuilder, inputs: Sequence[Tensor], runtime: Runtime
    ) -> None:
        self.runtime = runtime
        self.builder = model
        self.batch = inputs[0].shape[0] if len(inputs[0].shape) > 1 else 1
        self.has_open_batch = inputs[0].has_open_batch
        self.batch_advice = batch_advice(OPEN if self.has_open_batch else self.batch)
        self._computed = set(inputs)
        # Float tensors that depend only on the signs of another.
        self.sign_functions: dict[Tensor, SignFunction] = {}
        # For each tensor of packed signs, the name of a float or 8-bit one that has
        # those signs, with +1 for 0. Only a convolution can read bits.
        self.unpacked: dict[Tensor, str] = {}
        # For computed integers, a float tensor with the same values.
        self.as_floats: dict[Tensor, Tensor] = {}
        # Tensors of open size in an arrangement that no tensor of a model has, each
        # as a view of another.
        self.rearranged: dict[Tensor, tuple[Tensor, View]] = {}
        # The real and imaginary parts of complex tensors, perhaps of another shape.
        self.complex_parts: dict[Tensor, list[Tensor]] = {}
        self.new_stand_ins = StandIns()
        self._stand_ins: dict[Tensor, Shape] = {}

    def add_input(self, tensor: Tensor) -> None:
        check_type(tensor, *MOVABLE_TYPES)
        image = self.image(tensor.shape)
        may_be_open = image[:2] if len(image) == 3 else ()
        require(
            image.count(OPEN) == may_be_open.count(OPEN),
            f"got the shape {list(tensor.shape)}, expected only the batch, and the"
            " height and width of a 4-D tensor, open",
        )
        shape = (OPEN if self.batch == 1 else self.batch, *image)
        self.builder.add_input(
            tensor.name, tensor.type, shape, layout_of(image), quantization(tensor)
        )

    def mark_computed(self, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors:
            if tensor in self._computed:
                raise ModelError(f"{tensor.name!r} has two sources, expected one")
            self._computed.add(tensor)

    def is_computed(self, tensor: Tensor) -> bool:
        """Also true of a constant that was evaluated at import."""
        return tensor in self._computed

    def arithmetic(self, tensor: Tensor) -> v1.Arithmetic:
        if tensor.type in EIGHT_BIT:
            return ARITHMETIC[self.runtime]
        return v1.ARITHMETIC_UNSPECIFIED

    def image(self, shape: Shape) -> Shape:
        """The axes after the batch that a tensor of this shape has in qconv."""
        require(0 not in shape, f"the shape {list(shape)} is empty")
        if len(shape) > 1 and shape[0] == self.batch:
            return shape[1:]
        require(self.batch == 1, f"it mixes the {self.batch} images of the batch")
        return shape or (1,)

    def axis(self, tensor: Tensor, axis: int) -> int:
        """The qconv axis for one of `tensor`'s. 0 is the batch."""
        rank = len(tensor.shape)
        if not -rank <= axis < rank:
            raise ValueError(f"axis: got {axis}, expected one of {rank}")
        return axis % rank + len(self.image(tensor.shape)) + 1 - rank

    def read(
        self,
        tensor: Tensor,
        image: Shape | None = None,
        types: Sequence[str] = _ACTIVATION_TYPES,
    ) -> str:
        """The name of a tensor, or of a copy reshaped to `image`."""
        check_type(tensor, *types)
        if tensor.data is not None:
            name = self.builder.new_name(f"{tensor.name}/constant")
            return self.add_constant(tensor, name, image or self.image(tensor.shape))
        require(tensor not in self.rearranged, NEEDS_FIXED_SIZE)
        require(self.is_computed(tensor), f"nothing computes {tensor.name!r}")
        if image is None or image == self.image(tensor.shape):
            return tensor.name
        fixed_shape(tensor)
        return self.add_step(reshape(image), [tensor.name], f"{tensor.name}/reshaped")

    def add_constant(self, tensor: Tensor, name: str, image: Shape = ()) -> str:
        """Computes a constant under `name`, reshaped to `image` if that is given."""
        require(not tensor.holds_stand_ins, NEEDS_FIXED_SIZE)
        values = constant_tensors.image_of(constant(tensor), self.batch)
        values = values.reshape(image or values.shape)
        return constant_tensors.add(self.builder, values, quantization(tensor), name)

    def read_nhwc(self, tensor: Tensor) -> str:
        require(
            len(tensor.shape) == 4 and tensor.shape[0] == self.batch,
            f"{tensor.name!r} is {list(tensor.shape)}, expected NHWC with a batch of "
            f"{self.batch}",
        )
        return self.read(tensor)

    def arrangement(self, tensor: Tensor) -> tuple[Tensor, View]:
        """A tensor of open size, as a view of one that the model has."""
        if tensor in self.rearranged:
            return self.rearranged[tensor]
        require(
            len(tensor.shape) > 2 and tensor.shape[0] == self.batch, NEEDS_FIXED_SIZE
        )
        image = tensor.shape[1:]
        if tensor not in self._stand_ins:
            self._stand_ins[tensor] = self.new_stand_ins.draw(image)
        return tensor, View.of(image, self._stand_ins[tensor])

    def write_view(self, output: Tensor, source: Tensor, view: View) -> None:
        output.shape, layout = (self.batch, *view.image), layout_of(view.image)
        if layout not in view.layouts():
            self.rearranged[output] = source, view
            return
        name = self.read(source, types=MOVABLE_TYPES)
        self.write(output, output.shape, view.layer(layout), [name], like=source)
        self._stand_ins[output] = view.stand_ins

    def new_floats(self, like: Tensor, role: str) -> Tensor:
        """A float tensor of the shape of `like`, which the caller is to write."""
        name, none = self.builder.new_name(f"{like.name}/{role}"), np.empty(0)
        self._computed.add(
            tensor := Tensor(name, "float32", like.shape, none, none, 0, None)
        )
        return tensor

    def add_step(self, layer: Message, inputs: Sequence[str], stem: str) -> str:
        """Adds a node whose output TFLite has no tensor for, and returns that."""
        return self.builder.add_node(layer, inputs, self.builder.new_name(stem))

    def write(
        self,
        output: Tensor,
        shape: Shape,
        layer: Message | Chain,
        inputs: Sequence[str],
        *,
        image: Shape | None = None,
        like: Tensor | None = None,
    ) -> None:
        """Computes `output`, whose shape in TFLite is `shape`, with `layer`.

        `image` is what the layer gives, if that may need reshaping. `like` is the
        tensor whose quantization it keeps: the runtimes then keep the bytes even
        if `output` states another.
        """
        check_type(output, *([like.type] if like else _ACTIVATION_TYPES))
        layers = [*layer] if isinstance(layer, list) else [layer]
        if image is not None and image != self.image(shape):
            require(OPEN not in shape, NEEDS_FIXED_SIZE)
            layers.append(reshape(self.image(shape)))
        if like and quantization(like) != quantization(output):
            layers.append(builder.table(like.type, output_spec(output), lambda x: x))
        self.builder.add_chain(layers, inputs, output.name)
        # Files may state no shapes, or stale ones: the runtimes infer them too.
        output.shape = shape
