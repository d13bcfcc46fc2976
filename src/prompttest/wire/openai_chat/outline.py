"""A request as it was sent, indexed for the rules."""

from __future__ import annotations

from prompttest.errors import WireError
from prompttest.wire.outline import Link, Outline
from prompttest.wire.outlining import objects_in, read_functions, read_items, text_or_none


def read_outline(outline: Outline) -> None:
    read_items(outline, outline.body.get("messages"))
    read_functions(outline, "tools")
    outline.output_key = "response_format"
    turn, previous = 0, ""
    for index, item in enumerate(outline.items):
        role = outline.roles[index]
        if role == "tool":
            turn += previous != "tool"
            outline.results.append(Link(index, turn, text_or_none(item.get("tool_call_id"))))
        else:
            turn += 1
            if calls := item.get("tool_calls"):
                for call in objects_in(calls, f"messages[{index}].tool_calls"):
                    function = call.get("function")
                    name = function.get("name") if isinstance(function, dict) else None
                    outline.calls.append(
                        Link(index, turn, text_or_none(call.get("id")), text_or_none(name))
                    )
        if "toolCalls" in item or "toolCallId" in item:
            raise WireError(
                "toolCalls and toolCallId are spelt tool_calls and tool_call_id on the wire.",
                f"messages[{index}]",
            )
        previous = role
