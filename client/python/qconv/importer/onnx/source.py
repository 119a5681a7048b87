"""Reads an ONNX file into a list of nodes."""

import graphlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from qconv.importer.errors import ModelError, UnsupportedError
from qconv.importer.onnx import external_data

_STANDARD_DOMAINS = ("", "ai.onnx")


@dataclass
class Node:
    proto: onnx.NodeProto
    # The version of the standard operators.
    opset: int
    # What messages call it, which is what the file does.
    operator: str
    name: str

    @property
    def op(self) -> str:
        """The operator, after its domain unless that is the standard one."""
        return _qualified(self.proto)

    @property
    def inputs(self) -> Sequence[str]:
        """An optional input that is left out may be an empty name."""
        return self.proto.input

    @property
    def outputs(self) -> Sequence[str]:
        return self.proto.output

    @property
    def output(self) -> str:
        return self.outputs[0]

    def input(self, index: int) -> str:
        return self.inputs[index] if index < len(self.inputs) else ""

    @cached_property
    def attributes(self) -> dict[str, Any]:
        try:
            values = {
                a.name: onnx.helper.get_attribute_value(a) for a in self.proto.attribute
            }
        except ValueError as error:
            raise ModelError(f"{self.name!r} has a damaged attribute") from error
        return {
            name: value.decode(errors="replace") if isinstance(value, bytes) else value
            for name, value in values.items()
        }

    def choice(self, attribute: str, *allowed: str | float) -> Any:  # noqa: ANN401
        """The attribute's value. The first of `allowed` is its default."""
        value = self.attributes.get(attribute, allowed[0])
        if value not in allowed:
            expected = " or ".join(map(repr, allowed))
            raise UnsupportedError(f"{attribute}: got {value!r}, expected {expected}")
        return value

    def derived(
        self, op: str, inputs: Sequence[str], output: str, **attributes: object
    ) -> "Node":
        """A standard node that does some of this one's work, under its name."""
        proto = onnx.helper.make_node(op, inputs, [output])
        return replace(self, proto=proto).changed(**attributes)

    def changed(self, /, **fields: Any) -> "Node":  # noqa: ANN401
        """With other `inputs`, `outputs` or attributes. None removes an attribute."""
        proto = onnx.NodeProto(
            op_type=self.proto.op_type,
            domain=self.proto.domain,
            input=fields.pop("inputs", self.inputs),
            output=fields.pop("outputs", self.outputs),
            attribute=[a for a in self.proto.attribute if a.name not in fields],
        )
        for name, value in fields.items():
            if value is not None:
                proto.attribute.append(onnx.helper.make_attribute(name, value))
        return replace(self, proto=proto)

    def check_attributes(self, known: Collection[str]) -> None:
        """An attribute that is not understood might ask for another result."""
        if unknown := sorted(set(self.attributes) - set(known)):
            raise UnsupportedError(f"the attribute {unknown[0]!r}")


def _qualified(proto: onnx.NodeProto) -> str:
    standard = proto.domain in _STANDARD_DOMAINS
    return proto.op_type if standard else f"{proto.domain}.{proto.op_type}"


def _names(graph: onnx.GraphProto) -> Iterator[str | bytes]:
    for tensors in (graph.input, graph.output, graph.initializer):
        yield from (tensor.name for tensor in tensors)
    for node in graph.node:
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
        yield from (attribute.name for attribute in node.attribute)


def _parse(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise ModelError("got other bytes, expected an ONNX model") from error
    if not model.graph.node:
        raise ModelError("got no nodes, expected an ONNX model with a graph")
    for name in _names(model.graph):
        # Protobuf hands over as bytes what it cannot decode.
        if not isinstance(name, str):
            raise ModelError(f"got the name {name!r}, expected UTF-8")
    return model


def load(path: Path) -> onnx.ModelProto:
    model = _parse(path)
    external_data.load(model, path)
    return model


def external_files(path: Path) -> set[Path]:
    """The other files that hold the weights of the model at `path`."""
    return external_data.files(_parse(path), path)


def stored_constants(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    """The initializers, and the tensors of Constant nodes."""
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        values = [each.t for each in node.attribute if each.name == "value"]
        if _qualified(node) == "Constant":
            tensors.update(zip(node.output, values, strict=False))
    return tensors


def sorted_nodes(model: onnx.ModelProto) -> list[Node]:
    """Each node after those it reads from, in the file's order if that will do."""
    versions = [o.version for o in model.opset_import if o.domain in _STANDARD_DOMAINS]
    opset = max(versions, default=onnx.defs.onnx_opset_version())
    nodes = [
        Node(proto, opset, _qualified(proto), proto.name or proto.output[0])
        for proto in model.graph.node
        if proto.output
    ]
    writers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in filter(None, node.outputs):
            if writers.setdefault(name, index) != index:
                raise ModelError(f"got two nodes that write {name!r}, expected one")
    sources = {
        index: [writers[name] for name in node.inputs if name in writers]
        for index, node in enumerate(nodes)
    }
    if all(source < index for index in sources for source in sources[index]):
        return nodes
    try:
        return [nodes[i] for i in graphlib.TopologicalSorter(sources).static_order()]
    except graphlib.CycleError as error:
        name = nodes[error.args[1][0]].name
        raise ModelError(f"got a cycle through {name!r}, expected none") from error
