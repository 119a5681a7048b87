"""`qconv run` with named files, dumps and comparisons, against a real server."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAMS, ROOT, TIMEOUT_SECONDS

from qconv import from_array, v1

IMAGE = "serving_default_input:0"
OTHER = "a=b"
PADDED = "../pad/ü 输出"
CONV = "/" + "model/block_1/conv;" * 40 + "=0"
JOINED = 'joined "\n\x1b[2J'
FLAT = "flat"

RNG = np.random.default_rng(0)
WEIGHTS = RNG.integers(-3, 4, (5, 1, 1, 3), dtype=np.int8)
BIAS = RNG.integers(-99, 99, 5, dtype=np.int32)
X = RNG.integers(-50, 50, (2, 2, 4, 3), dtype=np.int8)
Y = RNG.integers(-50, 50, (2, 4, 6, 2), dtype=np.int8)

EXPECTED = {IMAGE: X, OTHER: Y, PADDED: np.pad(X, [(0, 0), (1, 1), (1, 1), (0, 0)])}
SUMS = EXPECTED[PADDED].astype(np.int32) @ WEIGHTS[:, 0, 0].T + BIAS
EXPECTED[CONV] = np.rint(SUMS / 2).clip(-128, 127).astype(np.int8)
EXPECTED[JOINED] = np.concatenate([EXPECTED[CONV], Y], axis=3)
EXPECTED[FLAT] = EXPECTED[JOINED].reshape(2, -1)

INPUTS = ["--input=x.npy", "--input=y.npy"]
DIFFERS = 5
REFUSED = 3


def network():
    halves = {"scales": [2], "zero_points": [0]}
    image = {"data_type": "DATA_TYPE_INT8", "layout": "LAYOUT_NHWC"}
    pad = {"before": [0, 1, 1, 0], "after": [0, 1, 1, 0]}
    conv = {
        "weights": from_array(WEIGHTS, v1.LAYOUT_OHWI),
        "bias": from_array(BIAS),
        "output": {"quantization": halves},
    }
    return v1.Model(
        inputs=[
            {"name": IMAGE, "shape": [-1, 2, 4, 3], **image},
            {"name": OTHER, "shape": [-1, 4, 6, 2], "quantization": halves, **image},
        ],
        # Not in the order in which they run.
        nodes=[
            {"inputs": [JOINED], "output": FLAT, "reshape": {"shape": [168]}},
            {"inputs": [CONV, OTHER], "output": JOINED, "concatenate": {"axis": 3}},
            {"inputs": [IMAGE], "output": PADDED, "pad": pad},
            {"inputs": [PADDED], "output": CONV, "conv": conv},
        ],
        outputs=[FLAT],
    )


def one_node(data_type, shape, layout=None, **layer):
    info = {"name": "x", "data_type": data_type, "shape": shape, "layout": layout}
    node = {"inputs": ["x"], "output": "y", **layer}
    model = v1.Model(inputs=[info], nodes=[node], outputs=["y"])
    Path("m.qconv").write_bytes(model.SerializeToString())


@pytest.fixture
def qconv(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.qconv").write_bytes(network().SerializeToString())
    np.save("x.npy", X)
    np.save("y.npy", Y)

    def run(*flags, code=0, model="--model=m.qconv"):
        result = subprocess.run(
            [PROGRAMS / "client/qconv", "run", model, *flags],
            env=os.environ | {"QCONV_TARGET": address},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert result.returncode == code, result.stderr
        return result.stdout + result.stderr

    return run


def write_dump(arrays, sums=None, **keys):
    """By the manual's own function. `keys` go into each entry."""
    page = (ROOT / "docs/inspection.md").read_text()
    scope = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope)
    scope["write_dump"]("d", arrays)
    path = Path("d/manifest.json")
    manifest = {"tensors": [e | keys for e in json.loads(path.read_text())["tensors"]]}
    if sums is not None:
        np.save("d/sums.npy", sums)
        manifest["accumulators"] = [{"name": CONV, "file": "sums.npy"}]
    path.write_text(json.dumps(manifest))


def changed(array, changes):
    array = array.copy()
    for index, step in changes.items():
        array[index] += step
    return array


def assert_holds(path, expected):
    np.testing.assert_array_equal(np.load(path), expected, strict=True)


@pytest.mark.parametrize(
    "inputs",
    [
        INPUTS,
        [f"--input={OTHER}=y.npy", f"--input={IMAGE}=x.npy"],
        ["--input=y.npy", f"--input={IMAGE}=x.npy"],
    ],
)
def test_inputs_go_by_name_or_in_order(qconv, inputs):
    qconv(*inputs, "--output=out.npy")
    assert_holds("out.npy", EXPECTED[FLAT])


@pytest.mark.parametrize("model", ["--model=m.qconv", "--model_name=inspected"])
def test_writes_any_tensor_and_accumulators(qconv, call, model):
    named = network()
    named.name = "inspected"
    call("CreateModel", model=named)
    qconv(
        *INPUTS,
        f"--output={PADDED}=padded.npy",
        f"--output={CONV}=conv.npy",
        f"--output={CONV}=again.npy",
        f"--output={FLAT}=k=v.npy",
        f"--accumulators={CONV}=sums.npy",
        model=model,
    )
    assert_holds("padded.npy", EXPECTED[PADDED])
    assert_holds("conv.npy", EXPECTED[CONV])
    assert_holds("again.npy", EXPECTED[CONV])
    assert_holds("k=v.npy", EXPECTED[FLAT])
    assert_holds("sums.npy", SUMS)


def test_times_show_what_is_fused(qconv):
    table = qconv(*INPUTS, "--times")
    assert re.search(rf"\d\.\d{{3}}  \S+ +{re.escape(f'{PADDED} + {CONV}')}\n", table)
    assert re.search(r"\d\.\d{3}  total\n", table)
    assert "\x1b" not in table


def test_dump_holds_every_tensor_in_order(qconv):
    qconv(*INPUTS, "--dump=new/d", f"--accumulators={CONV}")
    manifest = json.loads(Path("new/d/manifest.json").read_bytes())
    assert [entry["name"] for entry in manifest["tensors"]] == list(EXPECTED)
    for entry in manifest["tensors"]:
        assert re.fullmatch(r"\d+\.npy", entry["file"])
        assert_holds(f"new/d/{entry['file']}", EXPECTED[entry["name"]])
    assert manifest["tensors"][3]["quantization"]["scales"] == [2]
    (sums,) = manifest["accumulators"]
    assert sums["name"] == CONV
    assert_holds(f"new/d/{sums['file']}", SUMS)
    assert "7 of 7 compared" in qconv("--compare=new/d")


def test_a_dump_removes_none_of_the_commands_files(qconv):
    qconv(*INPUTS, "--dump=d", f"--accumulators={CONV}", f"--output={CONV}=d/c.npy")
    before = {path: path.read_bytes() for path in Path("d").iterdir()}
    manifest = json.loads(Path("d/manifest.json").read_bytes())
    image, sums = manifest["tensors"][0], manifest["accumulators"][0]
    for flags in [
        (*INPUTS, f"--output={CONV}=d/{sums['file']}"),
        (f"--input=d/{image['file']}", *INPUTS[1:]),
    ]:
        assert "would overwrite" in qconv(*flags, "--dump=d", code=REFUSED)
    assert {path: path.read_bytes() for path in Path("d").iterdir()} == before


def test_names_the_first_difference_in_execution_order(qconv):
    wrong = changed(EXPECTED[CONV], {(0, 1, 2, 3): 1, (1, 3, 0, 4): -3})
    write_dump({FLAT: EXPECTED[FLAT] + 1, CONV: wrong, PADDED: EXPECTED[PADDED]})
    report = qconv(*INPUTS, "--compare=d", code=DIFFERS)
    ours = EXPECTED[CONV][0, 1, 2, 3]
    assert f'first difference: tensor "{CONV}"\n' in report
    assert "2 of 240, by at most 3\n" in report
    assert f"first at (0, 1, 2, 3): {ours} in the run, {ours + 1} in the dump" in report
    assert "largest at (1, 3, 0, 4)" in report
    assert "equal to the dump: 1 of 3 compared" in report


def test_inputs_come_first_and_accumulators_before_their_tensor(qconv):
    write_dump(EXPECTED | {CONV: -EXPECTED[CONV]}, changed(SUMS, {(1, 0, 0, 0): 2**30}))
    report = qconv("--compare=d", code=DIFFERS)
    assert f'the accumulators of "{CONV}"' in report
    assert "by at most 1073741824\n" in report
    np.save("y.npy", -Y)
    assert f'input "{OTHER}"' in qconv(*INPUTS, "--compare=d", code=DIFFERS)


def test_partial_dumps(qconv):
    write_dump({FLAT: EXPECTED[FLAT], "weights": WEIGHTS})
    report = qconv(*INPUTS, "--compare=d")
    assert "1 of 1 compared" in report
    assert 'lacks 1 of the dump\'s tensors, such as "weights"' in report
    assert f'"{IMAGE}", and the dump lacks' in qconv("--compare=d", code=REFUSED)
    write_dump({IMAGE: X, OTHER: Y, "Flat": EXPECTED[FLAT]})
    assert "names no output of a node" in qconv("--compare=d", code=REFUSED)


def test_another_type_or_shape_is_a_difference(qconv):
    write_dump({FLAT: EXPECTED[FLAT].view(np.uint8)})
    assert "has uint8 (2, 168)" in qconv(*INPUTS, "--compare=d", code=DIFFERS)
    write_dump({CONV: np.moveaxis(EXPECTED[CONV], 3, 1)})
    assert '"layout"' in qconv(*INPUTS, "--compare=d", code=DIFFERS)


def in_blocks(nhwc, spare):
    n, h, w, c = nhwc.shape
    whole = np.pad(nhwc, [(0, 0)] * 3 + [(0, -c % 4)], constant_values=spare)
    return np.moveaxis(whole.reshape(n, h, w, -1, 4), 3, 1)


@pytest.mark.parametrize(
    ("layout", "arrange"),
    [("NCHW", lambda a: np.moveaxis(a, 3, 1)), ("NC4HW4", lambda a: in_blocks(a, 9))],
)
def test_a_dump_may_have_another_layout(qconv, layout, arrange):
    arrays = {name: arrange(a) if a.ndim == 4 else a for name, a in EXPECTED.items()}
    write_dump(arrays, layout=layout)
    assert "6 of 6 compared" in qconv("--compare=d")
    arrays[JOINED] = arrange(changed(EXPECTED[JOINED], {(1, 2, 3, 6): 1}))
    write_dump(arrays, layout=layout)
    report = qconv("--compare=d", code=DIFFERS)
    assert "first at (1, 2, 3, 6)" in report
    assert "\x1b" not in report


def test_a_model_in_nc4hw4(qconv):
    one_node("DATA_TYPE_INT8", [-1, 3, 2, 4], "LAYOUT_NC4HW4", resize={"sizes": [4, 4]})
    write_dump({"x": X, "y": X.repeat(2, axis=1)}, layout="NHWC")
    assert "2 of 2 compared" in qconv("--compare=d", "--dump=e")
    assert_holds("e/0001.npy", in_blocks(X.repeat(2, axis=1), 0))
    assert "2 of 2 compared" in qconv("--compare=e")


def test_a_model_file_that_leaves_its_channels_open_is_refused(qconv):
    one_node("DATA_TYPE_INT8", [-1, 2, 4, -1], "LAYOUT_NHWC", resize={"sizes": [4, 4]})
    write_dump({"x": in_blocks(X, 0)}, layout="NC4HW4")
    qconv("--compare=d", code=REFUSED)


def test_floats_are_equal_by_their_bits_but_for_nan(qconv):
    one_node("DATA_TYPE_FLOAT32", [1, 3], reshape={"shape": [3]})
    x = np.float32([[np.nan, 0, 1.5]])
    write_dump({"x": x, "y": np.float32([[-np.nan, 0, 1.5]])})
    qconv("--compare=d")
    write_dump({"x": x, "y": np.float32([[np.nan, -0.0, 1.25]])})
    report = qconv("--compare=d", code=DIFFERS)
    assert "2 of 3, by at most 0.25\n" in report
    assert "0 in the run, -0 in the dump" in report
    write_dump({"x": x, "y": np.float32([[0, 0, 1.25]])})
    assert "by at most inf" in qconv("--compare=d", code=DIFFERS)


def test_a_dump_may_leave_out_a_batch_of_one(qconv):
    one_node("DATA_TYPE_FLOAT32", [-1, 3], reshape={"shape": [3]})
    x = np.float32([[1, 2, 3], [1, 2, 3]])
    write_dump({"x": x[:1], "y": x[0]})
    qconv("--compare=d")
    write_dump({"x": x, "y": x[0]})
    assert "the dump has float32 (3,)" in qconv("--compare=d", code=DIFFERS)


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_bits_are_bools(qconv, device):
    one_node("DATA_TYPE_INT8", [-1, 2, 4, 3], "LAYOUT_NHWC", sign={})
    write_dump({"x": X, "y": X > 0})
    qconv("--compare=d", "--output=out.npy", f"--device={device}")
    assert_holds("out.npy", X > 0)
    write_dump({"x": X, "y": X <= 0})
    assert "48 of 48, by at most 2" in qconv("--compare=d", code=DIFFERS)


def entries(*changes):
    return json.dumps(
        {"tensors": [{"name": FLAT, "file": "0.npy"} | c for c in changes]}
    )


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("", "manifest.json: unexpected EOF"),
        ("[]", 'expected UTF-8 such as {"tensors"'),
        (entries({})[:-2], "manifest.json: invalid JSON"),
        (entries({"path": "0.npy"}), "'path'"),
        (entries({"name": ""}), "tensors[0]: name: got none"),
        (entries({}, {}), 'tensors[1]: name: got "flat"'),
        (entries({"file": ""}), 'tensors[0]: file: got ""'),
        (entries({"file": "../x.npy"}), "inside the dump's folder"),
        (entries({"file": "/x.npy"}), "inside the dump's folder"),
        (entries({"file": "0.npy\0"}), "inside the dump's folder"),
        (entries({"file": "1.npy"}), "d/1.npy: No such file"),
        (entries({"file": "manifest.json"}), "not a .npy file"),
        (entries({"layout": "OHWI"}), 'layout: got "OHWI"'),
        (entries({"name": CONV, "layout": "NCHW"}), "d/0.npy: shape: got (2, 168)"),
        (entries({}).replace("tensors", "accumulators"), "convolution"),
        ('{"format_version": 2}', "format_version: got 2, expected 1"),
        ("{}", "names no output of a node"),
    ],
    ids=lambda text: text[-30:],
)
def test_bad_manifests(qconv, manifest, message):
    write_dump({FLAT: EXPECTED[FLAT]})
    Path("d/manifest.json").write_text(manifest)
    assert message in qconv(*INPUTS, "--compare=d", code=REFUSED)


def test_a_manifest_may_begin_with_a_byte_order_mark(qconv):
    write_dump({FLAT: EXPECTED[FLAT]})
    Path("d/manifest.json").write_text(entries({}), "utf-8-sig")
    assert "1 of 1 compared" in qconv(*INPUTS, "--compare=d")


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (INPUTS, 2, "--output"),
        (["--input=x.npy", "--times"], 3, "--input: got 1, expected 2"),
        (["--input=image=x.npy", "--times"], 3, 'got the name "image"'),
        ([f"--input={OTHER}=y.npy"] * 2 + ["--times"], 3, "each of these once"),
        ([*INPUTS, "--output=flat="], 3, "expected FILE or NAME=FILE"),
        ([*INPUTS, "--output=absent=out.npy"], 3, '"absent"'),
        ([*INPUTS, "--output=out.npy", "--output=no=z.npy", "--dump=e"], 3, '"no"'),
        ([*INPUTS, f"--accumulators={CONV}"], 3, "NAME with --dump"),
        ([*INPUTS, "--compare=absent"], 3, "absent/manifest.json: No such file"),
        ([*INPUTS, "--compare=d", "--dump=./d/"], 3, "would overwrite"),
        ([*INPUTS, "--dump=x.npy"], 1, "x.npy: cannot write"),
    ],
)
def test_bad_flags(qconv, flags, code, message):
    write_dump(EXPECTED)
    assert message in qconv(*flags, code=code)
    assert not Path("out.npy").exists()
