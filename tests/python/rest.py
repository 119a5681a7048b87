"""The Open Inference Protocol over HTTP, with no client in between."""

import http.client
import json
import socket
import time
from collections.abc import Callable, Iterable
from typing import Any

TIMEOUT_SECONDS = 60


def connect(address: str) -> socket.socket:
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), TIMEOUT_SECONDS)


def reply_on(connection: socket.socket) -> tuple[int, Any]:
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.loads(response.read())


def ask(
    server: str | http.client.HTTPConnection,
    path: str,
    body: dict[str, object] | bytes | Iterable[bytes] | None = None,
    **headers: str,
) -> tuple[int, Any]:
    """GET, or POST if there is a body. In a header's name, _ stands for -."""
    connection = (
        http.client.HTTPConnection(server, timeout=TIMEOUT_SECONDS)
        if isinstance(server, str)
        else server
    )
    try:
        connection.request(
            "GET" if body is None else "POST",
            path,
            json.dumps(body) if isinstance(body, dict) else body,
            {name.replace("_", "-"): value for name, value in headers.items()},
        )
        response = connection.getresponse()
        return response.status, json.loads(response.read())
    finally:
        if connection is not server:
            connection.close()


def request_for(value: object = 1, **changes: object) -> dict[str, Any]:
    """For the models of doubler.py."""
    tensor = {"name": "x", "datatype": "INT8", "shape": [1, 1, 1, 1], "data": [value]}
    return {"inputs": [tensor | changes]}


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
