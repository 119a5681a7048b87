"""Protocol Buffers by hand, where the library would copy a tensor's data.

It would copy the data into each message around it and twice more to serialize the
last, and twice to read it from a reply.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import grpc
import numpy as np
from google.protobuf.message import Message

from qconv import v1
from qconv._errors import Error

_MAX_MESSAGE_BYTES = 2**31 - 1
_VARINT, _LENGTH_DELIMITED = 0, 2
# Below this size, copies take less time than a walk over the fields.
_MIN_SPLIT_BYTES = 128 << 10
# Just below the largest block that glibc adapts its thresholds to.
_MAX_ADAPTING_BYTES = 31 << 20

# A serialized message in parts.
Pieces = list[bytes | memoryview]


class Reply(NamedTuple):
    message: v1.RunResponse
    # The data of the outputs that lie outside `message`, by position.
    data: Mapping[int, memoryview]


def _varint(value: int) -> bytes:
    head = bytearray()
    while value > 0x7F:
        head.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*head, value])


def field_header(number: int, size: int) -> bytes:
    """What precedes the bytes, or the message, in the field `number`."""
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(size)


@functools.cache
def _keep_heap_for(size_bits: int) -> None:
    """Spares each call the page faults of its messages and of gRPC's copies.

    glibc returns free memory to the kernel once it has twice the largest block
    that was ever freed, and a call frees more than twice its largest. So this frees
    a larger one, whose pages are never touched.
    """
    np.empty(min(2 << size_bits, _MAX_ADAPTING_BYTES), np.uint8)


def serialize(request: Message | Pieces) -> bytes:
    data = (
        b"".join(request) if isinstance(request, list) else request.SerializeToString()
    )
    if len(data) > _MAX_MESSAGE_BYTES:
        raise Error(
            grpc.StatusCode.RESOURCE_EXHAUSTED,
            f"request: got {len(data)} bytes, expected at most {_MAX_MESSAGE_BYTES}",
        )
    _keep_heap_for(len(data).bit_length())
    return data


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Returns it and its end."""
    value = shift = 0
    while (byte := data[at]) > 0x7F:
        value |= (byte & 0x7F) << shift
        shift += 7
        at += 1
    return value | byte << shift, at + 1


def _fields(data: bytes, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each delimited field's number, start, start of content and end."""
    while at < end:
        start, tag = at, data[at]
        value, at = _read_varint(data, at + 1)
        # No field of a reply or a tensor has a longer tag or another type.
        if tag & 0x87 == _LENGTH_DELIMITED and at + value <= end:
            yield tag >> 3, start, at, at + value
            at += value
        elif tag & 0x87 != _VARINT:
            raise ValueError("an unexpected field")


def _split(data: bytes) -> Reply:
    view, done = memoryview(data), 0
    others: Pieces = []
    heads: list[bytes] = []
    outputs = {}
    for number, start, content, end in _fields(data, 0, len(data)):
        if number != v1.RunResponse.OUTPUTS_FIELD_NUMBER:
            continue
        others.append(view[done:start])
        done = end
        if end - content >= _MIN_SPLIT_BYTES:
            # The server writes the data last.
            *_, (last, head_end, data_start, data_end) = _fields(data, content, end)
            if last == v1.Tensor.DATA_FIELD_NUMBER and data_end == end:
                outputs[len(heads)] = view[data_start:end]
                end = head_end
        heads.append(data[content:end])
    message = v1.RunResponse.FromString(b"".join([*others, view[done:]]))
    for head in heads:
        message.outputs.add().MergeFromString(head)
    return Reply(message, outputs)


def parse_reply(data: bytes) -> Reply:
    """Leaves large outputs where they are in `data`."""
    if len(data) >= _MIN_SPLIT_BYTES:
        _keep_heap_for(len(data).bit_length())
        try:
            return _split(data)
        except (IndexError, ValueError):
            pass  # The library reads it, or says what is wrong with it.
    return Reply(v1.RunResponse.FromString(data), {})
