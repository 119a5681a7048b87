"""Imports generated models of an operator or a few, and compares with the runtimes."""

import numpy as np
import pytest
import tflite_runtimes
from tflite_cases import BUILDERS, Case, generate

from qconv import v1
from qconv.importer import tflite

# What a runtime has no kernel for.
LACKING = {
    "int8": {"softmax_at_other_scales"},
    "uint8": {"ELU"},
    "tflite-micro": {
        "RELU_N1_TO_1",
        "RELU_0_TO_1",
        "slice_with_new_axes",
        "tiles",
        "long_concatenations",
        "slices_by_offset",
    },
}
CASES = [
    (name, dtype, match, device)
    for name in BUILDERS
    for dtype, match, device in [
        ("int8", "litert", "cpu"),
        ("int8", "litert", "opencl"),
        ("uint8", "litert", "cpu"),
        ("int8", "xnnpack", "cpu"),
        ("uint8", "xnnpack", "cpu"),
        ("int8", "tflite-micro", "cpu"),
    ]
    if name not in LACKING.get(dtype, set()) | LACKING.get(match, set())
]


@pytest.mark.parametrize(("name", "dtype", "match", "device"), CASES)
def test_equals_the_runtime(client, tmp_path, name, dtype, match, device):
    path = generate(BUILDERS[name], dtype, tmp_path)
    file, model = path.read_bytes(), tflite.convert(path, match=match)
    runs = [tflite_runtimes.random_inputs(file, seed) for seed in range(3)]
    batch = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    together = client.run(model, batch, device=device).outputs
    everything = v1.Inspection(all_tensors=True) if device == "cpu" else None
    for index, inputs in enumerate(runs):
        result = client.run(model, inputs, device=device, inspection=everything)
        expected = tflite_runtimes.run(file, inputs, match)
        if not everything:
            expected = {name: expected[name] for name in result.outputs}
        tflite_runtimes.assert_same(result, expected)
        for output, values in result.outputs.items():
            np.testing.assert_array_equal(together[output][index], values[0], output)


@pytest.mark.parametrize("code_fields", ["old", "new"])
def test_either_field_names_the_operator(client, tmp_path, code_fields):
    case, path = Case("int8", 0), tmp_path / "model.tflite"
    BUILDERS["squeeze_and_excite"](case)
    path.write_bytes(file := case.to_bytes(code_fields))
    inputs = tflite_runtimes.random_inputs(file, 0)
    everything = v1.Inspection(all_tensors=True)
    result = client.run(tflite.convert(path), inputs, inspection=everything)
    tflite_runtimes.assert_same(result, tflite_runtimes.run(file, inputs))


FLOAT_BUILDERS = {
    name: BUILDERS[name]
    for name in [
        *("convolutions", "depthwise_convolutions", "fully_connected", "SUB", "pools"),
        *("transposed_convolutions", "prelu"),
        *("means", "softmax", "RELU6", "LEAKY_RELU", "LOGISTIC", "HARD_SWISH", "pads"),
    ]
}


@pytest.mark.parametrize("name", FLOAT_BUILDERS)
def test_floats_are_close(client, tmp_path, name):
    path = generate(FLOAT_BUILDERS[name], "float32", tmp_path)
    inputs = tflite_runtimes.random_inputs(path.read_bytes(), 0)
    expected = tflite_runtimes.run(path.read_bytes(), inputs)
    for output, values in client.run(tflite.convert(path), inputs).outputs.items():
        np.testing.assert_allclose(values.ravel(), expected[output].ravel(), 1e-4, 1e-4)
