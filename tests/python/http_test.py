"""The HTTP port: its refusals, and how it treats slow and departing clients."""

import gzip
import http.client
import json
import select
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import doubler
import pytest
from conftest import HTTP, PROGRAMS, SMALL_MEMORY, TIMEOUT_SECONDS
from rest import ask, connect, reply_on, request_for, wait_until

import qconv

INFER = "/v2/models/m/infer"
MIB = 1 << 20
GOOD = json.dumps(request_for(4)).encode()


@pytest.fixture(scope="module")
def start(launch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    qconv.save_model(doubler.model(), folder / "m.qconv")
    fixed = ["--noopencl", "--threads=2", HTTP, f"--model_dir={folder}"]
    return lambda *flags, **options: launch(*fixed, *flags, **options)


@pytest.fixture(scope="module")
def port(start):
    limits = [f"--max_message_bytes={8 * MIB}", f"--max_output_bytes={MIB}"]
    with start("--shared_memory", *limits) as server:
        yield server.http


def doubles(port, body=GOOD, **headers):
    status, reply = ask(port, INFER, body, **headers)
    return status == 200 and reply["outputs"][0]["data"] == [8]


def begin(port, length, *headers):
    connection = connect(port)
    lines = [f"POST {INFER} HTTP/1.1", f"Content-Length: {length}", *headers, "", ""]
    connection.sendall("\r\n".join(lines).encode())
    return connection


def test_takes_nested_data_and_parameters_that_change_nothing(port):
    mlserver = {"content_type": "np", "headers": {"a": "b"}}
    request = request_for(
        shape=[1, 1, 2, 1], data=[[[[1], [-128.0]]]], parameters=mlserver
    )
    request |= {
        "id": '"\x1b',
        "parameters": mlserver | {"sequence_id": 0},
        "outputs": None,
    }
    output = {
        "name": "y",
        "datatype": "INT32",
        "shape": [1, 1, 2, 1],
        "data": [2, -256],
    }
    assert ask(port, INFER, request) == (
        200,
        {"model_name": "m", "model_version": "1", "id": '"\x1b', "outputs": [output]},
    )


def test_takes_a_body_that_is_only_bytes(start, tmp_path):
    pair = doubler.model()
    pair.inputs[0].shape[1:3] = [1, 2]
    qconv.save_model(pair, tmp_path / "pair.qconv")
    split = "Inference-Header-Content-Length"
    with (
        start(f"--model_dir={tmp_path}") as server,
        closing(http.client.HTTPConnection(server.http)) as connection,
    ):
        connection.request("POST", "/v2/models/pair/infer", b"\1\2\3\4", {split: "0"})
        response = connection.getresponse()
        [output] = json.loads(response.read(int(response.headers[split])))["outputs"]
        assert output["shape"] == [2, 1, 2, 1]
        assert response.read() == struct.pack("<4i", 2, 4, 6, 8)


def test_takes_nesting_that_merges_axes(port):
    request = request_for(shape=[1, 2, 3, 1], data=[[1, 2, 3], [4, 5, 6]])
    assert ask(port, INFER, request)[1]["outputs"][0]["data"] == [2, 4, 6, 8, 10, 12]


def test_takes_a_byte_order_mark(port):
    assert doubles(port, GOOD.decode().encode("utf-8-sig"))


def test_takes_chunks_and_compression(port):
    assert doubles(port, (bytes([byte]) for byte in GOOD))
    assert doubles(port, gzip.compress(GOOD), Content_Encoding="gzip")
    assert doubles(port, zlib.compress(GOOD), Content_Encoding="deflate")


def test_one_connection_carries_requests_in_a_row(port):
    with closing(http.client.HTTPConnection(port)) as connection:
        assert ask(connection, "/v2/nothing", GOOD)[0] == 404
        first = connection.sock
        assert doubles(connection) and connection.sock is first
    with begin(port, len(GOOD), "Expect: 100-continue") as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(GOOD)
        assert reply_on(connection)[0] == 200


def binary(size, data):
    header = json.dumps(request_for(data=None, parameters={"binary_data_size": size}))
    return header.encode() + data, {"Inference-Header-Content-Length": str(len(header))}


SIDE = 400
REFUSALS = {
    "syntax": (b'{"inputs": [', {}, 400, "not JSON"),
    "depth": (b"[" * 100_000, {}, 400, "nested more than 32"),
    "key": ({"input": []}, {}, 400, 'a key of the body is "input"'),
    "range": (request_for(128), {}, 400, "inputs[0].data[0] is 128"),
    "fraction": (request_for(0.5), {}, 400, "inputs[0].data[0] is 0.5"),
    "count": (request_for(data=[1, 2]), {}, 400, "inputs[0].data is 2 values"),
    "ragged": (
        request_for(shape=[1, 1, 3, 1], data=[[1, 2], [3]]),
        {},
        400,
        "unequal lengths",
    ),
    "transposed": (
        request_for(shape=[1, 2, 3, 1], data=[[1, 2], [3, 4], [5, 6]]),
        {},
        400,
        "data is nested as [3, 2]",
    ),
    "utf-16": (GOOD.decode().encode("utf-16"), {}, 400, "UTF-8"),
    "type": (request_for("a", datatype="BYTES"), {}, 400, "the model's INT8"),
    "shape": (request_for(shape=[-1]), {}, 400, "inputs[0].shape[0] is -1"),
    "parameter": (request_for(parameters={"x": 1}), {}, 400, 'parameters["x"]'),
    "shared": (
        request_for(parameters={"shared_memory_region": "r"}),
        {},
        400,
        "needs gRPC",
    ),
    "switch": (b'{"parameters": {"binary_data_output": 1}}', {}, 400, "true or false"),
    "overflow": (request_for(datatype="FP16", data=[70000]), {}, 400, "FP16 holds"),
    "short": (*binary(2, b"a"), 400, "binary_data_size"),
    "long": (*binary(1, b"ab"), 400, "1 bytes that no binary_data_size claims"),
    "split": (GOOD, {"Inference-Header-Content-Length": "999"}, 400, "at most"),
    "raw": (b"a", {"Inference-Header-Content-Length": "0"}, 400, "shape is not given"),
    "size": (bytes(8 * MIB + 1), {}, 413, "--max_message_bytes"),
    "chunks": ([bytes(MIB)] * 9, {}, 413, "--max_message_bytes"),
    "bomb": (
        zlib.compress(bytes(9 * MIB)),
        {"Content-Encoding": "deflate"},
        413,
        "--max_m",
    ),
    "numbers": (b"[" + b"0," * (3 * MIB), {}, 413, "as binary data"),
    "text": (
        request_for(shape=[1, SIDE, SIDE, 1], data=[0] * SIDE**2),
        {},
        413,
        "binary_data_output",
    ),
    "damage": (gzip.compress(GOOD)[:-1], {"Content-Encoding": "gzip"}, 400, "cut off"),
    "encoding": (GOOD, {"Content-Encoding": "br"}, 400, "gzip, deflate or none"),
    "header": (GOOD, {"Cookie": "a" * 20_000}, 431, "header is larger"),
    "page": (GOOD, {"Origin": "null"}, 403, "web pages"),
    "embedded": (GOOD, {"Sec-Fetch-Site": "cross-site"}, 403, "web pages"),
    "rebound": (GOOD, {"Host": "page.example:80"}, 403, "page.example"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_names_its_cause(port, case):
    body, headers, status, words = REFUSALS[case]
    found, reply = ask(port, INFER, body, **headers)
    assert found == status and words in reply["error"], reply
    assert doubles(port)


def test_other_paths_say_what_to_use(port):
    for path, status, words in [
        (INFER, 405, "expected POST"),
        ("/v1/models/m:predict", 404, "/v2/models/NAME/infer"),
        ("/v2/systemsharedmemory/status", 404, "over gRPC"),
        ("/metrics", 404, "--metrics_listen"),
        ("/v2/models/%ff", 400, "UTF-8"),
    ]:
        found, reply = ask(port, path)
        assert found == status and words in reply["error"], reply
    with connect(port) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\n")
        assert "gRPC has a port of its own" in reply_on(connection)[1]["error"]


def test_a_silent_sender_is_told_so_and_frees_its_place(start):
    with (
        start("--client_timeout=1s", "--max_requests=1") as server,
        connect(server.http) as in_header,
        begin(server.http, 100, "Expect: 100-continue") as in_body,
    ):
        in_header.sendall(b"POST /v2")
        assert b"Continue" in in_body.recv(100)
        assert ask(server.http, INFER, GOOD)[0] == 429
        assert ask(server.http, "/v2/health/ready") == (200, {"ready": True})
        for connection in (in_header, in_body):
            status, reply = reply_on(connection)
            assert status == 408 and "--client_timeout" in reply["error"]
        assert doubles(server.http)


def test_a_client_that_leaves_frees_its_place(start):
    with start("--batch_delay=1h", "--max_requests=1") as server:
        with begin(server.http, len(GOOD), "Expect: 100-continue") as connection:
            assert b"Continue" in connection.recv(100)
            connection.sendall(GOOD)
            assert ask(server.http, "/v2")[0] == 429
        wait_until(lambda: ask(server.http, "/v2")[0] == 200)


def test_idle_connections_cannot_keep_others_out(start):
    with start(under=["prlimit", "--nofile=128"]) as server, ExitStack() as stack:
        idle = [stack.enter_context(connect(server.http)) for _ in range(200)]
        assert doubles(server.http)
        assert idle[0].recv(1) == b""


@pytest.mark.skipif(
    b"__asan_init" in (PROGRAMS / "server/qconv_server").read_bytes(),
    reason="ASan needs terabytes of addresses",
)
def test_stalled_bodies_are_refused_under_a_memory_cap(start):
    with start(under=SMALL_MEMORY) as server, ExitStack() as stack:
        senders = []
        # More in all than the server has.
        for _ in range(36):
            senders.append(stack.enter_context(begin(server.http, 65 * MIB)))
            with suppress(ConnectionError):
                senders[-1].sendall(bytes(64 * MIB))
            assert doubles(server.http)
        answered = select.select(senders, [], [], 0)[0]
        assert len(answered) > 30
        for sender in answered:
            status, reply = reply_on(sender)
            assert status == 429 and "on their way in" in reply["error"]


def test_a_request_in_progress_gets_its_grace(start):
    with (
        start("--shutdown_grace=10m") as server,
        connect(server.http) as idle,
        begin(server.http, len(GOOD), "Expect: 100-continue") as busy,
    ):
        assert b"Continue" in busy.recv(100)
        server.terminate()
        assert idle.recv(1) == b""
        busy.sendall(GOOD)
        assert reply_on(busy)[1]["outputs"][0]["data"] == [8]
        assert server.wait(TIMEOUT_SECONDS) == 0


def test_a_stalled_request_does_not_outlast_the_grace(start):
    with (
        start("--shutdown_grace=0") as server,
        begin(server.http, 100, "Expect: 100-continue") as stalled,
    ):
        assert b"Continue" in stalled.recv(100)
        server.terminate()
        assert server.wait(TIMEOUT_SECONDS) == 0


def test_stops_cleanly_while_a_thread_still_holds_a_connection(start):
    # Servers that compete for cores lose the thread that wrote the reply.
    many = json.dumps(request_for(shape=[1, 1, 9000, 1], data=[4] * 9000)).encode()

    def ask_and_stop(_):
        with start() as server:
            status, reply = ask(server.http, INFER, many)
        return status, reply["outputs"][0]["data"]

    with ThreadPoolExecutor(6) as pool:
        for outcome in pool.map(ask_and_stop, range(240)):
            assert outcome == (200, [8] * 9000)
