"""When and where a failed request is sent again.

gRPC's own retry policy cannot tell "busy" from "too big", which share a code, nor
retry within a stream.
"""

import math
import random
import time
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import Any, TypedDict, TypeVar

import grpc

from qconv._connection import Connection, Target
from qconv._errors import Error

_FIRST_BACKOFF_SECONDS = 0.05
_MAX_BACKOFF_SECONDS = 2.0
# gRPC takes a deadline too far off for one that has passed.
_FOREVER_SECONDS = 1e9

_Reply = TypeVar("_Reply")


class CallOptions(TypedDict, total=False):
    timeout: float | None
    wait_for_ready: bool


class Repeat(Enum):
    IF_UNANSWERED = auto()  # Doing it twice does no harm.
    IF_REFUSED = auto()  # Only if it is known not to have been done.
    ON_EACH_TARGET = auto()  # At once, and once for each target.
    ON_EACH_REPLICA = auto()  # An attempt is a round of a Broadcast.


def _backoff(failures: int) -> float:
    """Random, so that requests that failed together do not return together."""
    bound = math.ldexp(_FIRST_BACKOFF_SECONDS, min(failures - 1, 32))
    return min(bound, _MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1)


class Retries:
    """Makes the attempts of requests that share a deadline."""

    def __init__(
        self,
        connection: Connection,
        sleep: Callable[[float], Awaitable[None]],
        *,
        timeout: float | None = None,
        wait_for_ready: bool = False,
    ) -> None:
        self._connection = connection
        self._sleep = sleep
        self._deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        self._wait_for_ready = wait_for_ready
        # Where the latest attempt went.
        self.last_target: Target | None = None

    def arguments(self) -> dict[str, Any]:
        """For gRPC, to start a call now."""
        left = self._deadline - time.monotonic()
        return {
            "timeout": None if left > _FOREVER_SECONDS else left,
            "metadata": self._connection.metadata,
            # gRPC would wait for one target of several; `run` waits for any.
            "wait_for_ready": self._wait_for_ready
            and len(self._connection.targets) == 1,
        }

    async def run(
        self,
        attempt: Callable[[Target], Awaitable[_Reply]],
        repeat: Repeat = Repeat.IF_UNANSWERED,
        first: Target | None = None,
    ) -> _Reply:
        """The first attempt goes to `first`, if given. Others take their turn."""
        target, failures = None, 0
        while True:
            self._check()
            target = first or self._connection.pick(failed=target)
            self.last_target, first = target, None
            try:
                return await attempt(target)
            except Error as error:
                if self._awaits_target(error, repeat):
                    # A round opens connections, so it is repeated less often.
                    delay = _backoff(4 if repeat is Repeat.ON_EACH_REPLICA else 1)
                else:
                    failures += 1
                    delay = self._delay(error, repeat, failures)
                    # The cause is worth more now than DEADLINE_EXCEEDED later.
                    if time.monotonic() + delay >= self._deadline:
                        raise
            await self._sleep(delay)

    def _check(self) -> None:
        self._connection.check_open()
        # gRPC would send it, and race the reply against its timer.
        if self._deadline <= time.monotonic():
            raise Error(
                grpc.StatusCode.DEADLINE_EXCEEDED,
                "the deadline passed before a server took the call",
            )

    def _awaits_target(self, error: Error, repeat: Repeat) -> bool:
        targets = self._connection.targets
        if not (self._wait_for_ready and is_unanswered(error)):
            return False
        return repeat is Repeat.ON_EACH_REPLICA or (
            repeat is not Repeat.IF_REFUSED
            and len(targets) > 1
            and all(t.state is not grpc.ChannelConnectivity.READY for t in targets)
        )

    def _delay(self, error: Error, repeat: Repeat, failures: int) -> float:
        """Until the next attempt, which infinity rules out."""
        if repeat is Repeat.ON_EACH_TARGET:
            return 0 if failures < len(self._connection.targets) else math.inf
        if not may_repeat(error, repeat) or failures >= self._connection.max_attempts:
            return math.inf
        return (error.retry_delay or 0) + _backoff(failures)


def may_repeat(error: Error, repeat: Repeat) -> bool:
    return error.retry_delay is not None or (
        is_unanswered(error) and repeat is not Repeat.IF_REFUSED
    )


def is_unanswered(error: Error) -> bool:
    # A gRPC server that is shutting down cancels the calls that it has not begun.
    return error.code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
