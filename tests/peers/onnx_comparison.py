"""Compares an imported ONNX model with ONNX Runtime, tensor by tensor."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime

import qconv
from qconv import v1
from qconv.importer.onnx import convert

Tensors = Mapping[str, npt.NDArray[Any]]


def run(
    model: onnx.ModelProto,
    inputs: Tensors,
    names: Sequence[str] = (),
    disabled_optimizers: Sequence[str] = (),
) -> tuple[Tensors, set[str]]:
    """The outputs and the tensors `names`, and the operators that computed them."""
    shown = onnx.ModelProto()
    shown.CopyFrom(model)
    outputs = list(dict.fromkeys([*names, *(info.name for info in model.graph.output)]))
    del shown.graph.output[:]
    shown.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    )
    # Otherwise int8 layers would run in floats on x86.
    options.add_session_config_entry("session.qdqisint8allowed", "1")
    options.add_session_config_entry("session.disable_double_qdq_remover", "1")
    # Otherwise sums saturate on a CPU without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    with tempfile.NamedTemporaryFile(suffix=".onnx") as optimized:
        options.optimized_model_filepath = optimized.name
        session = onnxruntime.InferenceSession(
            shown.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=disabled_optimizers,
        )
        operators = {node.op_type for node in onnx.load(optimized.name).graph.node}
    return dict(zip(outputs, session.run(None, inputs), strict=True)), operators


def assert_same_outputs(
    client: qconv.Client,
    path: Path,
    inputs: Tensors,
    tolerance: float = 0,
    *,
    wrap_sums: bool = False,
) -> None:
    expected, _ = run(onnx.load(path), inputs)
    model = convert(path, wrap_sums=wrap_sums)
    outputs = client.run(model, inputs, device="cpu").outputs
    assert list(outputs) == list(expected)
    for name, values in outputs.items():
        np.testing.assert_allclose(
            values, expected[name], tolerance, tolerance, strict=True
        )


def _quantized_tensors(model: onnx.ModelProto) -> dict[str, str]:
    """The 8-bit activations, each with the operator that computes its values."""
    writers = {name: node.op_type for node in model.graph.node for name in node.output}
    constants = {tensor.name for tensor in model.graph.initializer}
    tensors: dict[str, str] = {}
    for node in model.graph.node:
        first = node.input[0] if node.input else ""
        if node.op_type == "QuantizeLinear" and first not in constants:
            tensors[node.output[0]] = writers.get(first, node.op_type)
        elif node.op_type.startswith(("QLinear", "QGemm")) or (
            first in tensors and node.op_type not in ("DequantizeLinear", "Shape")
        ):
            tensors |= dict.fromkeys(node.output, node.op_type)
    return tensors


def inexact_operators(
    client: qconv.Client, path: Path, inputs: Tensors, device: str = "cpu"
) -> list[str]:
    """Those that differ given equal inputs. Asserts that it is by one step."""
    model = onnx.load(path)
    operators = _quantized_tensors(model)
    expected, computed_by = run(model, inputs, list(operators))
    assert operators and computed_by.isdisjoint(["Conv", "FusedConv"])
    everything = v1.Inspection(all_tensors=True)
    inexact: list[str] = []
    while True:
        served = client.create_model(convert(path, inputs=inexact))
        known = {**inputs, **expected}
        given = {info.name: known[info.name] for info in served.info.inputs}
        result = client.run(served, given, device=device, inspection=everything)
        assert result.stats.device.startswith(device)
        assert not any("fall" in warning for warning in result.warnings)
        actual = result.tensors | result.outputs
        assert inexact or actual.keys() >= operators.keys()
        computed = (name for name in operators if name in actual)
        name = next((n for n in computed if (actual[n] != expected[n]).any()), None)
        if name is None:
            break
        steps = np.abs(actual[name].astype(int) - expected[name]).max()
        assert steps == 1, f"{operators[name]} differs by {steps} steps at {name}"
        # What follows gets ONNX Runtime's values.
        inexact.append(name)
    # With the fusions that inspection turns off.
    for name, values in client.run(served, given, device=device).outputs.items():
        np.testing.assert_array_equal(values, actual[name], name, strict=True)
        np.testing.assert_allclose(values, expected[name], 1e-5, 1e-6, strict=True)
    return [operators[name] for name in inexact]
