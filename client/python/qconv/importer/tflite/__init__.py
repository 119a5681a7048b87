"""Converts TFLite models. docs/import.md lists the operators."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from qconv import v1
from qconv.importer import cut, input_shapes, loadable
from qconv.importer.builder import GraphBuilder
from qconv.importer.errors import (
    NO_16_BITS,
    NO_CONTROL_FLOW,
    NO_RECURRENCE,
    ONLY_1D_AND_2D,
    ModelError,
    UnsupportedNodes,
    UnsupportedNodesError,
    require,
)
from qconv.importer.sizes import NEEDS_FIXED_SIZE, OPEN, Shape
from qconv.importer.tflite import (
    activations,
    convolutions,
    dilations,
    elementwise,
    indices,
    movement,
    products,
    reader,
    reductions,
    signs,
    spectra,
)
from qconv.importer.tflite.custom import detection, larq
from qconv.importer.tflite.folding import fold
from qconv.importer.tflite.graph import Graph, Runtime
from qconv.importer.tflite.open_batch import OpenBatch
from qconv.importer.tflite.reader import Operator, Subgraph, Tensor

_CONVERTERS: dict[str, Callable[[Graph, Operator], None]] = {
    **activations.CONVERTERS,
    **convolutions.CONVERTERS,
    **detection.CONVERTERS,
    **elementwise.CONVERTERS,
    **indices.CONVERTERS,
    **larq.CONVERTERS,
    **movement.CONVERTERS,
    **products.CONVERTERS,
    **reductions.CONVERTERS,
    **signs.CONVERTERS,
    **spectra.CONVERTERS,
}
_RECURRENT = [
    f"{form}{cell}"
    for form in ("", "BIDIRECTIONAL_SEQUENCE_", "UNIDIRECTIONAL_SEQUENCE_")
    for cell in ("LSTM", "RNN")
]
_LEFT_OUT = {
    **dict.fromkeys([*_RECURRENT, "SVDF"], NO_RECURRENCE),
    **dict.fromkeys(["CONV_3D", "CONV_3D_TRANSPOSE"], ONLY_1D_AND_2D),
    **dict.fromkeys(["CALL", "IF", "WHILE"], NO_CONTROL_FLOW),
    **dict.fromkeys(["READ_VARIABLE", "VAR_HANDLE"], "variables are not supported"),
}


def _name_tensors(source: Subgraph) -> dict[str, Tensor]:
    """TFLite's names may be empty or repeated. Inputs and outputs choose first."""
    names = GraphBuilder(tensor.name for tensor in source.tensors)
    named: dict[str, Tensor] = {}
    numbers = {tensor: index for index, tensor in enumerate(source.tensors)}
    for tensor in dict.fromkeys([*source.inputs, *source.outputs, *source.tensors]):
        if not tensor.name or tensor.name in named:
            stem = tensor.name or "tensor"
            tensor.name = names.new_name(f"{stem}_{numbers[tensor]}")
        named[tensor.name] = tensor
    return named


def _needed(
    operators: list[Operator], starts: list[Tensor], ends: list[Tensor]
) -> list[Operator]:
    return cut.needed_nodes(
        operators, Operator.all_inputs, lambda op: op.outputs, starts, ends
    )


def _without_repeats(operators: list[Operator]) -> list[Operator]:
    """Some converters write a quantizer again for each reader of its output."""
    first: dict[Tensor, Operator] = {}
    return [
        op
        for op in operators
        if (earlier := first.setdefault(op.output, op)) is op or earlier != op
    ]


def _fix_shape(x: Tensor, shape: Shape) -> None:
    input_shapes.check(
        x.name, (OPEN, *x.shape[1:]) if x.has_open_batch else x.shape, shape
    )
    x.has_open_batch = x.has_open_batch and shape[0] == OPEN
    x.shape = (x.shape[0], *shape[1:]) if x.has_open_batch else shape


def _check_width(tensor: Tensor) -> None:
    require(tensor.type != "int16", NO_16_BITS)


def _convert_operator(graph: Graph, batch: OpenBatch, op: Operator) -> None:
    try:
        if fold(graph, op):
            batch.follow(op)
            return
        # The operator comes first: an 8-bit recurrent layer has 16 bits of state.
        require(op.kind in _CONVERTERS, _LEFT_OUT.get(op.kind, ""))
        for tensor in [*op.all_inputs(), *op.outputs]:
            _check_width(tensor)
        # Only their second input, a size, may follow from an open one.
        takes_sizes = op.kind.startswith(("RESHAPE", "RESIZE_"))
        for tensor in op.all_inputs()[: 1 if takes_sizes else None]:
            require(not tensor.holds_stand_ins, NEEDS_FIXED_SIZE)
        if indices.computes_integers(graph, op):
            indices.convert_in_floats(graph, op, _CONVERTERS)
        elif op.kind in ("RESHAPE", "SQUEEZE") and op.input(0) in graph.complex_parts:
            spectra.reshape_complex(graph, op)
        else:
            _CONVERTERS[op.kind](graph, op)
        signs.follow(graph, op)
        batch.follow(op)
    # Also from numpy and protobuf, for arguments that no valid model has.
    except (ArithmeticError, IndexError, ValueError) as error:
        where = f"{op.kind} at {op.output.name!r}"
        raise ModelError(f"{where} is malformed: {error}") from error


def _convert_operators(
    graph: Graph, operators: list[Operator], starts: list[Tensor], ends: list[Tensor]
) -> None:
    unsupported, batch = UnsupportedNodes(), OpenBatch(starts)
    refused = {*starts, *(tensor for op in operators for tensor in op.outputs)}
    for tensor in starts:
        with unsupported.collect("the input", tensor.name):
            _check_width(tensor)
            graph.add_input(tensor)
            refused.discard(tensor)
    for op in operators:
        try:
            # Tables overflow to infinity, as they do in the runtimes.
            with (
                unsupported.collect(op.kind, op.output.name),
                np.errstate(all="ignore"),
            ):
                _convert_operator(graph, batch, op)
                require(
                    op.output not in ends or op.output not in graph.rearranged,
                    NEEDS_FIXED_SIZE,
                )
                refused.difference_update(op.outputs)
        except ModelError:
            # Past an unsupported node, shapes are only as good as the file's.
            if not unsupported:
                raise
        graph.mark_computed(op.outputs)
    for tensor in ends:
        if tensor.data is not None and not unsupported:
            with unsupported.collect("the output", tensor.name):
                graph.add_constant(tensor, tensor.name)
                batch.check_result(tensor)
    unsupported.check(tensor.name for tensor in refused)


def _backbone(
    operators: list[Operator],
    ends: list[Tensor],
    refused: set[str],
    usable: set[str],
) -> list[str]:
    def reads(op: Operator) -> list[str]:
        return [t.name for t in op.all_inputs()] if op.output.data is None else []

    def writes(op: Operator) -> list[str]:
        return [tensor.name for tensor in op.outputs]

    usable = usable - cut.dependents(operators, reads, writes, refused)
    return cut.backbone(operators, reads, writes, (t.name for t in ends), usable)


def convert(
    path: Path,
    *,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    shapes: Sequence[input_shapes.NamedShape] = (),
    match: str = "litert",
    wrap_sums: bool = False,
) -> v1.Model:
    source = reader.read(path.read_bytes())
    named = _name_tensors(source)
    computed = [name for name, tensor in named.items() if tensor.data is None]
    cut.check_names("--from", inputs, computed)
    cut.check_names("--to", outputs, computed)
    starts = list(dict.fromkeys([*(named[name] for name in inputs), *source.inputs]))
    ends = [named[name] for name in outputs] or list(dict.fromkeys(source.outputs))
    if not starts or not ends:
        raise ModelError("the model has no input or no output")
    operators = _without_repeats(_needed(source.operators, starts, ends))
    read = {tensor for op in operators for tensor in op.inputs}
    for name in inputs:
        if named[name] not in read:
            raise ModelError(f"--from: got {name!r}, expected one that an output needs")
    starts = [tensor for tensor in starts if tensor in read] or starts
    for name, shape in input_shapes.by_input(shapes, [t.name for t in starts]).items():
        _fix_shape(named[name], shape)

    graph = Graph(GraphBuilder(named, wrap_sums=wrap_sums), starts, Runtime(match))
    operators = dilations.recover(operators, graph.builder.new_name)
    operators = _needed(operators, starts, ends)
    try:
        _convert_operators(graph, operators, starts, ends)
        model = graph.builder.build([tensor.name for tensor in ends])
        loadable.check(model)
    except UnsupportedNodesError as error:
        unwritten = {
            tensor.name for tensor in [*graph.rearranged, *graph.complex_parts]
        }
        usable = {n for n, t in named.items() if t.data is None and n not in unwritten}
        error.backbone = _backbone(operators, ends, error.refused, usable)
        raise
    return model
