"""The model under construction, and the values of the ONNX tensors so far."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx
from google.protobuf.message import Message

from qconv import v1
from qconv._tensors import Array
from qconv.importer.builder import GraphBuilder
from qconv.importer.chains import Chain
from qconv.importer.errors import UnsupportedError
from qconv.importer.onnx import hints
from qconv.importer.onnx.dynamic import DYNAMIC
from qconv.importer.onnx.lowering import TYPE_OF
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import (
    EIGHT_BIT,
    FLOAT,
    NCHW,
    Affine,
    Constant,
    Curve,
    Rearranged,
    Sizes,
    Tensor,
    Value,
)
from qconv.importer.sizes import GOT_OPEN_SIZE, Shape
from qconv.importer.views import StandIns, View

_KEEPING_SHAPE = (v1.Activate, v1.Dequantize, v1.Quantize, v1.Table)


class UnknownInputError(Exception):
    """The node reads from one that failed, so nothing more can be said of it."""


@dataclass(frozen=True)
class Target:
    """The QuantizeLinear that alone reads a result, perhaps after a Relu or Clip."""

    name: str
    affine: Affine
    # None unless the Relu or Clip cuts into the range of the codes.
    clamp: tuple[int, int] | None
    # The outputs of those nodes.
    covers: Sequence[str]

    def output_spec(self) -> v1.OutputSpec:
        return self.affine.output_spec(self.clamp)


class Graph:
    def __init__(
        self, builder: GraphBuilder, nodes: Sequence[Node], outputs: Sequence[str]
    ) -> None:
        self.builder = builder
        self.quantizes_dynamically = any(DYNAMIC in node.attributes for node in nodes)
        self.values: dict[str, Value] = {}
        # Outputs of nodes that could not be converted.
        self.failed: set[str] = set()
        # Outputs of nodes that became part of an earlier one.
        self.covered: set[str] = set()
        # Tensors that can only be bypassed, each with its node and the reason.
        self.unwritten: dict[str, tuple[Node, str]] = {}
        # Tensors whose batch axis ONNX has squeezed away, and the model keeps.
        self.batchless: set[str] = set()
        # For the open sizes of a tensor's image, once something has asked for them.
        self.stand_ins: dict[str, Shape] = {}
        self.new_stand_ins = StandIns()
        # Results that are yet to be moved to their places, each with that tensor.
        self._unmoved: dict[str, str] = {}
        self._wanted_layouts = hints.wanted_layouts(nodes, outputs)
        self._derived: dict[tuple[str, str, bytes], Tensor] = {}
        # None stands for the model's caller.
        self._readers: dict[str, list[Node | None]] = defaultdict(list)
        for name in outputs:
            self._readers[name].append(None)
        for node in nodes:
            for name in node.inputs:
                self._readers[name].append(node)

    # A node's inputs.

    def value(self, node: Node, index: int) -> Value:
        name = node.input(index)
        if name in self.failed:
            raise UnknownInputError
        if name not in self.values:
            raise UnsupportedError(f"input {index}: got {name!r}, expected a tensor")
        return self.values[name]

    def tensor(self, node: Node, index: int = 0, rank: int | None = None) -> Tensor:
        value = self.value(node, index)
        if not isinstance(value, Tensor):
            raise UnsupportedError(
                f"input {index}: got a constant or a shape, expected an activation"
            )
        if rank not in (None, value.rank):
            raise UnsupportedError(
                f"input {index}: got {value.rank} axes, expected {rank}"
            )
        return value

    def float_tensor(self, node: Node) -> Tensor:
        """The first input."""
        x = self.tensor(node)
        if x.dtype != FLOAT:
            raise UnsupportedError(f"input 0: got {x.dtype}, expected float32")
        return x

    def arrangement(self, node: Node, index: int = 0) -> Rearranged:
        """An input, whose size may be open."""
        if isinstance(value := self.value(node, index), Rearranged):
            return value
        x = first = self.tensor(node, index)
        # A quantizer may stand between a Shape and the Reshape that uses it.
        while first.name not in self.stand_ins and first.origin:
            layer, inputs = first.origin
            is_copy = isinstance(layer, v1.Transpose) and _keeps_order(layer)
            if not is_copy and not isinstance(layer, _KEEPING_SHAPE):
                break
            first = inputs[0]
        if first.name not in self.stand_ins:
            self.stand_ins[first.name] = self.new_stand_ins.draw(x.shape[1:])
        return Rearranged(x, View.of(x.shape[1:], self.stand_ins[first.name]))

    def constant(self, node: Node, index: int) -> Constant:
        value = self.value(node, index)
        if isinstance(value, Sizes):
            raise UnsupportedError(f"input {index}: {GOT_OPEN_SIZE}")
        if not isinstance(value, Constant):
            raise UnsupportedError(
                f"input {index}: got a computed tensor, expected a constant"
            )
        return value

    def array(self, node: Node, index: int, attribute: str = "") -> Array | None:
        """An optional constant, which older opsets give as an attribute."""
        if attribute in node.attributes:
            return np.array(node.attributes[attribute])
        return self.constant(node, index).array if node.input(index) else None

    def integers(self, node: Node, index: int, attribute: str = "") -> list[int]:
        array = self.array(node, index, attribute)
        return [] if array is None else [int(each) for each in array.ravel()]

    def bounds(self, node: Node) -> tuple[float, float]:
        """Of a Relu or a Clip."""
        if node.op == "Relu":
            return 0, np.inf
        low, high = self.array(node, 1, "min"), self.array(node, 2, "max")
        return (
            -np.inf if low is None else low.item(),
            np.inf if high is None else high.item(),
        )

    def affine(self, node: Node, shape: Shape = ()) -> Affine:
        """Of a QuantizeLinear or a DequantizeLinear, whose input has `shape`."""
        node.choice("block_size", 0)
        if node.op == "DequantizeLinear":
            node.choice("output_dtype", 0, onnx.TensorProto.FLOAT)
        node.choice("precision", 0, onnx.TensorProto.FLOAT)
        scales, zeros = self.constant(node, 1).array.ravel(), self.array(node, 2)
        if scales.dtype != FLOAT:
            raise UnsupportedError(f"scale: got {scales.dtype}, expected float32")
        if zeros is None:
            zeros = np.zeros(1, self._type_of_codes(node))
        affine = Affine(scales, zeros.ravel())
        if affine.per_tensor or not shape:
            return affine
        axis = range(len(shape))[node.attributes.get("axis", 1)]
        if not {scales.size, zeros.size} <= {1, shape[axis]}:
            raise UnsupportedError(
                f"got {scales.size} scales and {zeros.size} zero points,"
                f" expected 1 or {shape[axis]}"
            )
        return replace(affine, axis=axis)

    def _type_of_codes(self, node: Node) -> np.dtype[np.generic]:
        if node.op == "QuantizeLinear" and TYPE_OF not in node.attributes:
            stated = node.attributes.get("output_dtype") or onnx.TensorProto.UINT8
            return onnx.helper.tensor_dtype_to_np_dtype(stated)
        codes = self.values.get(node.attributes.get(TYPE_OF, node.input(0)))
        if codes is None:
            raise UnknownInputError
        if isinstance(codes, Rearranged):
            codes = codes.source
        return codes.dtype if isinstance(codes, Tensor) else codes.array.dtype

    # A node's readers.

    def has_one_reader(self, name: str) -> bool:
        return len(self._readers[name]) == 1

    def is_read(self, name: str) -> bool:
        return bool(name and self._readers[name])

    def layout_for(self, name: str, rank: int) -> v1.Layout:
        """For a tensor whose layout does not follow from its source's."""
        if rank != 4:
            return v1.LAYOUT_UNSPECIFIED
        return self._wanted_layouts.get(name, NCHW)

    def target(self, name: str, *, can_clamp: bool = False) -> Target | None:
        """Where a layer with an 8-bit output may write in place of `name`."""
        if name in self._unmoved:
            target = self.target(self._unmoved[name], can_clamp=can_clamp)
            return target and replace(target, name=name)
        covers: list[str] = []
        limits: list[tuple[float, float]] = []
        try:
            while self.has_one_reader(name) and (node := self._readers[name][0]):
                if node.input(0) != name:
                    break
                name = node.output
                covers.append(name)
                if node.op == "QuantizeLinear":
                    target = _target(self.affine(node), limits, covers)
                    return (
                        target if can_clamp or not (target and target.clamp) else None
                    )
                if node.op not in ("Relu", "Clip"):
                    break
                limits.append(self.bounds(node))
        except (UnsupportedError, UnknownInputError):
            # That node reports it, in its turn.
            pass
        return None

    # New nodes.

    def new_name(self, name: str, role: str) -> str:
        return self.builder.new_name(f"{name}/{role}")

    def add(
        self, layer: Message | Chain, inputs: Sequence[Tensor], output: Tensor
    ) -> Tensor:
        chain = layer if isinstance(layer, list) else [layer]
        self.builder.add_chain(chain, [each.name for each in inputs], output.name)
        origin = (chain[0], inputs) if len(chain) == 1 else None
        return self.define(replace(output, origin=origin))

    def add_then_move(
        self,
        node: Node,
        convert: Callable[["Graph", Node], None],
        move: Callable[[Tensor, str], None],
    ) -> None:
        """Converts a node whose elements `move` then takes to the name it is given.

        The node can still write the codes of a QuantizeLinear that follows.
        """
        name = self.new_name(node.output, "unmoved")
        self._unmoved[name] = node.output
        convert(self, node.changed(outputs=[name, *node.outputs[1:]]))
        result, target = self.values[name], self.target(node.output, can_clamp=True)
        assert isinstance(result, Tensor)
        is_taken = target and target.covers[-1] in self.covered
        move(result, target.name if target and is_taken else node.output)

    def operand(self, node: Node, index: int, value: Constant | Tensor) -> Node:
        """`node`, with `value` for one of its inputs."""
        inputs = list(node.inputs)
        inputs[index] = self.new_name(inputs[index], "operand")
        self.values[inputs[index]] = value
        return node.changed(inputs=inputs)

    def add_at(
        self,
        target: Target,
        layer: Message | Chain,
        inputs: Sequence[Tensor],
        like: Tensor,
    ) -> Tensor:
        self.covered.update(target.covers)
        return self.add(layer, inputs, like.quantized(target.name, target.affine))

    def define(self, tensor: Tensor) -> Tensor:
        self.values[tensor.name] = tensor
        return tensor

    def add_placeholder(self, node: Node, output: str) -> None:
        """Keeps the graph connected, to tell what else the outputs would need."""
        self.builder.add_node(v1.Activate(), node.inputs, output)

    def derive(self, layer: Message, x: Tensor, like: Tensor) -> Tensor:
        """Another form of `x`, made once. `like.name` says what sets it apart."""
        key = (x.name, like.name, layer.SerializeToString())
        if key not in self._derived:
            output = replace(like, name=self.new_name(x.name, like.name))
            self._derived[key] = self.add(layer, [x], output)
        return self._derived[key]

    def dequantize(self, codes: Tensor, output: str) -> Tensor:
        result = codes.floats(output)
        if codes.affine and codes.affine.per_tensor:
            reals = codes.affine.dequantize(codes.affine.codes())
            result = replace(result, codes=codes, curve=Curve(codes, reals, reals))
        return self.add(v1.Dequantize(), [codes], result)

    def with_affine(self, x: Tensor, affine: Affine) -> Tensor:
        """The same codes under another meaning: in ONNX each reader states its own."""
        if x.dtype != affine.dtype or x.dtype not in EIGHT_BIT:
            raise UnsupportedError(
                f"got {x.dtype} with a zero point of {affine.dtype},"
                " expected both int8 or both uint8"
            )
        if affine.equals(x.affine):
            return x
        same = v1.Table(entries=affine.codes().tobytes(), output=affine.output_spec())
        return self.derive(same, x, x.quantized("relabelled", affine))

    def with_layout(self, x: Tensor, layout: v1.Layout) -> Tensor:
        """The same array, with another axis taken for the channels."""
        if x.rank != 4 or x.layout == layout:
            return x
        x.size(1 if layout == NCHW else 3)
        if x.codes:
            codes = self.with_layout(x.codes, layout)
            return self.dequantize(codes, self.new_name(codes.name, "dequantized"))
        same = v1.Transpose(permutation=range(4), layout=layout)
        like = x.like("relaid", layout=layout, traits=x.traits)
        return self.derive(same, x, like)


def _keeps_order(layer: v1.Transpose) -> bool:
    return list(layer.permutation) == sorted(layer.permutation)


def _target(
    affine: Affine, limits: Sequence[tuple[float, float]], covers: Sequence[str]
) -> Target | None:
    if not affine.per_tensor or not affine.is_servable:
        return None
    # Quantization is monotonic, so a clamp before it equals one after it.
    ends = np.array([-np.inf, np.inf], FLOAT)
    whole = affine.quantize(ends).tolist()
    for low, high in limits:
        ends = np.clip(ends, FLOAT.type(low), FLOAT.type(high))
    low, high = affine.quantize(ends).tolist()
    clamp = None if [low, high] == whole else (low, high)
    return Target(covers[-1], affine, clamp, covers)
