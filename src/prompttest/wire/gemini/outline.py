"""A request as it was sent, indexed for the rules."""

from __future__ import annotations

from collections.abc import Iterator

from prompttest.values import Json, JsonObject, Tool
from prompttest.wire.gemini.spelling import either
from prompttest.wire.outline import Link, Outline
from prompttest.wire.outlining import objects_in, read_items, text_or_none


def read_outline(outline: Outline) -> None:
    read_items(outline, _listed(outline.body.get("contents")), "parts")
    outline.roles = [role.lower() or "user" for role in outline.roles]
    for index, part in outline.blocks:
        if "text" in part and len(part) == 1:
            continue
        if either(part, "functionCall", "function_call"):
            outline.calls.append(Link(index, index, None))
        elif either(part, "functionResponse", "function_response"):
            outline.results.append(Link(index, index, None))
    outline.functions.extend(_declarations(outline.body))


def _declarations(body: JsonObject) -> Iterator[tuple[str, Tool]]:
    for group, tool in enumerate(objects_in(_listed(body.get("tools")), "tools")):
        for key in ("functionDeclarations", "function_declarations"):
            where = f"tools[{group}].{key}"
            for nth, declared in enumerate(objects_in(_listed(tool.get(key)), where)):
                name, schema = text_or_none(declared.get("name")) or "", declared.get("parameters")
                yield f"{where}[{nth}]", Tool(name, parameters=schema)


def _listed(value: Json) -> list[Json]:
    """Gemini takes a lone value where it has a list."""
    return value if isinstance(value, list) else [] if value is None else [value]
