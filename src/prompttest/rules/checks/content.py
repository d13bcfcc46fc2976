"""What messages hold."""

from __future__ import annotations

from collections.abc import Iterator

from prompttest.rules.rule import Check, Fault, Faults, Position
from prompttest.values import Json
from prompttest.wire.outline import Outline

RESPONSES_PARTS = ("input_text", "output_text", "input_image", "input_file")


def empty_lists(outline: Outline) -> Faults:
    for index, item in enumerate(outline.items):
        if item.get("content") == []:
            yield Fault(index, "the content is an empty list.", "Drop the message.")


def empty_assistants(outline: Outline) -> Faults:
    for index, item in enumerate(outline.items):
        if item.get("content") or item.get("tool_calls") or item["role"] != "assistant":
            continue
        if item.get("function_call"):
            cause = "the message's call is in the old function_call, which this API does not read."
            yield Fault(index, cause, "Use tool_calls and tool messages, as to_wire() writes them.")
        else:
            yield Fault(index, "an assistant message has neither content nor calls.", "Drop it.")


def null_contents(outline: Outline) -> Faults:
    for index, item in enumerate(outline.items):
        if item.get("content") is None and (role := outline.roles[index]) != "function":
            in_its_place = item.get("tool_calls") or item.get("function_call") or item.get("audio")
            if role != "assistant" or not in_its_place:
                cause = "the content is null or missing, and the message makes no call."
                yield Fault(index, cause, 'Send "" or drop the message.', not item.get("refusal"))


def foreign_parts(*types: str) -> Check:
    """The check that each part has a type, and none of these, which belong to other formats."""
    refused = (None, *types)

    def check(outline: Outline) -> Faults:
        for index, part in outline.blocks:
            if (kind := part.get("type")) in refused:
                what = "no type" if kind is None else f"another format's type {kind!r}"
                yield Fault(index, f"a part has {what}.", "Convert it, as to_wire() does.")

    return check


def empty_blocks(outline: Outline) -> Faults:
    for index, block in outline.blocks:
        if block.get("text") == "":
            yield Fault(index, "a text block is empty.", "Leave the block out.")


def empty_system_blocks(outline: Outline) -> Faults:
    for where, block in system_blocks(outline):
        if block.get("text") == "":
            yield Fault(where, "a block of system text is empty.", "Leave the block out.")


def system_blocks(outline: Outline) -> Iterator[tuple[Position, Json]]:
    """Each block of the field `system`, after its position."""
    if isinstance(system := outline.body.get("system"), list):
        for nth, block in enumerate(system):
            if isinstance(block, dict):
                yield f"system[{nth}]", block


def blank_messages(outline: Outline) -> Faults:
    for index, item in enumerate(outline.items):
        if is_whitespace(item["content"]):
            yield Fault(index, "the message is only whitespace.", "Drop it, or give it text.")


def is_whitespace(content: Json) -> bool:
    """Whether a content is some whitespace, as text or text blocks, and nothing else."""
    if isinstance(content, str):
        return content.isspace()
    found = False
    for block in content if isinstance(content, list) else ():
        text = block.get("text") if isinstance(block, dict) else None
        if not isinstance(text, str) or (text and not text.isspace()):
            return False
        found = found or bool(text)
    return found


def media_outside_user(outline: Outline) -> Faults:
    for index, block in outline.blocks:
        is_media = "image_url" in block or "image" in block or "document" in block
        if is_media and outline.roles[index] != "user":
            cause = f"a message with the role {outline.roles[index]!r} holds an image or document."
            yield Fault(index, cause, "Send it in a user message after this one.")


def json_word(outline: Outline) -> Faults:
    request = outline.request
    if request.output is None or request.output.schema is not None:
        return
    match outline.body:
        case {"response_format": {"type": "json_object"}}:
            where = "response_format"
        case {"text": {"format": {"type": "json_object"}}}:
            where = "text.format"
        case _:
            return
    placed = zip(request.origins, request.messages, strict=True)
    if not any(origin is not None and "json" in each.text.lower() for origin, each in placed):
        cause = f"json_object is asked for, but nothing in {outline.key!r} has the word 'json'."
        yield Fault(where, cause, "Ask for JSON in one of the messages.")
