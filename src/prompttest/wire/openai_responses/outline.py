"""A request as it was sent, indexed for the rules."""

from __future__ import annotations

from prompttest.errors import WireError
from prompttest.wire.outline import Link, Outline
from prompttest.wire.outlining import read_functions, read_items, text_or_none


def read_outline(outline: Outline) -> None:
    if not outline.body.keys() & {"input", "prompt", "previous_response_id", "conversation"}:
        raise WireError("there is none, and no stored prompt or conversation either.", "input")
    given = outline.body.get("input") or []
    read_items(outline, [{"role": "user", "content": given}] if isinstance(given, str) else given)
    read_functions(outline, "tools")
    outline.output_key = "text.format"
    # An output may stand anywhere, so all calls make one turn.
    for index, item in enumerate(outline.items):
        kind = item.get("type")
        if kind in ("function_call", "custom_tool_call"):
            name = text_or_none(item.get("name")) if kind == "function_call" else None
            outline.calls.append(Link(index, 0, text_or_none(item.get("call_id")), name))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            outline.results.append(Link(index, 1, text_or_none(item.get("call_id"))))
