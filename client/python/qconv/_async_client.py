"""The calls of the API, for asyncio."""

import copy
from collections.abc import Awaitable
from typing import Self, TypeVar, Unpack

import grpc
from google.protobuf import wrappers_pb2
from google.protobuf.message import Message

from qconv import v1
from qconv._broadcast import Broadcast, Change, replica_that_lacks
from qconv._connection import ClientOptions, Connection, Target
from qconv._errors import Error
from qconv._model_files import load_model
from qconv._retries import CallOptions, Repeat, Retries
from qconv._runs.request import Inputs, Request, RunOptions, ServedModel
from qconv._runs.result import Result, to_result
from qconv._runs.run import Run
from qconv._shared.sharing import Sharing
from qconv._streams import AsyncStream
from qconv._transport import SERVICE, Suspending, Transport
from qconv._wire import Reply, parse_reply, serialize

_Reply = TypeVar("_Reply", bound=Message)

_RUN = f"{SERVICE}/Run"
# grpc.health.v1.HealthCheckResponse is one enum, and so reads as an Int32Value.
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_SERVING = 1


def _own_copy(model: v1.Model | bytes) -> v1.Model:
    """So that what is sent again later still has the same id."""
    if isinstance(model, v1.Model):
        return copy.deepcopy(model)
    if not isinstance(model, bytes):
        kind = type(model).__name__
        raise TypeError(f"model: got a {kind}, expected a v1.Model or bytes")
    return load_model(model)


def _check_served(model: ServedModel) -> None:
    if not isinstance(model, ServedModel):
        raise TypeError(f"model: got a {type(model).__name__}, expected a ServedModel")


class AsyncClient:
    """Client, with coroutines for methods. Cancelling one cancels its call."""

    def __init__(self, target: str, **options: Unpack[ClientOptions]) -> None:
        self._connection = Connection(target, options)
        self._transport: Transport = Suspending()
        self._sharing = Sharing(self._connection)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()
        self._sharing.pause()

    async def run(
        self,
        model: ServedModel | v1.Model,
        inputs: Inputs,
        *,
        timeout: float | None = None,
        wait_for_ready: bool = False,
        **options: Unpack[RunOptions],
    ) -> Result:
        retries = self._retries({"timeout": timeout, "wait_for_ready": wait_for_ready})

        run = Run(self._sharing, Request(model, inputs, **options))

        def attempt(target: Target) -> Awaitable[Reply]:
            async def exchange(request: bytes) -> Reply:
                arguments = retries.arguments()
                return parse_reply(
                    await self._transport.send(target, _RUN, request, arguments)
                )

            return run.attempt(exchange)

        async def resend() -> Reply:
            assert isinstance(model, ServedModel) and retries.last_target
            async with replica_that_lacks(
                model.info.id,
                retries.last_target,
                self._connection,
                self._transport,
                retries,
            ) as replica:
                return await retries.run(attempt, first=replica)

        return await run.send(
            lambda: retries.run(attempt), resend, self._transport, retries
        )

    def stream(self, **options: Unpack[CallOptions]) -> AsyncStream:
        return AsyncStream(self._connection, self._sharing, options)

    async def convolve(
        self,
        input: v1.Tensor,
        layer: v1.Conv | v1.BinaryConv,
        *,
        device: str = "",
        priority: v1.Priority = v1.PRIORITY_UNSPECIFIED,
        **options: Unpack[CallOptions],
    ) -> Result:
        request = v1.ConvolveRequest(input=input, device=device, priority=priority)
        if isinstance(layer, v1.BinaryConv):
            request.binary_conv.CopyFrom(layer)
        else:
            request.conv.CopyFrom(layer)
        retries = self._retries(options)
        reply = await self._call("Convolve", request, v1.ConvolveResponse, retries)
        reply.output.name = "output"
        message = v1.RunResponse(
            outputs=[reply.output], stats=reply.stats, warnings=reply.warnings
        )
        return to_result(Reply(message, {}), {})

    async def create_model(
        self, model: v1.Model | bytes, *, name: str = "", **options: Unpack[CallOptions]
    ) -> ServedModel:
        own = _own_copy(model)
        own.name = name or own.name
        request = serialize(v1.CreateModelRequest(model=own))
        # Without a name, replicas cannot disagree, and runs send what one lacks.
        change = Change("CreateModel", request, is_optional=not own.name)
        replies, warnings = await self._change(change, options)
        info = v1.ModelInfo.FromString(replies[0])
        info.warnings.extend(warnings)
        own.ClearField("name")
        return ServedModel(info, _definition=own)

    async def get_model(
        self, name: str = "", *, id: str = "", **options: Unpack[CallOptions]
    ) -> ServedModel:
        if bool(name) == bool(id):
            raise ValueError("name and id: got both or neither, expected one")
        request = v1.GetModelRequest(model_name=name or None, model_id=id or None)
        retries = self._retries(options)
        info = await self._call("GetModel", request, v1.ModelInfo, retries)
        return ServedModel(info, _name=name)

    async def list_models(self, **options: Unpack[CallOptions]) -> list[ServedModel]:
        retries = self._retries(options)
        request = v1.ListModelsRequest(page_size=1000)
        models: list[ServedModel] = []
        while True:
            page = await self._call(
                "ListModels", request, v1.ListModelsResponse, retries
            )
            models.extend(map(ServedModel, page.models))
            if not page.next_page_token:
                return models
            request.page_token = page.next_page_token

    async def set_model_name(
        self, model: ServedModel, name: str, **options: Unpack[CallOptions]
    ) -> v1.SetModelNameResponse:
        _check_served(model)
        request = serialize(v1.SetModelNameRequest(model_id=model.info.id, name=name))
        change = Change("SetModelName", request, Repeat.IF_REFUSED)
        replies, _ = await self._change(change, options)
        # A replica where the name has really moved knows the way back.
        return min(
            map(v1.SetModelNameResponse.FromString, replies),
            key=lambda reply: (
                reply.previous_model_id == model.info.id,
                not reply.previous_model_id,
            ),
        )

    async def delete_model(
        self, model: ServedModel, **options: Unpack[CallOptions]
    ) -> None:
        _check_served(model)
        if model._name:
            request = v1.DeleteModelRequest(model_name=model._name)
        else:
            request = v1.DeleteModelRequest(model_id=model.info.id)
        await self._change(
            Change("DeleteModel", serialize(request), Repeat.IF_REFUSED, removes=True),
            options,
        )

    async def get_server_info(self, **options: Unpack[CallOptions]) -> v1.ServerInfo:
        request, retries = v1.GetServerInfoRequest(), self._retries(options)
        return await self._call("GetServerInfo", request, v1.ServerInfo, retries)

    async def check_health(self, **options: Unpack[CallOptions]) -> None:
        retries = self._retries(options)

        async def ask(target: Target) -> None:
            arguments = retries.arguments()
            reply = await self._transport.send(target, _HEALTH_CHECK, b"", arguments)
            if wrappers_pb2.Int32Value.FromString(reply).value != _SERVING:
                raise Error(grpc.StatusCode.UNAVAILABLE, "the server is not serving")

        await retries.run(ask, Repeat.ON_EACH_TARGET)

    def _retries(self, options: CallOptions) -> Retries:
        return Retries(self._connection, self._transport.sleep, **options)

    async def _call(
        self,
        method: str,
        request: Message,
        reply_type: type[_Reply],
        retries: Retries,
    ) -> _Reply:
        reply = await self._send(method, serialize(request), retries)
        return reply_type.FromString(reply)

    async def _change(
        self, change: Change, options: CallOptions
    ) -> tuple[list[bytes], list[str]]:
        """Returns the reply of each replica, and warnings."""
        retries = self._retries(options)
        if self._connection.may_have_replicas:
            broadcast = Broadcast(self._connection, self._transport, retries, change)
            return await broadcast.run()
        reply = await self._send(change.method, change.request, retries, change.repeat)
        return [reply], []

    async def _send(
        self,
        method: str,
        data: bytes,
        retries: Retries,
        repeat: Repeat = Repeat.IF_UNANSWERED,
    ) -> bytes:
        path = f"{SERVICE}/{method}"

        def attempt(target: Target) -> Awaitable[bytes]:
            return self._transport.send(target, path, data, retries.arguments())

        return await retries.run(attempt, repeat)
