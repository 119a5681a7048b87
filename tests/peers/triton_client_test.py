"""The stock tritonclient and grpcurl, against the Open Inference Protocol."""

import base64
import json
import os
import queue
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from conftest import ROOT, TIMEOUT_SECONDS
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype
from tritonclient.utils import shared_memory as regions

import qconv
from qconv import v1
from qconv.importer.command import main as import_model

IMPORTED = Path(os.environ.get("QCONV_TEST_DATA", "")) / "models/kws_ref_model.tflite"
NO_PROXY = [("grpc.enable_http_proxy", 0)]
RANDOM = np.random.default_rng(1)


def two_inputs():
    """Doubles `a` and then negates it, and takes the signs of `b`."""

    def scale(factor):
        weights = np.full((1, 1, 1, 1), factor, np.int8)
        return {"weights": qconv.from_array(weights, v1.LAYOUT_OHWI)}

    nhwc = {"shape": [-1, -1, 3, 1], "layout": v1.LAYOUT_NHWC}
    return v1.Model(
        inputs=[
            {"name": "a", "data_type": v1.DATA_TYPE_INT8, **nhwc},
            {"name": "b", "data_type": v1.DATA_TYPE_FLOAT32, **nhwc},
        ],
        nodes=[
            {"inputs": ["a"], "output": "twice", "conv": scale(2)},
            {"inputs": ["twice"], "output": "negated", "conv": scale(-1)},
            {"inputs": ["b"], "output": "signs", "sign": {}},
        ],
        outputs=["negated", "signs"],
    )


A = np.array([1, -2, 3], np.int8).reshape(1, 1, 3, 1)
B = np.array([0.5, -1, 2], np.float32).reshape(1, 1, 3, 1)


@pytest.fixture(scope="module")
def target(serve, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "pair.qconv").write_bytes(two_inputs().SerializeToString())
    if IMPORTED.exists():
        assert import_model([str(IMPORTED), "-o", str(folder / "kws.qconv")]) == 0
    with serve("--noopencl", "--shared_memory", f"--model_dir={folder}") as address:
        yield address


@pytest.fixture
def stock(target):
    with triton.InferenceServerClient(target, channel_args=NO_PROXY) as connected:
        yield connected
        connected.unregister_system_shared_memory()


@pytest.fixture
def region(stock):
    """64 KiB, registered as "r" from its 16th byte on."""
    key, size = f"/qconv-test-{os.getpid()}", 1 << 16
    handle = regions.create_shared_memory_region("r", key, size)
    stock.register_system_shared_memory("r", key, size - 16, offset=16)
    yield handle
    regions.destroy_shared_memory_region(handle)


def describe(name, array):
    return triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))


def inputs(**arrays):
    return [describe(name, a).set_data_from_numpy(a) for name, a in arrays.items()]


def stream(stock, *requests, **options):
    """The (result, error) of each request, which is the arguments of a call."""
    replies = queue.Queue()
    stock.start_stream(lambda result, error: replies.put((result, error)), **options)
    for request in requests:
        stock.async_stream_infer(**request)
    answers = [replies.get(timeout=TIMEOUT_SECONDS) for _ in requests]
    stock.stop_stream()
    return answers


@pytest.mark.skipif("QCONV_TEST_DATA" not in os.environ, reason="needs QCONV_TEST_DATA")
def test_an_imported_model_gives_the_native_bytes(target, stock, region):
    metadata = stock.get_model_metadata("kws")
    (source,), (output,) = metadata.inputs, metadata.outputs
    images = RANDOM.integers(-128, 128, (4, 1, *source.shape[1:]), np.int8)
    with qconv.Client(target) as native:
        model = native.get_model("kws")
        expected = [native.run(model, image).output for image in images]
    assert len({scores.tobytes() for scores in expected}) > 1

    requests = [
        {"model_name": "kws", "inputs": inputs(**{source.name: image})}
        for image in images
    ]
    unary = [stock.infer(**request) for request in requests]
    streamed = [result for result, _ in stream(stock, *requests)]
    for results in (unary, streamed):
        found = [result.as_numpy(output.name) for result in results]
        np.testing.assert_array_equal(found, expected, strict=True)

    for image, scores in zip(images, expected, strict=True):
        regions.set_shared_memory_region(region, [image], offset=16)
        shared_input = describe(source.name, image)
        shared_input.set_shared_memory("r", image.nbytes)
        shared_output = triton.InferRequestedOutput(output.name)
        shared_output.set_shared_memory("r", scores.nbytes, offset=image.nbytes)
        stock.infer("kws", [shared_input], outputs=[shared_output])
        found = regions.get_contents_as_numpy(
            region, scores.dtype, scores.shape, offset=16 + image.nbytes
        ).copy()
        np.testing.assert_array_equal(found, scores, strict=True)


def test_describes_the_server_and_its_models(stock):
    assert stock.is_server_live()
    assert stock.is_server_ready()
    assert "system_shared_memory" in stock.get_server_metadata().extensions
    assert stock.is_model_ready("pair", "1")
    assert not stock.is_model_ready("pair", "2")
    assert not stock.is_model_ready("missing")
    assert "pair" in [model.name for model in stock.get_model_repository_index().models]

    metadata = stock.get_model_metadata("pair")
    assert [(t.name, t.datatype, list(t.shape)) for t in metadata.outputs] == [
        ("negated", "INT8", [-1, -1, 3, 1]),
        ("signs", "BOOL", [-1, -1, 3, 1]),
    ]
    config = stock.get_model_config("pair", as_json=True)["config"]
    assert config["max_batch_size"] == 32
    assert config["dynamic_batching"]["priority_levels"] == "3"
    assert config["input"][1] == {
        "name": "b",
        "data_type": "TYPE_FP32",
        "format": "FORMAT_NHWC",
        "dims": ["-1", "3", "1"],
    }


def test_counts_runs(stock):
    (before,) = stock.get_inference_statistics("pair").model_stats
    stock.infer("pair", inputs(a=A.repeat(2, 0), b=B.repeat(2, 0)))
    with pytest.raises(InferenceServerException):
        stock.infer("pair", inputs(a=A))
    (after,) = stock.get_inference_statistics("pair").model_stats
    assert after.inference_count - before.inference_count == 2
    assert after.execution_count - before.execution_count == 1
    was, now = before.inference_stats, after.inference_stats
    assert now.success.count - was.success.count == 1
    assert now.fail.count - was.fail.count == 1
    assert now.success.ns > now.compute_infer.ns > was.compute_infer.ns


def test_tensors_go_by_name_and_raw_slots_by_position(stock, region):
    regions.set_shared_memory_region(region, [B], offset=16)
    given = [describe("b", B).set_shared_memory("r", B.nbytes), *inputs(a=A)]
    wanted = [triton.InferRequestedOutput(n) for n in ("negated", "signs", "twice")]
    wanted[0].set_shared_memory("r", A.nbytes, offset=B.nbytes)
    result = stock.infer("pair", given, outputs=wanted, priority=1, timeout=10**7)
    np.testing.assert_array_equal(result.as_numpy("signs"), B > 0, strict=True)
    np.testing.assert_array_equal(result.as_numpy("twice"), 2 * A, strict=True)
    found = regions.get_contents_as_numpy(
        region, A.dtype, A.shape, 16 + B.nbytes
    ).copy()
    np.testing.assert_array_equal(found, -2 * A)
    assert stock.get_system_shared_memory_status().regions["r"].offset == 16


def test_takes_typed_contents(target):
    request = service_pb2.ModelInferRequest(model_name="pair")
    a = request.inputs.add(name="a", datatype="INT8", shape=A.shape)
    a.contents.int_contents.extend(A.flat)
    b = request.inputs.add(name="b", datatype="FP32", shape=B.shape)
    b.contents.fp32_contents.extend(B.flat)
    with grpc.insecure_channel(target, NO_PROXY) as channel:
        infer = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer
        assert infer(request).raw_output_contents == [(-2 * A).tobytes(), b"\1\0\1"]
        a.contents.int_contents[1] = 128
        with pytest.raises(grpc.RpcError, match=r"int_contents\[1\]"):
            infer(request)


def test_a_failure_does_not_end_a_stream(stock):
    good = {"model_name": "pair", "inputs": inputs(a=A, b=B), "request_id": "good"}
    (_, error), (result, _) = stream(stock, good | {"model_name": "missing"}, good)
    assert "missing" in error.message()
    assert result.get_response().id == "good"
    np.testing.assert_array_equal(result.as_numpy("negated"), -2 * A)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_name": "missing"}, "NOT_FOUND.*missing"),
        ({"inputs": inputs(a=A, c=B)}, r"inputs\[1\].name"),
        ({"inputs": inputs(a=B, b=B)}, r"inputs\[0\].datatype"),
        ({"inputs": inputs(a=A[0], b=B)}, r"inputs\[0\].shape"),
        ({"outputs": [triton.InferRequestedOutput("z")]}, r"outputs\[0\].name"),
        ({"outputs": [triton.InferRequestedOutput("signs", 3)]}, "classification"),
        ({"sequence_id": 4}, "sequence_"),
        ({"parameters": {"device": "opencl:9"}}, "opencl:9"),
    ],
)
def test_a_wrong_request_is_named(stock, change, cause):
    with pytest.raises(InferenceServerException, match=cause):
        stock.infer(**{"model_name": "pair", "inputs": inputs(a=A, b=B)} | change)


def test_a_range_stays_within_its_region(stock, region):
    size = stock.get_system_shared_memory_status("r").regions["r"].byte_size
    past = describe("b", B).set_shared_memory("r", B.nbytes, offset=size - 1)
    with pytest.raises(InferenceServerException, match="shared_memory_byte_size"):
        stock.infer("pair", [past, *inputs(a=A)])


def test_other_calls_are_unimplemented(stock):
    with pytest.raises(
        InferenceServerException, match=r"UNIMPLEMENTED.*--log_requests"
    ):
        stock.get_trace_settings()


def test_grpcurl_runs_the_readme_example(address, shell, tmp_path):
    readme = (ROOT / "README.md").read_text()
    (example,) = re.findall(r"```sh\n(grpcurl .*?)```", readme, re.DOTALL)
    commands = example.replace("127.0.0.1:50051", address).rstrip()
    shell(f"PATH=$PATH:{Path(sys.executable).parent}\n{commands} >reply", tmp_path)
    reply = json.loads((tmp_path / "reply").read_text())
    (output,) = reply.get("rawOutputContents") or reply["raw_output_contents"]
    assert list(base64.b64decode(output)) == [2, 4, 6]


def times(factor):
    model = two_inputs()
    model.nodes[0].conv.weights.data = bytes([factor])
    return model


def test_a_name_moves_under_a_verified_load(address, call):
    """100 moves, each to a new model, and the old one is deleted at once."""
    arrays = inputs(a=A // 2, b=B)
    # The name means the model of a factor from "settled" to "factor".
    state = {"factor": 1, "settled": 1}
    replies = queue.Queue()
    done = threading.Event()

    def infer(caller, streaming):
        request = {"model_name": "moving", "inputs": arrays}
        if not streaming:
            return caller.infer(**request)
        ((result, error),) = stream(caller, request)
        assert error is None
        return result

    def load(streaming):
        with triton.InferenceServerClient(address, channel_args=NO_PROXY) as caller:
            while not done.is_set():
                oldest = state["settled"]
                found = infer(caller, streaming).as_numpy("negated")
                factor = -int(found.flat[-1])
                assert oldest <= factor <= state["factor"]
                np.testing.assert_array_equal(found, A // 2 * -factor, strict=True)
                replies.put(factor)

    def move_to(factor):
        state["factor"] = factor
        created = call("CreateModel", model=times(factor))
        moved = call("SetModelName", model_id=created.id, name="moving")
        state["settled"] = factor
        return moved.previous_model_id

    move_to(1)
    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, streaming) for streaming in (False, False, True)]
        try:
            for factor in range(2, 102):
                call("DeleteModel", model_id=move_to(factor))
                while replies.get(timeout=TIMEOUT_SECONDS) != factor:
                    pass
        finally:
            done.set()
            for finished in loads:
                finished.result()
    call("DeleteModel", model_name="moving")


def test_an_inner_tensor_needs_the_admin_right(serve, tmp_path):
    (tmp_path / "pair.qconv").write_bytes(two_inputs().SerializeToString())
    flags = ["--noopencl", f"--model_dir={tmp_path}"]
    for flag, token in [("token_file", "user"), ("admin_token_file", "admin")]:
        (tmp_path / token).write_text(token)
        flags.append(f"--{flag}={tmp_path / token}")
    user, admin = ({"authorization": f"Bearer {t}"} for t in ("user", "admin"))

    def asking(name):
        outputs = [triton.InferRequestedOutput(name)]
        return {"model_name": "pair", "inputs": inputs(a=A, b=B), "outputs": outputs}

    with (
        serve(*flags) as address,
        triton.InferenceServerClient(address, channel_args=NO_PROXY) as caller,
    ):
        inner = caller.infer(**asking("twice"), headers=admin).as_numpy("twice")
        np.testing.assert_array_equal(inner, 2 * A)
        outer = caller.infer(**asking("negated"), headers=user).as_numpy("negated")
        np.testing.assert_array_equal(outer, -2 * A)
        with pytest.raises(InferenceServerException, match="PERMISSION_DENIED"):
            caller.infer(**asking("twice"), headers=user)
        ((_, error),) = stream(caller, asking("twice"), headers=user)
        assert "PERMISSION_DENIED" in str(error)
