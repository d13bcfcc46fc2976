"""The `input` list."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from prompttest.values import (
    SPEAKERS,
    FunctionResultMessage,
    HumanMessage,
    Json,
    JsonObject,
    Message,
    MessageType,
)
from prompttest.values.pairing import result_of
from prompttest.wire.crossing import is_custom, labelled
from prompttest.wire.fields import expect, leftovers, with_properties
from prompttest.wire.openai_responses.assistant import (
    OpaqueItem,
    decode_assistant,
    encode_assistant,
    is_message,
)
from prompttest.wire.openai_responses.parts import FORMAT, decode_content, encode_part

_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_OWN_PARTS = ("input_text", "output_text", "input_image", "input_file")


def recognises(item: JsonObject) -> bool:
    match item:
        case {"type": "message", "role": _, "content": str()} | {"role": _, "phase": _}:
            return True
        case {"content": list(parts)} if any(
            isinstance(part, dict) and part.get("type") in _OWN_PARTS for part in parts
        ):
            return True
        case {"type": "reasoning"} | {"type": "message", "status": _}:
            return True
        case {"type": str()}:
            is_turn = "content" in item or "parts" in item
            return not is_turn and ("id" in item or "call_id" in item or "role" in item)
    return False


def decode_messages(items: Iterable[Json]) -> Iterator[tuple[int, Message]]:
    run: list[tuple[int, JsonObject]] = []
    for index, item in enumerate(items):
        if _is_assistant_item(expect(item, dict, f"input[{index}]")):
            run.append((index, item))
            continue
        if run:
            yield from _decode_run(run)
            run = []
        yield index, _decode_item(item, f"input[{index}]")
    yield from _decode_run(run)


def _is_assistant_item(item: JsonObject) -> bool:
    # A built-in tool's output counts too, so that nothing can part it from its call.
    if "role" in item:
        return bool(item["role"] == "assistant")
    return item.get("type") not in (*_OUTPUTS, "message") and ("type" in item or "id" in item)


def _decode_run(run: list[tuple[int, JsonObject]]) -> Iterator[tuple[int, Message]]:
    # One reply can hold several message items, but with reasoning or a call between them.
    starts = [
        nth
        for nth, (_, item) in enumerate(run)
        if nth == 0 or (is_message(item) and is_message(run[nth - 1][1]))
    ]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        yield run[start][0], decode_assistant(run[start:end], "input")


def _decode_item(item: JsonObject, where: str) -> Message:
    if (kind := item.get("type")) in _OUTPUTS:
        call = result_of(id=expect(item.get("call_id"), str, f"{where}.call_id"))
        output = item.get("output")
        if isinstance(output, list) and all(isinstance(p, dict) and "type" in p for p in output):
            output = decode_content(output, "tool", f"{where}.output")
        known = ("call_id", "output", "type" if kind == "function_call_output" else "")
        return FunctionResultMessage.of(output, "tool", leftovers(item, known, FORMAT), call=call)
    role = expect(item.get("role"), str, f"{where}.role")
    # An unknown role is kept, for the rules to report.
    message = SPEAKERS.get(role, HumanMessage)
    if not is_message(item):
        return message.of((OpaqueItem(item),), role)
    content = decode_content(item.get("content"), role, f"{where}.content")
    return message.of(content, role, leftovers(item, ("role", "content"), FORMAT))


def encode_messages(messages: Sequence[Message]) -> JsonObject:
    items: list[Json] = []
    for message in messages:
        if message.properties:
            message = labelled(message, FORMAT)
        is_assistant = message.message_type is MessageType.AI
        if isinstance(message, FunctionResultMessage):
            items.append(_encode_result(message))
        elif isinstance(message.content, str):
            item = {"role": "assistant" if is_assistant else message.role, "content": message.text}
            items.append(with_properties(item, message.properties, FORMAT))
        elif is_assistant:
            items += encode_assistant(message)
        else:
            items += _encode_parts(message)
    return {"input": items}


def _encode_result(message: FunctionResultMessage) -> JsonObject:
    is_text = isinstance(message.content, str) or message.is_data or not message.parts
    item = {
        "type": "custom_tool_call_output" if is_custom(message.call) else "function_call_output",
        "call_id": message.call.id,
        "output": message.text if is_text else [encode_part(p, "tool") for p in message.parts],
    }
    return with_properties(item, message.properties, FORMAT)


def _encode_parts(message: Message) -> list[Json]:
    whole = [part.data for part in message.parts if isinstance(part, OpaqueItem)]
    content = [encode_part(p, message.role) for p in message.parts if not isinstance(p, OpaqueItem)]
    item = with_properties({"role": message.role, "content": content}, message.properties, FORMAT)
    return whole if whole and not content else [*whole, item]
