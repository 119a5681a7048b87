"""Sends one request once, and waits in one of two ways.

The client is written once, as coroutines. With `Blocking` they never suspend, so
`finish` runs them with no event loop. Neither way uses grpc.aio, whose channels
are tied to one loop.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

import grpc
from google.protobuf.message import Message

from qconv._connection import Connection, Target
from qconv._errors import Error, from_rpc

SERVICE = "/qconv.v1.ConvService"
_MAX_MESSAGE_BYTES = 2**31 - 1
_LENGTH_DELIMITED = 2

# A serialized message in parts. Protobuf would copy a tensor's data into each
# message around it, and twice more to serialize the last.
Pieces = list[bytes]

_T = TypeVar("_T")


def _varint(value: int) -> bytes:
    head = bytearray()
    while value > 0x7F:
        head.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*head, value])


def nest(number: int, content: Pieces) -> Pieces:
    """The field `number` of a message, which holds bytes or another message."""
    key = _varint(number << 3 | _LENGTH_DELIMITED)
    return [key + _varint(sum(map(len, content))), *content]


def serialize(request: Message | Pieces) -> bytes:
    data = (
        request.SerializeToString()
        if isinstance(request, Message)
        else b"".join(request)
    )
    if len(data) > _MAX_MESSAGE_BYTES:
        raise Error(
            grpc.StatusCode.RESOURCE_EXHAUSTED,
            f"request: got {len(data)} bytes, expected at most {_MAX_MESSAGE_BYTES}",
        )
    return data


def _stub(target: Target, method: str) -> "grpc.UnaryUnaryMultiCallable[bytes, bytes]":
    return target.channel.unary_unary(method)


class Transport(Protocol):
    async def send(
        self, target: Target, method: str, request: bytes, arguments: dict[str, Any]
    ) -> bytes: ...

    async def sleep(self, seconds: float) -> None: ...

    async def call(self, function: Callable[[str], _T], argument: str) -> _T:
        """Calls a function that may block."""

    async def gather(self, steps: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
        """Runs `steps` at the same time."""


class Blocking:
    def __init__(self, connection: Connection) -> None:
        self._closed = connection.closed

    async def send(
        self, target: Target, method: str, request: bytes, arguments: dict[str, Any]
    ) -> bytes:
        try:
            return _stub(target, method)(request, **arguments)
        except grpc.RpcError as failure:
            raise from_rpc(failure) from None

    async def sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    async def call(self, function: Callable[[str], _T], argument: str) -> _T:
        return function(argument)

    async def gather(self, steps: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
        listed = list(steps)
        if len(listed) < 2:
            return [await step for step in listed]
        pool = ThreadPoolExecutor(len(listed))
        try:
            return list(pool.map(finish, listed))
        finally:
            pool.shutdown(wait=False)  # Waiting would hold up a KeyboardInterrupt.


def finish(coroutine: Coroutine[Any, Any, _T]) -> _T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: _T = stop.value
        return result
    raise AssertionError("a blocking call suspended")


class Suspending:
    async def send(
        self, target: Target, method: str, request: bytes, arguments: dict[str, Any]
    ) -> bytes:
        ended: Future[None] = Future()
        ended.set_running_or_notify_cancel()  # Only the call ends it.
        try:
            call = _stub(target, method).future(request, **arguments)
            call.add_done_callback(lambda _: ended.set_result(None))
            try:
                await asyncio.wrap_future(ended)
            finally:
                call.cancel()
            return call.result()
        except grpc.RpcError as failure:
            raise from_rpc(failure) from None

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def call(self, function: Callable[[str], _T], argument: str) -> _T:
        return await asyncio.to_thread(function, argument)

    async def gather(self, steps: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
        return await asyncio.gather(*steps)
