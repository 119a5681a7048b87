"""From a target and credentials to gRPC channels, and which of them a call takes."""

import itertools
import json
import random
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias, TypedDict

import grpc

from qconv._errors import Error
from qconv._pem import checked_pem
from qconv._replicas import ADDRESS_LISTS, Replica, may_have_several

_OPTIONS = {
    # gRPC watches each server's health, and skips one that is NOT_SERVING.
    "grpc.service_config": json.dumps(
        {
            "loadBalancingConfig": [{"round_robin": {}}],
            "healthCheckConfig": {"serviceName": ""},
        }
    ),
    # The server's limits bound a reply; gRPC's default is 4 MiB.
    "grpc.max_receive_message_length": -1,
    # Otherwise every client of one target in the process shares one socket.
    "grpc.use_local_subchannel_pool": 1,
    # gRPC's defaults, 1 s growing to 120 s, notice a restarted server late.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 5000,
    # With gRPC's 30 s between lookups, a rolling update can replace every server
    # that the client knows.
    "grpc.dns_min_time_between_resolutions_ms": 1000,
}
_LOCAL = re.compile(r"(127\.0\.0\.1|localhost|\[::1\]):[0-9]*|unix(-abstract)?:.*")
_LOOPBACK_ADDRESSES = ("ipv4:127.", "ipv6:[::1]")

_Stub: TypeAlias = "grpc.UnaryUnaryMultiCallable[bytes, bytes]"


class ClientOptions(TypedDict, total=False):
    tls: bool
    tls_ca: str | bytes
    tls_cert: str | bytes
    tls_key: str | bytes
    token: str
    max_attempts: int
    shared_memory: bool


@dataclass(frozen=True, repr=False)
class _Settings:
    """Its errors never quote a token or a key."""

    tls: bool = False
    tls_ca: str | bytes = ""
    tls_cert: str | bytes = ""
    tls_key: str | bytes = ""
    token: str = ""
    max_attempts: int = 5
    shared_memory: bool = True

    def __post_init__(self) -> None:
        if self.max_attempts < 1:
            raise ValueError(
                f"max_attempts: got {self.max_attempts}, expected at least 1"
            )
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("tls_cert and tls_key: got one, expected both or neither")
        self._pems()
        if not re.fullmatch("[!-~]*", self.token):
            raise ValueError(
                "token: expected printable ASCII, with no spaces or line breaks"
            )

    def _pems(self) -> list[bytes | None]:
        """In the order of grpc.ssl_channel_credentials."""
        return [
            checked_pem("tls_ca", self.tls_ca, "CERTIFICATE"),
            checked_pem("tls_key", self.tls_key, "PRIVATE KEY"),
            checked_pem("tls_cert", self.tls_cert, "CERTIFICATE"),
        ]

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.tls_ca or self.tls_cert)

    def check(self, target: str) -> None:
        if not target:
            raise ValueError(
                "target: got an empty one, expected HOST:PORT or unix:PATH"
            )
        if self.token and not self.uses_tls and not _LOCAL.fullmatch(target):
            raise ValueError(
                f"token: it would travel to {target!r} in clear text; turn on TLS"
            )

    def open(self, target: str, authority: str = "") -> grpc.Channel:
        options = list(_OPTIONS.items())
        if authority:
            options.append(("grpc.default_authority", authority))
        if _LOCAL.fullmatch(target) or target.startswith(_LOOPBACK_ADDRESSES):
            # gRPC would send even these through $http_proxy.
            options.append(("grpc.enable_http_proxy", 0))
        if not self.uses_tls:
            return grpc.insecure_channel(target, options)
        credentials = grpc.ssl_channel_credentials(*self._pems())
        return grpc.secure_channel(target, credentials, options)


@dataclass(eq=False)
class Target:
    name: str
    channel: grpc.Channel
    # Watched only if there are several targets.
    state: grpc.ChannelConnectivity = grpc.ChannelConnectivity.CONNECTING
    _stubs: dict[str, _Stub] = field(default_factory=dict)

    def stub(self, method: str) -> _Stub:
        """For unary calls that take and return bytes."""
        if method not in self._stubs:
            self._stubs[method] = self.channel.unary_unary(method)
        return self._stubs[method]

    def set_state(self, state: grpc.ChannelConnectivity) -> None:
        self.state = state

    @property
    def usable(self) -> bool:
        """An idle channel connects only when it gets a call."""
        ready, idle = grpc.ChannelConnectivity.READY, grpc.ChannelConnectivity.IDLE
        return self.state in (ready, idle)


class Connection:
    """Thread-safe."""

    def __init__(self, target: str, options: ClientOptions) -> None:
        settings = _Settings(**options)
        self._settings = settings
        is_one = target.startswith(ADDRESS_LISTS)
        names = [target] if is_one else [name.strip() for name in target.split(",")]
        for name in names:
            settings.check(name)
        self.max_attempts = settings.max_attempts
        token = settings.token
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self.targets = [Target(name, settings.open(name)) for name in names]
        self.may_have_replicas = may_have_several(target)
        is_one_local_server = len(names) == 1 and bool(_LOCAL.fullmatch(target))
        self.may_share_memory = settings.shared_memory and is_one_local_server
        self._lock = threading.Lock()
        # The channels that `open` has made, and how many calls use each.
        self._opened: dict[Replica, Target] = {}
        self._users: Counter[Replica] = Counter()
        self.closed = threading.Event()
        # Or else clients that make one call would all choose the first target.
        self._turns = itertools.count(random.randrange(len(names)))
        if len(names) > 1:
            for each in self.targets:
                each.channel.subscribe(each.set_state, try_to_connect=True)

    def pick(self, failed: Target | None) -> Target:
        """The next of the most promising targets."""
        if len(self.targets) == 1:
            return self.targets[0]

        def rank(target: Target) -> int:
            if target.state is grpc.ChannelConnectivity.TRANSIENT_FAILURE:
                return 0
            return 1 if target is failed else 3 if target.usable else 2

        ranks = {target: rank(target) for target in self.targets}
        best = [target for target in ranks if ranks[target] == max(ranks.values())]
        return best[next(self._turns) % len(best)]

    @contextmanager
    def open(self, replica: Replica) -> Iterator[Target]:
        """A channel to `replica` alone, which lasts while any call uses it."""
        with self._lock:
            self.check_open()
            if replica not in self._opened:
                channel = self._settings.open(replica.target, replica.authority)
                self._opened[replica] = Target(replica.target, channel)
            self._users[replica] += 1
            target = self._opened[replica]
        try:
            yield target
        finally:
            with self._lock:
                self._users[replica] -= 1
                if not self._users[replica]:
                    del self._users[replica], self._opened[replica]
                    target.channel.close()

    def check_open(self) -> None:
        if self.closed.is_set():
            raise Error(grpc.StatusCode.CANCELLED, "the client is closed")

    def close(self) -> None:
        with self._lock:
            self.closed.set()
            targets = [*self.targets, *self._opened.values()]
        for target in targets:
            target.channel.close()
