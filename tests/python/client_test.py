"""The blocking and the asyncio client, against the real server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import doubler
import numpy as np
import pytest
from doubler import image
from grpc import StatusCode

import qconv
from qconv import v1


def test_arrays_go_in_and_come_out(client):
    model = client.create_model(doubler.model().SerializeToString())
    # The reply is past gRPC's default limit of 4 MiB.
    x = np.random.default_rng(0).integers(-128, 128, (2, 800, 700, 1), np.int8)
    for inputs in [x, {"x": x}, qconv.from_array(x, v1.LAYOUT_NHWC)]:
        result = client.run(model, inputs, device="cpu", priority=v1.PRIORITY_HIGH)
        np.testing.assert_array_equal(result.output, x * np.int32(2), strict=True)
    assert list(result.outputs) == ["y"]
    assert (result.stats.device, result.stats.batch_size) == ("cpu", 2)


def test_inspection(client):
    inspection = v1.Inspection(all_tensors=True, accumulators=["y"], times=True)
    result = client.run(doubler.model(), image(4), inspection=inspection)
    assert result.tensors["y"].item() == result.accumulators["y"].item() == 8
    assert ["y"] in [time.nodes for time in result.node_times]


def test_convolve(client):
    x = qconv.from_array(np.ones((1, 3, 3, 2), np.int8), v1.LAYOUT_NHWC)
    ones = np.ones((1, 2, 2, 2), np.int8)
    halves = v1.OutputSpec(quantization=v1.Quantization(scales=[0.5]))
    conv = v1.Conv(weights=qconv.from_array(ones, v1.LAYOUT_OHWI), output=halves)
    result = client.convolve(x, conv)
    assert result.output.ravel().tolist() == [16] * 4
    assert result.quantization["output"].scales == [0.5]
    binary = v1.BinaryConv(weights=qconv.from_array(ones < 0, v1.LAYOUT_OHWI))
    assert client.convolve(x, binary).output.ravel().tolist() == [-8] * 4


def test_a_name_replaces_the_model_s_own(client):
    model = doubler.model("own", 11)
    created = client.create_model(model, name="given")
    assert list(created.info.names) == ["given"]
    assert client.get_model("given").info == created.info
    assert model.name == "own"


def test_a_model_s_life(client):
    created = client.create_model(doubler.model("triple", 3))
    named, by_id = client.get_model("triple"), client.get_model(id=created.info.id)
    assert named.info == by_id.info == created.info
    assert created.info in [model.info for model in client.list_models()]
    assert client.run(named, image(5)).output.item() == 15
    client.delete_model(named)
    for model in [named, by_id]:
        with pytest.raises(qconv.Error) as caught:
            client.run(model, image(5))
        assert caught.value.code is StatusCode.NOT_FOUND
    # This one knows the weights, and sends them again.
    assert client.run(created, image(5)).output.item() == 15


def test_a_name_moves_and_moves_back(client):
    client.create_model(doubler.model("moving", 5))
    named, new = client.get_model("moving"), client.create_model(doubler.model("", 6))
    assert client.set_model_name(new, "moving").previous_model_id == named.info.id
    assert client.run(named, image(1)).output.item() == 6
    client.set_model_name(named, "moving")
    assert client.run(named, image(1)).output.item() == 5


def test_deleting_a_name_spares_the_others(client):
    client.set_model_name(client.create_model(doubler.model("first", 7)), "second")
    client.delete_model(client.get_model("first"))
    assert list(client.get_model("second").info.names) == ["second"]


def test_no_run_brings_a_deleted_name_back(client):
    definition = doubler.model("retired", 8)
    created = client.create_model(definition)
    for model in [created, definition]:
        client.delete_model(created)
        assert client.run(model, image(1)).output.item() == 8
        assert not client.get_model(id=created.info.id).info.names


def test_inputs_keep_their_names_when_a_name_moves(client):
    model = doubler.model("pair", 9)
    model.inputs.add().CopyFrom(model.inputs[0])
    model.inputs[1].name = "w"
    model.nodes.add(inputs=["w"], output="z", conv=model.nodes[0].conv)
    model.outputs.append("z")
    client.create_model(model)
    named = client.get_model("pair")
    model.name = ""
    model.inputs.reverse()
    client.set_model_name(client.create_model(model), "pair")
    outputs = client.run(named, {"x": image(1), "w": image(2)}).outputs
    assert (outputs["y"].item(), outputs["z"].item()) == (9, 18)


def test_a_damaged_file_is_not_sent(client, tmp_path):
    qconv.save_model(doubler.model(), tmp_path / "m.qconv")
    with pytest.raises(ValueError, match="damaged"):
        client.create_model((tmp_path / "m.qconv").read_bytes() + b"\x28\x01")


def test_server_info_and_health(client):
    client.check_health()
    assert "cpu" in [device.id for device in client.get_server_info().devices]


def test_the_server_s_error_arrives(client):
    with pytest.raises(qconv.Error, match=r"INVALID_ARGUMENT: .*UINT8") as caught:
        client.run(doubler.model(), image(1).astype(np.uint8))
    assert caught.value.retry_delay is None


def test_wrong_arguments_are_refused(client):
    with pytest.raises(ValueError, match=r"inputs: got \['z'\], expected \['x'\]"):
        client.run(doubler.model(), {"z": image(1)})
    with pytest.raises(TypeError, match="model: got a str"):
        client.run("double", image(1))
    with pytest.raises(ValueError, match="name and id"):
        client.get_model()
    with pytest.raises(ValueError, match=r"model: .*\.qconv"):
        client.create_model(b"\x1c\0\0\0TFL3")
    with pytest.raises(TypeError, match="model: got a str"):
        client.create_model("double.qconv")
    with pytest.raises(TypeError, match="model: got a str"):
        client.delete_model("double")


def test_a_closed_client_refuses_calls(address):
    with qconv.Client(address) as client:
        client.check_health()
    with pytest.raises(qconv.Error, match="CANCELLED: the client is closed"):
        client.check_health()


def test_threads_share_a_client(client):
    model = client.create_model(doubler.model())
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda i: client.run(model, image(i)), range(64))
    assert [result.output.item() for result in results] == list(range(0, 128, 2))


def test_a_failed_run_does_not_end_its_stream(client):
    model = client.create_model(doubler.model())
    with client.stream(timeout=60) as stream:
        wrong = stream.run(model, image(0), device="abacus")
        # More than the server reads ahead.
        futures = [stream.run(model, image(i)) for i in range(100)]
    assert wrong.exception(0).code is StatusCode.INVALID_ARGUMENT
    assert [f.result(0).output.item() for f in futures] == list(range(0, 200, 2))
    with pytest.raises(RuntimeError, match="not open"):
        stream.run(model, image(0))


def test_asyncio(address):
    async def main():
        async with qconv.AsyncClient(address) as client:
            await client.check_health()
            model = await client.create_model(doubler.model())
            calls = await asyncio.gather(
                *(client.run(model, image(i)) for i in range(20))
            )
            async with client.stream() as stream:
                tasks = [stream.run(model, image(i)) for i in range(20, 40)]
            with pytest.raises(qconv.Error, match="NOT_FOUND"):
                await client.get_model("nothing")
        return [*calls, *(task.result() for task in tasks)]

    assert [r.output.item() for r in asyncio.run(main())] == list(range(0, 80, 2))
