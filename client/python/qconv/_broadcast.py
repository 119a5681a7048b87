"""Requests that go to every replica, each over a connection of its own."""

import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import grpc

from qconv import v1
from qconv._connection import Connection, Target
from qconv._errors import Error
from qconv._replicas import Replica, find_replicas, may_have_several
from qconv._retries import Repeat, Retries, is_unanswered, may_repeat
from qconv._transport import SERVICE, Transport
from qconv._wire import serialize

# A run waits this long at most for a replica to say whether it holds a model.
_SEARCH_SECONDS = 1.0


@dataclass(frozen=True)
class Change:
    """A request that creates, names or deletes a model."""

    method: str
    request: bytes
    repeat: Repeat = Repeat.IF_UNANSWERED
    # Whether NOT_FOUND from a replica means that it has nothing left to do.
    removes: bool = False
    # Whether unreachable replicas are worth only a warning.
    is_optional: bool = False


@dataclass(frozen=True)
class _Outcome:
    replica: Replica
    reply: bytes | Error
    # False if the replica could not be reached, and so has not seen the change.
    was_sent: bool = True


class Broadcast:
    """Makes one change on every replica, or says which it missed."""

    def __init__(
        self,
        connection: Connection,
        transport: Transport,
        retries: Retries,
        change: Change,
    ) -> None:
        self._connection = connection
        self._transport = transport
        self._retries = retries
        self._change = change
        self._outcomes: list[_Outcome] = []

    async def run(self) -> tuple[list[bytes], list[str]]:
        """Returns the replies, of which there is at least one, and warnings."""
        ending = None
        try:
            await self._retries.run(lambda _: self._round(), Repeat.ON_EACH_REPLICA)
        except Error as error:
            if not self._outcomes:
                raise
            ending = error
        missed = self._missed()
        if missed and not self._is_enough():
            raise self._failure(ending)
        replies = [o.reply for o in self._outcomes if isinstance(o.reply, bytes)]
        if not replies:  # No replica had what was to be removed.
            raise next(e for o, e in self._errors() if o.was_sent)
        return replies, [self._report()] if missed else []

    async def _round(self) -> None:
        """Visits each replica that is left. Raises an error that another may cure."""
        # Looked up each time, as replicas come and go while a change waits.
        lists = await self._transport.gather(
            self._transport.call(find_replicas, target.name)
            for target in self._connection.targets
        )
        settled = [o for o in self._outcomes if not self._may_repeat(o)]
        left = {replica.address: replica for each in lists for replica in each}
        for outcome in settled:
            left.pop(outcome.replica.address, None)
        visited = await self._transport.gather(map(self._visit, left.values()))
        self._outcomes = settled + visited
        missed = self._missed()
        curable = all(self._may_repeat(outcome) for outcome, _ in missed)
        if missed and curable and not self._is_enough():
            raise missed[0][1]

    async def _visit(self, replica: Replica) -> _Outcome:
        async def send(target: Target, method: str, request: bytes) -> bytes | Error:
            arguments = self._retries.arguments() | {"wait_for_ready": False}
            return await _try(self._transport, target, method, request, arguments)

        with self._connection.open(replica) as target:
            # A harmless call first tells "not reached" from "the reply was lost".
            reply = await send(target, "GetServerInfo", b"")
            if isinstance(reply, Error) and (
                is_unanswered(reply) or reply.code is grpc.StatusCode.DEADLINE_EXCEEDED
            ):
                return _Outcome(replica, reply, was_sent=False)
            reply = await send(target, self._change.method, self._change.request)
            return _Outcome(replica, reply)

    def _may_repeat(self, outcome: _Outcome) -> bool:
        return isinstance(outcome.reply, Error) and (
            not outcome.was_sent or may_repeat(outcome.reply, self._change.repeat)
        )

    def _errors(self) -> list[tuple[_Outcome, Error]]:
        return [(o, o.reply) for o in self._outcomes if isinstance(o.reply, Error)]

    def _is_unused_family(self, replica: Replica) -> bool:
        """Servers with an IPv4 and an IPv6 address often answer at only one kind."""
        answered = {
            outcome.replica.is_ipv6
            for outcome in self._outcomes
            if outcome.was_sent and outcome.replica.authority == replica.authority
        }
        return bool(replica.authority) and answered == {not replica.is_ipv6}

    def _missed(self) -> list[tuple[_Outcome, Error]]:
        return [
            (outcome, error)
            for outcome, error in self._errors()
            if not (self._change.removes and error.code is grpc.StatusCode.NOT_FOUND)
            and not self._is_unused_family(outcome.replica)
        ]

    def _is_enough(self) -> bool:
        return (
            self._change.is_optional
            and any(isinstance(outcome.reply, bytes) for outcome in self._outcomes)
            and not any(outcome.was_sent for outcome, _ in self._missed())
        )

    def _reached(self) -> list[str]:
        missed = [outcome for outcome, _ in self._missed()]
        sent = [o for o in self._outcomes if o.was_sent and o not in missed]
        return [outcome.replica.address for outcome in sent]

    def _report(self) -> str:
        missed = [f"{o.replica.address} ({error})" for o, error in self._missed()]
        reached = ", ".join(self._reached()) or "no replica"
        return f"missed {', '.join(missed)}; reached {reached}"

    def _failure(self, ending: Error | None) -> Error:
        missed = self._missed()
        _, cause = min(missed, key=lambda miss: self._may_repeat(miss[0]))
        # What every replica says alike is about the request, not about them.
        alike = all(error.args == cause.args for _, error in missed)
        message = cause.message if alike and not self._reached() else self._report()
        return Error((ending or cause).code, message, cause.retry_delay)


async def _try(
    transport: Transport,
    target: Target,
    method: str,
    request: bytes,
    arguments: dict[str, object],
) -> bytes | Error:
    try:
        return await transport.send(target, f"{SERVICE}/{method}", request, arguments)
    except Error as error:
        return error


@asynccontextmanager
async def replica_that_lacks(
    model_id: str,
    target: Target,
    connection: Connection,
    transport: Transport,
    retries: Retries,
) -> AsyncIterator[Target]:
    """Gives one of the addresses of `target` without the model, or else `target`.

    gRPC does not say which address a call took, and gives the next call to another.
    """
    request = serialize(v1.GetModelRequest(model_id=model_id))

    async def lacks(replica: Replica) -> bool:
        arguments = retries.arguments() | {"wait_for_ready": False}
        arguments["timeout"] = min(
            arguments["timeout"] or _SEARCH_SECONDS, _SEARCH_SECONDS
        )
        with connection.open(replica) as alone:
            reply = await _try(transport, alone, "GetModel", request, arguments)
        return isinstance(reply, Error) and reply.code is grpc.StatusCode.NOT_FOUND

    lacking = []
    if may_have_several(target.name):
        replicas = await transport.call(find_replicas, target.name)
        if len(replicas) > 1:
            answers = await transport.gather(map(lacks, replicas))
            lacking = [r for r, yes in zip(replicas, answers, strict=True) if yes]
    if lacking:
        with connection.open(random.choice(lacking)) as alone:
            yield alone
    else:
        yield target
