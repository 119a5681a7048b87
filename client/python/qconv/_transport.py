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

from qconv._connection import Connection, Target
from qconv._errors import from_rpc

SERVICE = "/qconv.v1.ConvService"

_T = TypeVar("_T")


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
            return target.stub(method)(request, **arguments)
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
            call = target.stub(method).future(request, **arguments)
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
