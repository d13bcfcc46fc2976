"""The events of a streamed reply, and their framing as server-sent events."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from prompttest.values import Json, load_json

SSE_TYPE = "text/event-stream"
FRAMES_TYPE = "application/vnd.amazon.eventstream"
CHUNK = "chunk"
"""The name under which Bedrock's InvokeModel passes on each of a model's own events."""

# Not `splitlines`: JSON strings may hold U+2028 and the like unescaped.
_LINE_END = re.compile(r"\r\n|\r|\n")
_WORD = re.compile(r"\s*\S+|\s+")


class Event(NamedTuple):
    """One event. `data` is parsed JSON, or the text itself where it is not JSON (`[DONE]`)."""

    data: Json
    name: str | None = None


DONE = Event("[DONE]")
"""The last event of OpenAI's streams."""


def event_of(data: str, name: str | None = None) -> Event:
    """The event with this text as its data."""
    try:
        parsed = load_json(data)
    except ValueError:
        return Event("[DONE]" if data.strip() == "[DONE]" else data, name)
    # A JSON string keeps its quotes, or it could not be told from text.
    return Event(data if isinstance(parsed, str) else parsed, name)


def event_text(event: Event) -> str:
    """The inverse of `event_of`."""
    data = event.data
    return data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))


def read_sse(text: str) -> Iterator[Event]:
    """The events in a stream's text. Comments, ids and retry times are not events."""
    name: str | None = None
    data: list[str] = []
    for line in (*_LINE_END.split(text), ""):
        field, _, value = line.partition(":")
        if not line:
            if data:
                yield event_of("\n".join(data), name)
            name, data = None, []
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")


def write_sse(event: Event) -> bytes:
    """One event, framed."""
    head = "" if event.name is None else f"event: {event.name}\n"
    lines = event_text(event).replace("\n", "\ndata: ")
    return f"{head}data: {lines}\n\n".encode()


def pieces_of(text: str) -> list[str]:
    """Text cut about as a model would stream it."""
    return _WORD.findall(text)
