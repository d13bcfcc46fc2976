"""AWS's binary event streams: https://smithy.io/2.0/aws/amazon-eventstream.html"""

from __future__ import annotations

import base64
import struct
from collections.abc import Iterator
from zlib import crc32

from prompttest.errors import WireError, brief
from prompttest.wire.events import CHUNK, Event, event_of, event_text

# A frame's length, its headers' length, and the checksum of those two.
_PRELUDE = struct.Struct(">III")
_STRING = 7
# By the code of a header's type. The others, bytes and strings, state their own length.
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def is_failure(event: Event) -> bool:
    """Whether an event reports an error, as `throttlingException` does."""
    return (event.name or "").endswith("Exception")


def write_frame(event: Event) -> bytes:
    """One event, framed."""
    kind = "exception" if is_failure(event) else "event"
    fields = {
        f":{kind}-type": event.name or "",
        ":content-type": "application/json",
        ":message-type": kind,
    }
    headers = b"".join(_header(name.encode(), value.encode()) for name, value in fields.items())
    payload = event_text(event).encode()
    if event.name == CHUNK:
        payload = b'{"bytes":"%s"}' % base64.b64encode(payload)
    lengths = struct.pack(">II", _PRELUDE.size + len(headers) + len(payload) + 4, len(headers))
    return _with_checksum(_with_checksum(lengths) + headers + payload)


def _header(name: bytes, value: bytes) -> bytes:
    return bytes([len(name)]) + name + struct.pack(">BH", _STRING, len(value)) + value


def _with_checksum(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(4)


def read_frames(data: bytes) -> Iterator[Event]:
    """The events in a stream's bytes."""
    start = 0
    while start < len(data):
        length = int.from_bytes(data[start : start + 4])
        frame = data[start : start + length]
        if len(frame) < max(length, _PRELUDE.size + 4):
            raise WireError(f"the stream ends inside the event at byte {start:,}")
        if crc32(frame[:-4]).to_bytes(4) != frame[-4:]:
            raise WireError(f"the event at byte {start:,} does not match its checksum")
        payload_starts = _PRELUDE.size + _PRELUDE.unpack_from(frame)[1]
        headers = dict(_read_headers(frame[_PRELUDE.size : payload_starts]))
        yield _event(headers, frame[payload_starts:-4].decode(errors="replace"))
        start += length


def _read_headers(data: bytes) -> Iterator[tuple[str, str]]:
    while data:
        name, data = data[1 : 1 + data[0]], data[1 + data[0] :]
        if data and data[0] in _FIXED_SIZES:
            data = data[1 + _FIXED_SIZES[data[0]] :]
        else:
            end = 3 + int.from_bytes(data[1:3])
            yield name.decode(errors="replace"), data[3:end].decode(errors="replace")
            data = data[end:]


def _event(headers: dict[str, str], payload: str) -> Event:
    if headers.get(":message-type") == "error":
        code = headers.get(":error-code", "").removesuffix("Exception")
        return Event({"message": headers.get(":error-message", "")}, f"{code}Exception")
    event = event_of(payload, headers.get(":event-type") or headers.get(":exception-type"))
    match event:
        case Event({"bytes": str(data)}, name) if name == CHUNK:
            try:
                return event_of(base64.b64decode(data).decode(), name)
            except ValueError:
                raise WireError(f"the chunk {brief(data)} is not text in base64") from None
    return event
