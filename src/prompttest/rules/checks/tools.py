"""The tools offered, and the choice among them."""

from __future__ import annotations

import re

from prompttest.errors import brief
from prompttest.rules.rule import Check, Fault, Faults, Position
from prompttest.wire.outline import Outline


def tool_names(pattern: str, wanted: str, *, in_calls: bool = True) -> Check:
    """The check that each function's name matches `pattern`, which `wanted` puts in words."""
    fits = re.compile(pattern, re.DOTALL).fullmatch

    def fault(at: Position, name: str) -> Fault:
        return Fault(at, f"the tool name {brief(name)} is not {wanted}.", "Rename the tool.")

    def check(outline: Outline) -> Faults:
        for where, tool in outline.functions:
            if not fits(tool.name):
                yield fault(where, tool.name)
        for call in outline.calls if in_calls else ():
            if call.name is not None and not fits(call.name):
                yield fault(call, call.name)

    return check


plain_names = tool_names(r"[A-Za-z0-9_-]+", "made of ASCII letters, digits, _ and -")
short_names = tool_names(r".{0,64}", "within 64 characters")


def empty_tools(outline: Outline) -> Faults:
    if outline.body.get("tools") == []:
        yield Fault("tools", "the list is empty.", "Leave the field out.")


def forced_tool(outline: Outline, why: str, or_else: str = "", *, sure: bool = True) -> Faults:
    """A fault if the request makes the model call a tool."""
    choice = outline.request.tool_choice
    if choice is not None and choice.mode == "required":
        fix = f"Use the choice 'auto' and ask for the tool in the prompt{or_else}."
        yield Fault("tool_choice", f"a tool call is forced, which {why}.", fix, sure)
