"""Walks an ONNX graph, and hands each node to the function for its operator."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from qconv import v1
from qconv.importer import input_shapes, loadable
from qconv.importer.builder import GraphBuilder
from qconv.importer.cut import backbone, check_names, dependents, needed_nodes
from qconv.importer.errors import (
    ModelError,
    UnsupportedError,
    UnsupportedNodes,
    UnsupportedNodesError,
    require,
)
from qconv.importer.onnx import (
    batchless,
    constants,
    dynamic,
    halves,
    hints,
    lowering,
    negative_scales,
    source,
    training,
)
from qconv.importer.onnx.graph import Graph, UnknownInputError
from qconv.importer.onnx.operators import (
    computed_constants,
    open_sizes,
    windows,
)
from qconv.importer.onnx.operators.products import linear
from qconv.importer.onnx.operators.table import LEFT_OUT, OPERATORS
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import EIGHT_BIT, FLOAT, HALF, Affine, Constant, Tensor
from qconv.importer.sizes import OPEN

_INPUT_TYPES = (FLOAT, HALF, *EIGHT_BIT, np.dtype(np.int32), np.dtype(np.int64))
# What numpy and protobuf raise for operands that do not fit their operator.
_MALFORMED = (ArithmeticError, LookupError, TypeError, ValueError)


def _stated(info: onnx.ValueInfoProto) -> Tensor:
    stated = info.type.tensor_type
    if not stated.shape.dim:
        raise ModelError(f"input {info.name!r}: got no shape, expected its axes")
    try:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(stated.elem_type)
    except KeyError as error:
        raise ModelError(f"input {info.name!r}: got no known type") from error
    shape = tuple(d.dim_value if d.dim_value > 0 else OPEN for d in stated.shape.dim)
    return Tensor(info.name, dtype, shape)


def _free_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """Older files also list their initializers as inputs."""
    constant = {tensor.name for tensor in model.graph.initializer}
    return [info for info in model.graph.input if info.name not in constant]


def _needed(
    nodes: Sequence[Node], inputs: Iterable[str], outputs: Iterable[str]
) -> list[Node]:
    return needed_nodes(
        nodes, lambda n: filter(None, n.inputs), lambda n: n.outputs, inputs, outputs
    )


class _Conversion:
    """Converts the part of a model between some tensors and others."""

    def __init__(
        self,
        model: onnx.ModelProto,
        given: Sequence[Tensor],
        outputs: Sequence[str],
        *,
        wrap_sums: bool = False,
    ) -> None:
        self._stated_names = _tensor_names(model)
        builder = GraphBuilder(self._stated_names, wrap_sums=wrap_sums)
        names = {tensor.name for tensor in given}
        stated_halves = halves.stated_halves(model)
        stated_halves |= {x.name for x in given if x.dtype == HALF}
        rewrites: list[Callable[[Sequence[Node]], list[Node]]] = [
            lambda nodes: dynamic.fuse(model, nodes, builder.new_name),
            lambda nodes: training.simplify(model, nodes),
            lambda nodes: negative_scales.invert(model, nodes, builder.new_name),
            lambda nodes: halves.widen(nodes, stated_halves, builder.new_name),
        ]
        needed = _needed(source.sorted_nodes(model), names, outputs)
        for rewrite in rewrites:
            needed = _needed(rewrite(needed), names, outputs)
        self._nodes = [
            n for node in needed for n in lowering.lower(node, builder.new_name)
        ]
        self._given = names
        self._outputs = outputs
        self._failures: list[tuple[Node, str]] = []
        self.graph = Graph(builder, self._nodes, outputs)

        read = {name for node in needed for name in node.inputs}
        self._add_initializers(model, {*read, *outputs} - names)
        # Constants come first, as a node looks ahead to its readers' scales.
        waiting = []
        for node in self._nodes:
            if constants.can_fold(self.graph, node):
                self._convert(node)
            else:
                waiting.append(node)
        infos = _free_inputs(model)
        inputs = [*given, *(_stated(i) for i in infos if i.name in read - names)]
        # Outputs that are all constant still take their batch from an input.
        inputs = inputs or [_stated(info) for info in infos[:1]]
        self._inputs = [self._define_input(tensor) for tensor in inputs]
        for node in waiting:
            self._convert(node)

    def _add_initializers(self, model: onnx.ModelProto, names: set[str]) -> None:
        for tensor in model.graph.initializer:
            if tensor.name in names:
                try:
                    array = onnx.numpy_helper.to_array(tensor)
                except _MALFORMED as error:
                    raise ModelError(f"initializer {tensor.name!r}: {error}") from error
                self.graph.values[tensor.name] = Constant(array)

    def _define_input(self, x: Tensor) -> Tensor:
        layout = x.layout or self.graph.layout_for(x.name, x.rank)
        x = self.graph.define(replace(x, layout=layout))
        if x.dtype in EIGHT_BIT:
            x = self.graph.define(replace(x, affine=self._input_affine(x)))
        if x.dtype in _INPUT_TYPES:
            # No layer mixes the images of a batch, so a batch of 1 can be freed.
            shape = (OPEN if x.shape[0] == 1 else x.shape[0], *x.shape[1:])
            quantized_as = x.affine.message() if x.affine else None
            self.graph.builder.add_input(x.name, x.dtype, shape, x.layout, quantized_as)
        return x

    def _input_affine(self, x: Tensor) -> Affine:
        """ONNX states none on a tensor, so it is that of its first reader."""
        reader = hints.first_interpreter(self._nodes, x.name)
        with contextlib.suppress(UnsupportedError, UnknownInputError, *_MALFORMED):
            if reader and reader.op not in hints.READING_INTEGERS:
                if reader.op == "DequantizeLinear":
                    affine = self.graph.affine(reader)
                else:
                    affine = linear.unit_affine(self.graph, reader, 2, x.dtype)
                if affine.per_tensor and affine.is_servable and affine.dtype == x.dtype:
                    return affine
        return Affine.of(1, 0, x.dtype)

    def _convert(self, node: Node) -> None:
        graph = self.graph
        try:
            adapted = batchless.adapt(graph, node)
            if node.output in graph.covered:
                return
            if not self._given.isdisjoint(node.outputs):
                raise UnsupportedError("--from: got one of its outputs, expected all")
            if constants.can_fold(graph, node):
                if computed_constants.repeats_for_batch(graph, node):
                    computed_constants.add_repeated(graph, node)
                else:
                    constants.fold(graph, node)
                return
            require(node.op in OPERATORS, LEFT_OUT.get(node.op, ""))
            function, attributes = OPERATORS[adapted.op]
            adapted.check_attributes(attributes.split())
            if open_sizes.takes(graph, adapted):
                open_sizes.convert(graph, adapted, function)
            else:
                function(graph, adapted)
            return
        except UnknownInputError:
            pass
        except UnsupportedError as error:
            self._failures.append((node, str(error)))
        except _MALFORMED as error:
            self._failures.append((node, f"malformed: {error!r}"))
        for output in filter(None, node.outputs):
            graph.failed.add(output)
            graph.add_placeholder(node, output)

    def finish(self) -> v1.Model:
        try:
            return self._build()
        except UnsupportedNodesError as error:
            error.backbone = self._backbone(error.refused)
            raise

    def _backbone(self, refused: set[str]) -> list[str]:
        def reads(node: Node) -> Sequence[str]:
            return [] if node.op == "Shape" else node.inputs

        def writes(node: Node) -> Sequence[str]:
            return node.outputs

        values, unwritten = self.graph.values, self.graph.unwritten
        usable = {n for n in self._stated_names if isinstance(values.get(n), Tensor)}
        usable -= dependents(self._nodes, reads, writes, refused) | unwritten.keys()
        return backbone(self._nodes, reads, writes, self._outputs, usable)

    def _build(self) -> v1.Model:
        if not self._failures:
            batch = self._inputs[0].shape[0] if self._inputs else 1
            computed_constants.add_outputs(self.graph, self._outputs, batch)
        # After a failure, an output may be missing for no fault of its own.
        known = [n for n in self._outputs if not self._failures or self._is_written(n)]
        model = self.graph.builder.build(known)
        unwritten = self.graph.unwritten
        failures = self._failures + [
            unwritten[node.output] for node in model.nodes if node.output in unwritten
        ]
        self._report(failures)
        for x in self._inputs:
            _check_input(x)
        loadable.check(model)
        return model

    def _is_written(self, name: str) -> bool:
        return name in self.graph.failed or isinstance(
            self.graph.values.get(name), Tensor
        )

    def _report(self, failures: Sequence[tuple[Node, str]]) -> None:
        """In the graph's order, and each of the file's nodes once."""
        places = {id(node): place for place, node in enumerate(self._nodes)}
        reasons: dict[tuple[str, str], str] = {}
        for node, reason in sorted(
            failures, key=lambda failure: places[id(failure[0])]
        ):
            reasons.setdefault((node.operator, node.name), reason)
        unsupported = UnsupportedNodes()
        for (operator, name), reason in reasons.items():
            unsupported.add(operator, name, reason)
        unsupported.check(self.graph.failed | {node.output for node, _ in failures})


def _check_input(x: Tensor) -> None:
    if x.dtype not in _INPUT_TYPES:
        raise ModelError(
            f"input {x.name!r}: got {x.dtype},"
            f" expected one of {', '.join(map(str, _INPUT_TYPES))}"
        )
    may_be_open = {0, *windows.spatial_axes(x)} if x.rank == 4 else {0}
    if any(size == OPEN and i not in may_be_open for i, size in enumerate(x.shape)):
        raise ModelError(
            f"input {x.name!r}: got the shape {list(x.shape)},"
            " expected only the batch, the height and the width open;"
            " --shape can fix it"
        )


def _tensor_names(model: onnx.ModelProto) -> set[str]:
    graph = model.graph
    names = {name for node in graph.node for name in node.output}
    return names | {t.name for t in graph.input} | {t.name for t in graph.initializer}


def _describe(model: onnx.ModelProto, name: str) -> Tensor:
    """A tensor inside the model that is to become an input."""
    with contextlib.suppress(ModelError):
        converted = _Conversion(model, [], [name]).graph
        value = converted.values.get(name)
        if isinstance(value, Tensor) and name not in converted.batchless:
            return value.like(name)
    # What comes before it cannot be converted, which is a reason to cut there.
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    infos = [*graph.input, *graph.value_info, *graph.output]
    unknown = onnx.ValueInfoProto(name=name)
    return _stated(next((info for info in infos if info.name == name), unknown))


def _fix_shapes(
    model: onnx.ModelProto, shapes: Sequence[input_shapes.NamedShape]
) -> None:
    infos = {info.name: info for info in _free_inputs(model)}
    for name, shape in input_shapes.by_input(shapes, infos).items():
        axes = infos[name].type.tensor_type.shape.dim
        if axes:
            input_shapes.check(name, _stated(infos[name]).shape, shape)
        del axes[:]
        for size in shape:
            axes.add(dim_value=None if size == OPEN else size)


def convert(
    path: Path,
    *,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    shapes: Sequence[input_shapes.NamedShape] = (),
    wrap_sums: bool = False,
) -> v1.Model:
    """`inputs` and `outputs` cut the graph. Raises ModelError."""
    model = source.load(path)
    names = _tensor_names(model)
    check_names("--from", inputs, names)
    check_names("--to", outputs, names)
    outputs = outputs or [info.name for info in model.graph.output]
    if not outputs:
        raise ModelError("got no outputs, expected at least one")
    _fix_shapes(model, shapes)
    # Infinities and NaN are values like any other in a table or a constant.
    with np.errstate(all="ignore"):
        given = [_describe(model, name) for name in inputs]
        return _Conversion(model, given, outputs, wrap_sums=wrap_sums).finish()
