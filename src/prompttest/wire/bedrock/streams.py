"""Streamed replies: each block starts, grows by deltas and stops."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence

from prompttest.values import JsonObject, Request, ToolCall, dump_json
from prompttest.wire.deltas import added_up
from prompttest.wire.events import Event, pieces_of
from prompttest.wire.failures import error_message, failed_stream, unfinished_stream
from prompttest.wire.fields import expect
from prompttest.wire.frames import is_failure

# Bedrock adds this field to each event, to hide its length.
_PADDING = "p"


def join_events(events: Sequence[Event]) -> JsonObject:
    body: JsonObject = {}
    message: JsonObject = {"role": "assistant"}
    pieces: dict[int, list[JsonObject]] = {}
    for event in events:
        if is_failure(event):
            raise failed_stream(f"{event.name}: {error_message(event.data)}")
        match event.name:
            case "messageStart":
                message |= _fields(event)
            case "contentBlockStart" | "contentBlockDelta":
                fields = _fields(event)
                piece = fields["start" if event.name == "contentBlockStart" else "delta"]
                pieces.setdefault(fields["contentBlockIndex"], []).append(piece)
            case "messageStop" | "metadata":
                body |= _fields(event)
            case "contentBlockStop":
                pass
            case unknown:
                body.setdefault(str(unknown), []).append(event.data)
    if "stopReason" not in body:
        raise unfinished_stream()
    content = [block for index in sorted(pieces) if (block := _join_block(pieces[index]))]
    return {"output": {"message": message | {"content": content}}} | body


def _fields(event: Event) -> JsonObject:
    fields = expect(event.data, dict, str(event.name))
    return {key: value for key, value in fields.items() if key != _PADDING}


def _join_block(pieces: list[JsonObject]) -> JsonObject:
    citations = [piece["citation"] for piece in pieces if "citation" in piece]
    results = [piece["toolResult"] for piece in pieces if isinstance(piece.get("toolResult"), list)]
    others = (p for p in pieces if "citation" not in p and p.get("toolResult") not in results)
    block = added_up(others, _join_text)
    if citations:
        content = [{"text": block.pop("text", "")}]
        return block | {"citationsContent": {"content": content, "citations": citations}}
    match block:
        case {"toolUse": dict(call)}:
            call["input"] = ToolCall("", call.get("input", {})).arguments
        case {"toolResult": dict(result)}:
            result["content"] = [each for delta in results for each in delta]
        case {"reasoningContent": dict(said)} if "redactedContent" not in said:
            block["reasoningContent"] = {"reasoningText": {"text": ""} | said}
    return block


def _join_text(key: str, pieces: list[str]) -> str:
    if key in ("bytes", "redactedContent") and len(pieces) > 1:
        return base64.b64encode(b"".join(map(base64.b64decode, pieces))).decode()
    return "".join(pieces)


def split_reply(body: JsonObject, request: Request) -> list[Event]:
    message = body["output"]["message"]
    events = [Event({"role": message["role"]}, "messageStart")]
    for index, block in enumerate(message["content"]):
        place = {"contentBlockIndex": index}
        if start := _start(block):
            events.append(Event(place | {"start": start}, "contentBlockStart"))
        events += [Event(place | {"delta": each}, "contentBlockDelta") for each in _deltas(block)]
        events.append(Event(place, "contentBlockStop"))
    stop = {k: body[k] for k in ("stopReason", "additionalModelResponseFields") if k in body}
    metadata = {key: value for key, value in body.items() if key not in ("output", *stop)}
    return [*events, Event(stop, "messageStop"), Event(metadata, "metadata")]


def _start(block: JsonObject) -> JsonObject | None:
    for kind, streamed in (("toolUse", "input"), ("toolResult", "content"), ("image", "source")):
        if kind in block:
            return {kind: {key: value for key, value in block[kind].items() if key != streamed}}
    return None


def _deltas(block: JsonObject) -> Iterator[JsonObject]:
    match block:
        case {"text": text}:
            yield from ({"text": piece} for piece in pieces_of(text) or [""])
        case {"toolUse": {"input": arguments}}:
            text = arguments if isinstance(arguments, str) else dump_json(arguments)
            yield from ({"toolUse": {"input": piece}} for piece in pieces_of(text))
        case {"toolResult": {"content": content}}:
            yield {"toolResult": content}
        case {"image": {"source": source}}:
            yield {"image": {"source": source}}
        case {"reasoningContent": {"reasoningText": {"text": text, **signed}}}:
            yield from ({"reasoningContent": {"text": piece}} for piece in pieces_of(text) or [""])
            if signed:
                yield {"reasoningContent": signed}
        case {"citationsContent": {"content": content, "citations": citations}}:
            yield from content
            yield from ({"citation": citation} for citation in citations)
        case _:
            yield block


def text_in(event: Event) -> str:
    match event:
        case Event({"delta": {"text": str(text)}}, "contentBlockDelta"):
            return text
    return ""
