"""Many runs over one call. Each is retried by itself, on whichever call is open."""

import asyncio
import concurrent.futures
import functools
import itertools
import threading
from collections.abc import Awaitable
from typing import Self, Unpack

from qconv import v1
from qconv._connection import Connection, Target
from qconv._retries import CallOptions, Retries
from qconv._runs.request import Inputs, Request, RunOptions, ServedModel
from qconv._runs.result import Result
from qconv._runs.run import Run
from qconv._shared.sharing import Sharing
from qconv._stream_call import StreamCall
from qconv._transport import Suspending
from qconv._wire import Reply, field_header, serialize

_NOT_OPEN = "the stream is not open: call run inside its `with` block"


class AsyncStream:
    """From AsyncClient.stream. Leaving its block waits for every run.

    Leaving it by an exception cancels them instead.
    """

    def __init__(
        self, connection: Connection, sharing: Sharing, options: CallOptions
    ) -> None:
        self._sharing = sharing
        self._retries = Retries(connection, asyncio.sleep, **options)
        self._ids = itertools.count()
        self._calls: list[StreamCall] = []
        self._tasks: set[asyncio.Task[Result]] = set()
        self._is_open = False

    async def __aenter__(self) -> Self:
        self._is_open = True
        return self

    async def __aexit__(self, exception_type: object, *_: object) -> None:
        try:
            while self._tasks and exception_type is None:
                await asyncio.wait(self._tasks)
        finally:
            self._is_open = False
            unanswered = list(self._tasks)
            for task in unanswered:
                task.cancel()
            for call in self._calls:
                call.end()
            await asyncio.gather(*unanswered, return_exceptions=True)

    def run(
        self,
        model: ServedModel | v1.Model,
        inputs: Inputs,
        **options: Unpack[RunOptions],
    ) -> asyncio.Task[Result]:
        """Starts a run and returns at once. Its failure does not end the stream."""
        return self._start(Run(self._sharing, Request(model, inputs, **options)))

    def _start(self, run: Run) -> asyncio.Task[Result]:
        if not self._is_open:
            raise RuntimeError(_NOT_OPEN)
        # A call stays with one server, so a resend reaches the one that asked.
        call = functools.partial(self._send, run)
        task = asyncio.create_task(run.send(call, call, Suspending(), self._retries))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _send(self, run: Run) -> Awaitable[Reply]:
        return self._retries.run(
            lambda target: run.attempt(functools.partial(self._exchange, target))
        )

    async def _exchange(self, target: Target, request: bytes) -> Reply:
        id = next(self._ids)
        head = v1.RunStreamRequest(id=id).SerializeToString()
        header = field_header(v1.RunStreamRequest.REQUEST_FIELD_NUMBER, len(request))
        data = serialize([head, header, request])
        reply = self._calls[-1].submit(id, data) if self._calls else None
        while reply is None:
            self._calls = [call for call in self._calls if not call.is_over()]
            self._calls.append(StreamCall(target, self._retries.arguments()))
            reply = self._calls[-1].submit(id, data)
        return Reply(await asyncio.wrap_future(reply), {})


class Stream:
    """From Client.stream. An AsyncStream on a thread of its own. Thread-safe."""

    def __init__(self, stream: AsyncStream) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._futures: set[concurrent.futures.Future[Result]] = set()

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._stream.__aenter__(), self._loop).result()
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        with self._lock:
            loop, self._loop = self._loop, None
        assert loop is not None
        try:
            if exception_type is None:
                concurrent.futures.wait(self._futures.copy())
        finally:
            for future in self._futures.copy():
                future.cancel()
            leave = self._stream.__aexit__(asyncio.CancelledError)
            asyncio.run_coroutine_threadsafe(leave, loop).result()
            loop.call_soon_threadsafe(loop.stop)
            self._thread.join()
            loop.close()

    def run(
        self,
        model: ServedModel | v1.Model,
        inputs: Inputs,
        **options: Unpack[RunOptions],
    ) -> concurrent.futures.Future[Result]:
        """Starts a run and returns at once. Its failure does not end the stream."""
        run = Run(self._stream._sharing, Request(model, inputs, **options))

        async def send() -> Result:
            return await self._stream._start(run)

        with self._lock:
            if self._loop is None:
                raise RuntimeError(_NOT_OPEN)
            future = asyncio.run_coroutine_threadsafe(send(), self._loop)
            self._futures.add(future)
        future.add_done_callback(self._futures.discard)
        return future
