"""The formats by name, and the functions that work for all of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import cast

from prompttest.errors import WireError, brief, cause_of
from prompttest.values import (
    Format,
    JsonObject,
    Message,
    MessageType,
    Reply,
    Request,
    load_json,
    to_jsonable,
)
from prompttest.values.pairing import with_call_ids, with_results_linked
from prompttest.wire.codec import Codec, Settings
from prompttest.wire.events import FRAMES_TYPE, Event, read_sse, write_sse
from prompttest.wire.failures import failed_reply
from prompttest.wire.fields import expect, is_foreign_marker, merged
from prompttest.wire.frames import read_frames, write_frame
from prompttest.wire.traits import module_name, traits_of

# What indexing into JSON of the wrong shape raises.
_WRONG_SHAPE = (AttributeError, LookupError, RecursionError, TypeError)
_SHOWN_CHARACTERS = 300
_KEEP_ALIVE = (None, "", "ping", "keep-alive", "keepalive")


@cache
def codec_for(format: str) -> Codec:
    """A format's functions."""
    return cast(Codec, import_module(module_name(format, "codec")))


def parse_request(
    body: JsonObject | str | bytes,
    format: Format,
    model: str | None = None,
    *,
    stream: bool = False,
) -> Request:
    """Read a request's body. Give `model` and `stream` where they travel in the URL instead."""
    codec = codec_for(format)
    if isinstance(body, str | bytes):
        try:
            body = load_json(body)
        except ValueError as error:
            raise WireError(f"expected JSON, got {brief(body)} ({error}).", "body") from None
    try:
        request = codec.decode_request(expect(body, dict, "body"), model)
    except _WRONG_SHAPE as error:
        raise WireError(
            f"is not in the {format} format ({error!r}): {brief(body)}", "body"
        ) from error
    request.messages[:] = with_results_linked(request.messages)
    return replace(request, stream=True) if stream and not request.stream else request


def encode_messages(messages: Sequence[Message], format: Format) -> JsonObject:
    """The message fields of a body."""
    codec = codec_for(format)
    if any(type(message.content) is tuple for message in messages):
        messages = list(_without_foreign_markers(messages, format))
    return codec.encode_messages(with_call_ids(messages))


def _without_foreign_markers(messages: Sequence[Message], format: Format) -> Iterator[Message]:
    for message in messages:
        parts = message.content if type(message.content) is tuple else ()
        kept = tuple(part for part in parts if not is_foreign_marker(part, format))
        if len(kept) == len(parts):
            yield message
        elif kept or message.message_type is MessageType.TOOL:
            yield message.with_content(kept)


def sdk_arguments(messages: Sequence[Message], format: Format) -> JsonObject:
    """The same fields as the provider's SDK takes them, which for boto3 means raw bytes."""
    fields = encode_messages(messages, format)
    for_sdk = getattr(codec_for(format), "for_sdk", None)
    return cast(JsonObject, for_sdk(fields)) if for_sdk else fields


def encode_request(messages: Sequence[Message], format: Format, settings: Settings) -> JsonObject:
    """A whole body."""
    return merged(encode_messages(messages, format), codec_for(format).encode_settings(settings))


def build_request(messages: Sequence[Message], format: Format, settings: Settings) -> Request:
    """The request that the provider would receive, sharing nothing that its sender can change."""
    body = to_jsonable(encode_request(messages, format, settings))
    return parse_request(body, format, settings.model, stream=settings.stream)


def settings_of(options: JsonObject, *, model: str | None, stream: bool = False) -> Settings:
    """The settings that the keywords of `Client.complete` ask for."""
    params = {"model": model, **options}
    named = {
        key: params.pop(key) for key in ("model", "tools", "tool_choice", "output") if key in params
    }
    return Settings(**named, stream=stream, params=params)


def parse_reply(text: str | bytes | JsonObject, format: Format) -> Reply:
    """Read a response's body, streamed or not."""
    codec = codec_for(format)
    try:
        found = text if isinstance(text, dict) else _body_or_events(text)
        body = found if isinstance(found, dict) else codec.join_events(_without_keep_alives(found))
        if body.get("error") or body.get("object") == "error":
            raise failed_reply(body)
        return codec.decode_reply(body)
    except (ValueError, *_WRONG_SHAPE) as error:
        cause = cause_of(error).rstrip(".")
        raise WireError(
            f"Cannot read this {format} reply: {cause}. It was: {_excerpt(text)}"
        ) from error


def frame_events(events: Sequence[Event], format: Format) -> list[bytes]:
    """A stream's events as the chunks that the provider sends."""
    return framed(events, traits_of(format).stream_type)


def framed(events: Sequence[Event], content_type: str) -> list[bytes]:
    """Events as the chunks of a response that has this type."""
    return list(map(write_frame if FRAMES_TYPE in content_type else write_sse, events))


def _body_or_events(data: str | bytes) -> JsonObject | list[Event]:
    # A binary frame opens with its length, in four bytes of which the first is never needed.
    if isinstance(data, bytes) and data.startswith(b"\0"):
        return list(read_frames(data))
    text = data.decode("utf-8-sig") if isinstance(data, bytes) else data.removeprefix("\ufeff")
    if text.lstrip().startswith("{"):
        return cast(JsonObject, load_json(text))
    if events := _events_in(text):
        return events
    raise WireError("it is neither a JSON object nor a stream of events")


def _without_keep_alives(events: list[Event]) -> list[Event]:
    """Proxies send events of their own, to keep a connection open."""
    return [event for event in events if event.name != "ping" and event.data not in _KEEP_ALIVE]


def _events_in(text: str) -> list[Event]:
    # Without `alt=sse`, Gemini streams one JSON list.
    is_list = text.lstrip().startswith("[")
    return list(map(Event, load_json(text)) if is_list else read_sse(text))


def _excerpt(data: object) -> str:
    shown = repr(data)
    if len(shown) <= 2 * _SHOWN_CHARACTERS:
        return shown
    return f"{shown[:_SHOWN_CHARACTERS]} ... {shown[-_SHOWN_CHARACTERS:]}"
