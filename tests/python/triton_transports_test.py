"""The stock tritonclient over HTTP and over gRPC, against the native API."""

import os
import shutil
from pathlib import Path

import doubler
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from conftest import HTTP
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import qconv
from qconv import v1


class Stock:
    """Hides where the two clients differ."""

    def __init__(self, module, server):
        self.module = module
        self.is_http = module is tritonclient.http
        self.client = (
            module.InferenceServerClient(server.http)
            if self.is_http
            else module.InferenceServerClient(
                server.target, channel_args=[("grpc.enable_http_proxy", 0)]
            )
        )

    def infer(self, model, names, array, binary=True, classes=0, **options):
        form = {"binary_data": binary} if self.is_http else {}
        datatype = np_to_triton_dtype(array.dtype)
        given = self.module.InferInput(names[0], list(array.shape), datatype)
        given.set_data_from_numpy(array, **form)
        wanted = self.module.InferRequestedOutput(names[1], class_count=classes, **form)
        if "compression" in options:
            key = "request_" * self.is_http + "compression_algorithm"
            options[key] = options.pop("compression")
        result = self.client.infer(model, [given], outputs=[wanted], **options)
        return result.as_numpy(names[1])

    def describe(self, call, *arguments):
        form = {} if self.is_http else {"as_json": True}
        return getattr(self.client, call)(*arguments, **form)


@pytest.fixture(params=[tritonclient.http, tritonclient.grpc], ids=["http", "grpc"])
def clients(request, launch, importer, tmp_path):
    """A stock and a native client of a server whose folder is `tmp_path`."""
    flags = [f"--model_dir={tmp_path}", f"--importer={importer}", "--import_cache_dir="]
    with (
        launch("--noopencl", HTTP, *flags) as server,
        qconv.Client(server.target) as native,
    ):
        stock = Stock(request.param, server)
        with stock.client:
            yield stock, native


@pytest.mark.skipif("QCONV_TEST_DATA" not in os.environ, reason="needs QCONV_TEST_DATA")
def test_versions_of_a_classifier_give_the_native_bytes(clients, tmp_path):
    stock, native = clients
    data = Path(os.environ["QCONV_TEST_DATA"]) / "models"
    for version, name in [
        (1, "tf2_mobilenet_v2_1.0_224_ptq"),
        (2, "mobilenet_v2_1.0_224_quant"),
    ]:
        (tmp_path / f"net/{version}").mkdir(parents=True)
        shutil.copy(data / f"{name}.tflite", tmp_path / f"net/{version}/model.tflite")
    shutil.copy(data / "imagenet_labels.txt", tmp_path / "net")
    labels = (data / "imagenet_labels.txt").read_text().splitlines()
    stock.client.load_model("net")
    images = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), np.uint8)

    for version, native_name in [("1", "net/1"), ("2", "net/2"), ("", "net")]:
        model = native.get_model(native_name)
        names = [model.info.inputs[0].name, model.info.outputs[0].name]
        scores = native.run(model, images).output
        assert len(np.unique(scores)) > 2
        ranks = np.argsort(-scores.astype(int), kind="stable")[:, :5]
        top = [
            [f"{row[i]}:{i}:{labels[i]}" for i in rank]
            for row, rank in zip(scores, ranks, strict=True)
        ]
        for options in [{}, {"binary": False}, {"compression": "gzip"}]:
            options["model_version"] = version
            found = stock.infer("net", names, images, **options)
            np.testing.assert_array_equal(found, scores, strict=True)
            found = stock.infer("net", names, images, classes=5, **options)
            assert found.astype(str).tolist() == top


@pytest.mark.parametrize("binary", [True, False])
def test_floats_and_bits_cross_unchanged(clients, binary):
    stock, native = clients
    x = v1.TensorInfo(name="x", data_type=v1.DATA_TYPE_FLOAT32, shape=[-1, 1000])
    nodes = [
        v1.Node(inputs=["x"], output="y", reshape={"shape": [1000]}),
        v1.Node(inputs=["x"], output="signs", sign={}),
    ]
    native.create_model(
        v1.Model(name="m", inputs=[x], nodes=nodes, outputs=["y", "signs"])
    )
    bits = np.random.default_rng(0).integers(0, 1 << 32, (8, 1000), np.uint32)
    values = np.nan_to_num(bits.view(np.float32))
    values[0, :4] = [-0.0, np.inf, -np.inf, np.nan]
    assert stock.infer("m", "xy", values, binary).tobytes() == values.tobytes()
    found = stock.infer("m", ["x", "signs"], values, binary)
    np.testing.assert_array_equal(found, values > 0, strict=True)
    found = stock.infer("m", "xy", values, binary, classes=2000).astype(str)
    assert found[0, [0, -2, -1]].tolist() == ["inf:1", "-inf:2", "nan:3"]


def test_manages_and_describes_models(clients, tmp_path):
    stock, _ = clients
    client = stock.client
    assert client.is_server_live() and client.is_server_ready()
    for version in (1, 3):
        (tmp_path / f"a b/{version}").mkdir(parents=True)
        qconv.save_model(
            doubler.model(factor=version), tmp_path / f"a b/{version}/model.qconv"
        )
    assert not client.is_model_ready("a b")
    client.load_model("a b")
    assert [client.is_model_ready("a b", v) for v in "123"] == [True, False, True]
    assert stock.infer("a b", "xy", doubler.image(5)).item() == 15

    assert "classification" in stock.describe("get_server_metadata")["extensions"]
    metadata = stock.describe("get_model_metadata", "a b")
    assert metadata["versions"] == ["1", "3"]
    assert [int(size) for size in metadata["inputs"][0]["shape"]] == [-1, -1, -1, 1]
    config = stock.describe("get_model_config", "a b")
    assert config.get("config", config)["input"][0]["data_type"] == "TYPE_INT8"
    statistics = stock.describe("get_inference_statistics", "a b")["model_stats"]
    assert [int(each.get("inference_count", 0)) for each in statistics] == [0, 1]

    client.unload_model("a b")
    with pytest.raises(InferenceServerException, match="no model with the name"):
        stock.infer("a b", "xy", doubler.image(5))
    with pytest.raises(InferenceServerException, match="use system shared memory"):
        client.get_cuda_shared_memory_status()
