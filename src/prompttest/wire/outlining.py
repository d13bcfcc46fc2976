"""The steps that all formats take to fill in an `Outline`."""

from __future__ import annotations

from prompttest.errors import WireError
from prompttest.values import Json, JsonObject
from prompttest.wire.fields import expect
from prompttest.wire.outline import Outline


def read_items(outline: Outline, items: Json, content_key: str = "content") -> None:
    """Fill in the items, their roles and their blocks."""
    outline.items = objects_in(items, outline.key)
    roles, blocks = outline.roles, outline.blocks
    for index, item in enumerate(outline.items):
        role = item.get("role") or ""
        if type(role) is not str:
            expect(role, str, f"{outline.key}[{index}].role")
        roles.append(role)
        content = item.get(content_key)
        if type(content) is str or content is None:
            continue
        if not isinstance(content, list):
            where = f"{outline.key}[{index}].{content_key}"
            content = [content] if content_key == "parts" else expect(content, list, where)
        for nth, part in enumerate(content):
            if not isinstance(part, dict):
                expect(part, dict, f"{outline.key}[{index}].{content_key}[{nth}]")
            blocks.append((index, part))


def read_functions(outline: Outline, key: str) -> None:
    """Fill in the functions, from the request's tools, which the body has under `key`."""
    tools = outline.request.tools
    # Those of the old `functions` field come last.
    first_old = sum(not tool.properties.get("legacy") for tool in tools)
    for nth, tool in enumerate(tools):
        where = f"{key}[{nth}]" if nth < first_old else f"functions[{nth - first_old}]"
        if tool.is_function:
            outline.functions.append((where, tool))
        elif tool.properties.get("type") == "function":
            raise WireError("the function has no name where this format has it.", where)


def objects_in(value: Json, where: str) -> list[JsonObject]:
    """The value, if it is a list of objects."""
    for item in expect(value, list, where):
        if not isinstance(item, dict):
            expect(item, dict, f"{where}[{value.index(item)}]")
    return value  # type: ignore[no-any-return]


def text_or_none(value: Json) -> str | None:
    """An id or a name. One of another type counts as missing."""
    return value if isinstance(value, str) else None
