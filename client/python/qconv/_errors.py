"""The failure of a call."""

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc import error_details_pb2, status_pb2

from qconv import v1

_CODES = {code.value[0]: code for code in grpc.StatusCode}


def printable(text: str) -> str:
    """Escapes what a terminal would act on, such as ESC or a right-to-left mark."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Error(Exception):
    """The server's code and message, from the last attempt.

    `retry_delay` is in seconds, and is set if the server was busy. A
    RESOURCE_EXHAUSTED without it means "too big".
    """

    def __init__(
        self, code: grpc.StatusCode, message: str, retry_delay: float | None = None
    ) -> None:
        message = printable(message)
        super().__init__(code, message, retry_delay)
        self.code = code
        self.message = message
        self.retry_delay = retry_delay

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def _seconds(duration: Duration) -> float:
    return duration.ToNanoseconds() / 1e9


def from_rpc(failure: grpc.RpcError) -> Error:
    retry_delay = None
    trailers = dict(failure.trailing_metadata() or ())  # type: ignore[arg-type, var-annotated]
    status = status_pb2.Status.FromString(trailers.get("grpc-status-details-bin", b""))
    for detail in status.details:
        info = error_details_pb2.RetryInfo()
        if detail.Unpack(info):
            retry_delay = _seconds(info.retry_delay)
    return Error(failure.code(), failure.details() or "", retry_delay)


def from_stream(status: v1.StreamStatus) -> Error:
    return Error(
        _CODES.get(status.code, grpc.StatusCode.UNKNOWN),
        status.message,
        _seconds(status.retry_delay) if status.HasField("retry_delay") else None,
    )
