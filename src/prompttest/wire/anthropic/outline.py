"""A request as it was sent, indexed for the rules."""

from __future__ import annotations

from prompttest.errors import WireError
from prompttest.wire.outline import Link, Outline
from prompttest.wire.outlining import read_functions, read_items, text_or_none


def read_outline(outline: Outline) -> None:
    read_items(outline, outline.body.get("messages"))
    read_functions(outline, "tools")
    # The API joins neighbours of one role into a turn.
    turns, turn, previous = [], 0, ""
    for index, role in enumerate(outline.roles):
        if outline.items[index].get("content") is None:
            raise WireError("expected text or a list, got None.", f"messages[{index}].content")
        turn += role != previous
        turns.append(turn)
        previous = role
    for index, block in outline.blocks:
        kind = block.get("type")
        if kind == "tool_use":
            name = text_or_none(block.get("name"))
            outline.calls.append(Link(index, turns[index], text_or_none(block.get("id")), name))
        elif kind == "tool_result":
            outline.results.append(
                Link(index, turns[index], text_or_none(block.get("tool_use_id")))
            )
