"""Moves the large tensors of ordinary runs to shared memory, while that works."""

import functools
import math
import time
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import grpc

from qconv import v1
from qconv._connection import Connection
from qconv._errors import Error
from qconv._shared.pool import Block, Pool
from qconv._tensors import Array, byte_size
from qconv._transport import SERVICE, Transport
from qconv._wire import Reply

# A smaller tensor is as quick in a message.
_MIN_BYTES = 64 << 10
# A cache line, so that vector stores do not straddle two.
_ALIGNMENT = 64
# After a no or a failure, until the server is asked again.
_PAUSE_SECONDS = 10.0
_MAX_QUESTION_SECONDS = 1.0
_MAX_KNOWN_RUNS = 1024
_REFUSALS = (
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)

# Where some tensors lie in a block, by their positions in the run.
Places = dict[int, slice]


class Loan(NamedTuple):
    """The shared memory of one run."""

    block: Block
    # The block's bytes. No other run gets them while a view of this lasts.
    bytes: Array
    inputs: Places
    outputs: Places
    output_count: int


@functools.lru_cache(_MAX_KNOWN_RUNS)
def _lay_out(
    inputs: tuple[int, ...], outputs: tuple[int, ...]
) -> tuple[Places, Places, int]:
    """From the sizes of tensors to the places of the large ones, and their end."""
    places: tuple[Places, Places] = {}, {}
    end = 0
    for sizes, placed in zip((inputs, outputs), places, strict=True):
        for index, size in enumerate(sizes):
            if size >= _MIN_BYTES:
                placed[index] = slice(end, end + size)
                end += size + -size % _ALIGNMENT
    return *places, end


def may_be_refusal(error: Error) -> bool:
    """Whether the run might have succeeded by messages."""
    # A server that is busy for another reason is spared the larger request.
    return error.code in _REFUSALS and (
        error.retry_delay is None or "shared memory" in error.message
    )


class Sharing:
    """One client's. Thread-safe: a lost update costs one question or one message."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pool = Pool()
        self._is_on = False
        self._next_question = -math.inf if connection.may_share_memory else math.inf
        # The sizes of the outputs that each kind of run last had. Only the server
        # can work them out.
        self._output_sizes: dict[Hashable, tuple[int, ...]] = {}

    def borrow(self, kind: Hashable, inputs: Sequence[memoryview]) -> Loan | None:
        """Room for a run's large tensors, with the inputs copied into it."""
        if not self._is_on:
            return None
        output_sizes = self._output_sizes.get(kind, ())
        input_places, output_places, size = _lay_out(
            tuple(map(len, inputs)), output_sizes
        )
        try:
            taken = self._pool.take(size) if size else None
        except OSError:
            self.pause()
            return None
        if taken is None:
            return None
        for index, place in input_places.items():
            taken[0].writable[place] = inputs[index]
        return Loan(*taken, input_places, output_places, len(output_sizes))

    def settle(self, loan: Loan, reply: Reply) -> Reply:
        """Takes the reply to a run in `loan`, and finds its outputs' data."""
        message, data = reply.message, dict(reply.data)
        may_keep = bool(loan.outputs) and self._pool.may_keep()
        for index, place in loan.outputs.items():
            # A name may have moved to a model with smaller outputs.
            output = loan.bytes[place][: byte_size(message.outputs[index])]
            data[index] = (output if may_keep else output.copy()).data.toreadonly()
        loan.block.is_settled = True
        return Reply(message, data)

    def learn(
        self, kind: Hashable, input_sizes: Sequence[int], reply: v1.RunResponse
    ) -> bool:
        """Notes the sizes of a run's outputs. Returns whether to call `ask`."""
        if not self._is_on and time.monotonic() < self._next_question:
            return False
        sizes = tuple(map(byte_size, reply.outputs))
        if kind is not None:
            if len(self._output_sizes) >= _MAX_KNOWN_RUNS:
                self._output_sizes.clear()
            self._output_sizes[kind] = sizes
        return not self._is_on and any(
            size >= _MIN_BYTES for size in (*input_sizes, *sizes)
        )

    async def ask(self, transport: Transport, arguments: dict[str, Any]) -> None:
        """Asks whether the server offers shared memory. No answer means no."""
        self.pause()
        timeout = min(arguments["timeout"] or math.inf, _MAX_QUESTION_SECONDS)
        try:
            self._connection.check_open()
            reply = await transport.send(
                self._connection.targets[0],
                f"{SERVICE}/GetServerInfo",
                b"",
                arguments | {"timeout": timeout, "wait_for_ready": False},
            )
        except Error:
            return
        self._is_on = v1.ServerInfo.FromString(reply).shared_memory

    def pause(self) -> None:
        self._is_on = False
        self._next_question = time.monotonic() + _PAUSE_SECONDS
        self._pool.clear()
