"""A request as it was sent, indexed for the rules."""

from __future__ import annotations

from prompttest.wire.fields import expect
from prompttest.wire.outline import Link, Outline
from prompttest.wire.outlining import read_functions, read_items, text_or_none


def read_outline(outline: Outline) -> None:
    read_items(outline, outline.body.get("messages") or [])
    read_functions(outline, "toolConfig.tools")
    for index, item in enumerate(outline.items):
        if not isinstance(item.get("content"), list):
            expect(item.get("content"), list, f"messages[{index}].content")
    # A tool that Bedrock runs itself has its call and its result in the assistant's message.
    for index, block in outline.blocks:
        if isinstance(call := block.get("toolUse"), dict):
            if call.get("type") != "server_tool_use":
                id, name = text_or_none(call.get("toolUseId")), text_or_none(call.get("name"))
                outline.calls.append(Link(index, index, id, name))
        elif isinstance(result := block.get("toolResult"), dict) and outline.roles[index] == "user":
            outline.results.append(Link(index, index, text_or_none(result.get("toolUseId"))))
