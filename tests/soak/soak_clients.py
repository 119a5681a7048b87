"""The clients of the soak test. Each runs in a process of its own."""

import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TypeAlias

import grpc
import numpy as np
import soak_models
from soak_models import INPUTS, KERNEL, NAME, request

import qconv
from qconv import v1

_Call: TypeAlias = "grpc.Future[bytes]"
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),
]
# What a right server may answer under overload.
GOOD_OUTCOMES = {"ok", "overload", "DEADLINE_EXCEEDED", "cancelled"}


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    # The output pixels of right replies.
    work: int = 0
    latencies: list[float] = field(default_factory=list)

    def count(self, call: _Call, is_right: Callable[[bytes], bool]) -> bool:
        """Waits for the call, and tells whether its reply is right."""
        try:
            outcome = "ok" if is_right(call.result()) else "WRONG"
        except grpc.FutureCancelledError:
            outcome = "cancelled"
        except grpc.RpcError as error:
            # Only a refusal that can be retried has details.
            keys = dict(error.trailing_metadata())  # type: ignore[arg-type,var-annotated]
            outcome = (
                "overload" if "grpc-status-details-bin" in keys else error.code().name
            )
        self.outcomes[outcome] += 1
        return outcome == "ok"


def _channel(target: str) -> grpc.Channel:
    return grpc.insecure_channel(target, _OPTIONS)


def _start(
    channel: grpc.Channel,
    message: bytes,
    timeout: float,
    method: str = "qconv.v1.ConvService/Run",
) -> _Call:
    send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(f"/{method}")
    return send.future(message, timeout=timeout)


def _is_all(value: int) -> Callable[[bytes], bool]:
    return lambda reply: bool(
        (qconv.to_array(v1.RunResponse.FromString(reply).outputs[0]) == value).all()
    )


class _Work:
    """One request to the working model, of a random size and priority."""

    def __init__(
        self, channel: grpc.Channel, ids: Sequence[str], rng: np.random.Generator
    ) -> None:
        height, width = map(int, rng.integers(KERNEL + 8, KERNEL + 72, 2))
        self.pixels = (height - KERNEL + 1) * (width - KERNEL + 1)
        self._ids = ids
        self._rows = rng.integers(-128, 128, (height, INPUTS), dtype=np.int8)
        image = np.broadcast_to(self._rows[None, :, None], (1, height, width, INPUTS))
        message = request(
            NAME, image, v1.PRIORITY_LOW if rng.random() < 0.4 else v1.PRIORITY_NORMAL
        )
        self._inspects = rng.random() < 0.1
        if self._inspects:
            message.inspection.tensors.append("inner")
        self.call = _start(channel, message.SerializeToString(), timeout=2)

    def is_right(self, data: bytes) -> bool:
        reply, inner = v1.RunResponse.FromString(data), ~self._rows
        rows = soak_models.expected_rows(self._ids.index(reply.model_id), inner)
        if (
            self._inspects
            and (qconv.to_array(reply.tensors[0]) != inner[:, None]).any()
        ):
            return False
        return bool((qconv.to_array(reply.outputs[0]) == rows[:, None]).all())


def work(
    target: str, ids: Sequence[str], seed: int, seconds: float, rate: float | None
) -> Tally:
    """Sends at `rate` and cancels some calls, or else keeps three in flight."""
    tally, rng = Tally(), np.random.default_rng(seed)
    waiting: list[_Work] = []

    def collect(one: _Work) -> None:
        waiting.remove(one)
        tally.work += one.pixels * tally.count(one.call, one.is_right)

    with _channel(target) as channel:
        due = time.monotonic()
        end = due + seconds
        while time.monotonic() < end:
            waiting.append(_Work(channel, ids, rng))
            if rate is not None:
                due += rng.exponential(1 / rate)
                time.sleep(max(due - time.monotonic(), 0))
                if rng.random() < 0.05:
                    waiting[rng.integers(len(waiting))].call.cancel()
                for one in [one for one in waiting if one.call.done()]:
                    collect(one)
            elif len(waiting) == 3:
                collect(waiting[0])
        for one in waiting:
            one.call.cancel()
    return tally


def urgent_calls(target: str, seconds: float) -> Tally:
    """Times a one-pixel call of high priority, fifty times a second."""
    tally = Tally()
    message = request(
        "small", np.full((1, 1, 1, 1), 7, np.int8), v1.PRIORITY_HIGH
    ).SerializeToString()
    with _channel(target) as channel:
        send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
            "/qconv.v1.ConvService/Run"
        )
        end = time.monotonic() + seconds
        while (start := time.monotonic()) < end:
            try:
                reply = send(message, timeout=5)
                tally.latencies.append(time.monotonic() - start)
                tally.outcomes["ok" if _is_all(7)(reply) else "WRONG"] += 1
            except grpc.RpcError as error:
                tally.outcomes[f"urgent call: {error.code().name}"] += 1
            time.sleep(0.02)
    return tally


def keep_house(target: str, ids: Sequence[str], seconds: float) -> Tally:
    """Checks health on new connections, as Kubernetes does, and moves the name."""
    tally, end = Tally(), time.monotonic() + seconds
    with qconv.Client(target) as admin:
        models = [admin.get_model(id=each) for each in ids]
        while time.monotonic() < end:
            with _channel(target) as channel:
                call = _start(channel, b"", 3, "grpc.health.v1.Health/Check")
                serving = call.exception() is None and call.result() == b"\x08\x01"
            tally.outcomes["ok" if serving else "failed health check"] += 1
            models.reverse()
            admin.set_model_name(models[0], NAME, timeout=10)
            time.sleep(0.5)
    return tally


def burst(target: str, then: signal.Signals | None = None) -> Tally:
    """Sends 4K frames on many connections at once, and may die in the middle."""
    tally = Tally()
    message = request(
        "frames", np.ones((1, 2160, 3840, 3), np.int8)
    ).SerializeToString()
    with ExitStack() as stack:
        calls = [
            _start(stack.enter_context(_channel(target)), message, 30)
            for _ in range(24)
        ]
        if then is not None:
            os.kill(os.getpid(), then)
        for call in calls:
            tally.count(call, _is_all(3))
    return tally


def stop_reading(target: str) -> None:
    """Asks for more replies than the server may hold, and stops."""
    message = request("wide", np.ones((1, 64, 64, 1), np.int8)).SerializeToString()
    with _channel(target) as channel:
        grpc.channel_ready_future(channel).result(10)
        calls = [_start(channel, message, 60) for _ in range(40)]
        time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGSTOP)
        del calls


def large_layers(target: str, seed: int) -> Tally:
    """Convolves with layers that pack to far more than their messages."""
    tally, rng = Tally(), np.random.default_rng(seed)
    image = qconv.from_array(np.ones((1, 1, 1, 512), np.int8), v1.LAYOUT_NHWC)

    def start(channel: grpc.Channel) -> _Call:
        weights = np.ones((256, 81, 81, 2), np.int8)
        weights[:, 0, 0] = rng.integers(-128, 128, (256, 2))
        conv = v1.Conv(
            weights=qconv.from_array(weights, v1.LAYOUT_OHWI),
            window=v1.Window(pads=[40] * 4),
            groups=256,
        )
        message = v1.ConvolveRequest(input=image, conv=conv).SerializeToString()
        return _start(channel, message, 30, "qconv.v1.ConvService/Convolve")

    with _channel(target) as channel:
        for call in [start(channel) for _ in range(8)]:
            tally.count(
                call,
                lambda reply: (
                    set(v1.ConvolveResponse.FromString(reply).output.data) == {2}
                ),
            )
    return tally
