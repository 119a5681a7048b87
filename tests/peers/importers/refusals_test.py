"""What `qconv-import` says when it refuses, and the flags that get past that."""

import shlex

import numpy as np
import onnx
import onnxruntime
import pytest
from tflite_cases import generate

import qconv
from qconv.importer.command import main


@pytest.fixture
def command(tmp_path, capsys):
    """Gives the model, or the lines that the command printed if it failed."""

    def run(source, *flags):
        status = main([str(source), "-o", str(target := tmp_path / "m.qconv"), *flags])
        printed = capsys.readouterr().err
        return printed.splitlines() if status else qconv.load_model(target)

    return run


def test_a_cause_is_named_once(command, tmp_path):
    def build(m):
        x = m.source([1, 4])
        for _ in range(5):
            weights = m.constant(np.ones((4, 4), np.int8), 0.1, zero_point=3)
            x = m.add("FULLY_CONNECTED", [x, weights], m.new([1, 4]), "FullyConnected")

    head, cause, _ = command(generate(build, "float32", tmp_path))
    assert head.endswith("5 unsupported nodes:")
    assert cause.startswith("  FULLY_CONNECTED at 't2' and 4 more: int8 weights with")


@pytest.mark.parametrize(
    ("kind", "dtype", "words"),
    [
        ("RELU", "int16", "16-bit activations"),
        ("CONV_3D", "int8", "3-D convolution"),
        ("WHILE", "int8", "control flow"),
        ("READ_VARIABLE", "int8", "variables"),
    ],
)
def test_what_tflite_leaves_out_is_named(command, tmp_path, kind, dtype, words):
    path = generate(lambda m: m.add(kind, [m.source()], m.new([])), dtype, tmp_path)
    _, cause, _ = command(path)
    assert f": {words}" in cause


@pytest.mark.parametrize(
    "kind",
    ["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_RNN", "SVDF"],
)
def test_the_state_of_a_recurrent_layer_is_not_blamed(command, tmp_path, kind):
    def build(m):
        x = m.source([1, 4])
        for _ in range(2):
            state = m.tensor([1, 4], "int16", 2**-11)
            m.graph.tensors[state].isVariable = True
            x = m.add(kind, [x, state], m.new([1, 4]))

    _, cause, _ = command(generate(build, "int8", tmp_path))
    assert cause == f"  {kind} at 't2' and 1 more: recurrent layers are not supported"


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("a = Conv<pads=[1,1,1,1,1,1]>(x, w) y = Conv(a, w)", "3-D convolution"),
        ("y = QuantizeLinear(x, one, wide)", "16-bit activations"),
        ("y, s, z = DynamicQuantizeLinear(x)", "dynamic quantization"),
        ("y = Loop(x)", "control flow"),
        *((f"y = {op}(x, w, w)", "recurrent layers") for op in ["GRU", "LSTM", "RNN"]),
    ],
)
def test_what_onnx_leaves_out_is_named(command, save_onnx, nodes, words):
    text = f"(float[1,2,3,3,3] x) => (float[] y) {{ {nodes} }}"
    _, cause, _ = command(save_onnx(text, w=(2, 2, 1, 1, 1), one=1.0, wide=np.int16(0)))
    assert f": {words}" in cause


@pytest.mark.parametrize(
    ("head", "outputs"),
    [
        ("y = Hardmax(b)", ["b"]),
        ("c = Hardmax(b) s = Shape(x) d = Reshape(c, s) y = Add(d, a)", ["a", "b"]),
        # Only the server's own rules refuse it.
        ("y = MaxPool<kernel_shape=[20000,1]>(b)", ["b"]),
        # The cut before the node is one that cannot be returned.
        ("c = Greater(b, zero) y = NonZero(c)", ["b"]),
    ],
)
def test_the_flags_that_it_gives_leave_a_backbone(
    client, command, save_onnx, head, outputs
):
    text = f"(float[1,2,H,W] x) => (float[] y) {{ a = Conv(x, w) b = Relu(a) {head} }}"
    path = save_onnx(text, w=(2, 2, 1, 1), zero=0.0)
    model = command(path, *shlex.split(command(path)[-1]))
    assert list(client.run(model, np.ones((1, 2, 3, 3), "f4")).outputs) == outputs


def test_the_flags_are_quoted_for_a_shell(command, save_onnx):
    path = save_onnx("(float[1,2] x) => (float[] y) { a = Relu(x) y = Hardmax(a) }")
    model = onnx.load(path)
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "-a;b 'c'"
    onnx.save(model, path)
    assert command(path, *shlex.split(command(path)[-1])).outputs == ["-a;b 'c'"]


@pytest.fixture
def two_inputs(save_onnx):
    return save_onnx("""(float[N,2,H,W] x, float[N,L] z) => (float[] y, float[] v) {
        y = Flatten(x) v = Relu(z)
    }""")


def test_shape_fixes_open_sizes(command, two_inputs):
    assert "--shape" in command(two_inputs)[1]
    model = command(two_inputs, "--shape=x=-1,2,3,4", "--shape=z=1,5")
    assert [info.shape for info in model.inputs] == [[-1, 2, 3, 4], [-1, 5]]


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Resize(x, , , sizes)",
        "y = Reshape(x, row)",
        "y = Reshape(x, all)",
        "y = Flatten<axis=0>(x)",
        "y = Squeeze(x, zero)",
        "y = Unsqueeze(x, zero)",
        "y = Concat<axis=1>(x, image)",
        "i = ArgMax<axis=1>(x) y = Gather<axis=1>(x, i)",
        "s = Shape(x) t = Add(s, s) y = ConstantOfShape(t)",
    ],
)
def test_a_node_that_needs_a_fixed_batch_names_the_flag(command, save_onnx, nodes):
    text = f"(float[N,4,2,2] x) => (float[] y) {{ {nodes} }}"
    shapes = {"sizes": [1, 4, 4, 4], "row": [1, -1], "all": [16], "zero": [0]}
    path = save_onnx(text, image=(1, 4, 2, 2), **shapes)
    assert "--shape" in command(path)[1]
    assert command(path, "--shape=1,4,2,2").outputs == ["y"]


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("1,2,3,4", "got no name, expected NAME=SIZES with one of ['x', 'z']"),
        ("y=1,2", "got 'y', expected an input"),
        ("x=1,3,4,4", "got [1, 3, 4, 4] for 'x', expected [-1, 2, -1, -1]"),
        ("x=1,2,4", "got [1, 2, 4] for 'x'"),
    ],
)
def test_a_shape_that_does_not_fit(command, two_inputs, flag, words):
    assert words in command(two_inputs, f"--shape={flag}")[0]


@pytest.mark.parametrize("sizes", ["", "1x3", "1,0", "1,-2"])
def test_a_shape_that_is_no_shape(command, two_inputs, capsys, sizes):
    with pytest.raises(SystemExit):
        command(two_inputs, f"--shape={sizes}")
    assert "expected sizes such as" in capsys.readouterr().err


@pytest.fixture
def cached(save_onnx, tmp_path):
    """A model and its data as links to blobs, as Hugging Face's cache has them."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    model = onnx.load(
        save_onnx("(float[1,4] x) => (float[] y) { y = Mul(x, w) }", w=(4,))
    )
    external = {"save_as_external_data": True, "size_threshold": 0, "location": "data"}
    onnx.save(model, snapshot / "model.onnx", **external)
    for index, name in enumerate(["model.onnx", "data"]):
        (snapshot / name).rename(blobs / str(index))
        (snapshot / name).symlink_to(f"../blobs/{index}")
    return snapshot / "model.onnx"


def test_external_data_behind_links(client, command, cached):
    x = np.ones((1, 4), np.float32)
    (expected,) = onnxruntime.InferenceSession(cached).run(None, {"x": x})
    np.testing.assert_array_equal(client.run(command(cached), x).output, expected)


@pytest.mark.parametrize("location", ["link", "../other", "{folder}/other"])
def test_external_data_stays_with_its_model(command, cached, tmp_path, location):
    (tmp_path / "other").write_bytes(bytes(16))
    cached.with_name("link").symlink_to("../other")
    model = onnx.load(cached, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(folder=tmp_path)
    cached.write_bytes(model.SerializeToString())
    assert "expected a file in the model's folder" in command(cached)[0]


def test_external_data_that_is_cut_short(command, cached):
    cached.with_name("data").write_bytes(bytes(15))
    assert "got 16 bytes at 0, expected a part of the 15" in command(cached)[0]
