"""Taking wire objects apart, and putting them together, without losing a field."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, TypeVar

from prompttest.errors import UsageError, WireError, brief
from prompttest.values import NO_PROPERTIES, Format, Json, JsonObject, OpaquePart, Part, Properties
from prompttest.wire.crossing import came_from, marked
from prompttest.wire.traits import in_any_format, traits_of

T = TypeVar("T")

_JSON_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


def expect(value: Json, kind: type[T], where: str) -> T:
    """The value, if it is of the JSON type that the format requires there."""
    if not isinstance(value, kind):
        hint = " Send data as text, with json.dumps." if _is_data(value, kind, where) else ""
        raise WireError(f"expected {_JSON_NAMES[kind]}, got {brief(value)}.{hint}", where)
    return value


def _is_data(value: Json, kind: type, where: str) -> bool:
    """Whether this looks like what a tool returned, put in where its text belongs."""
    is_part = isinstance(value, dict) and value.keys() & {"type", "text", "json"}
    is_content = kind is not dict and where.endswith((".content", ".output"))
    return is_content and isinstance(value, dict | int | float) and not is_part


def leftovers(
    source: JsonObject, known: Collection[str], format: Format, /, **nested: Collection[str]
) -> Mapping[str, Any]:
    """The fields of `source` beyond the `known`, and beyond those named in its `nested` objects.

    >>> part = {"type": "image_url", "image_url": {"url": "u", "detail": "low"}}
    >>> leftovers(part, {"type"}, "openai-chat", image_url={"url"})
    {'image_url': {'detail': 'low'}}
    """
    rest = Properties()
    for key, value in source.items():
        if key in nested:
            if inner := {k: v for k, v in value.items() if k not in nested[key]}:
                rest[key] = inner
        elif key not in known:
            rest[key] = value
    if not rest:
        return NO_PROPERTIES
    rest.format = format
    return rest


def marked_leftovers(
    source: JsonObject, known: Collection[str], format: Format, /, **nested: Collection[str]
) -> Mapping[str, Any]:
    """The same, for a value whose encoding depends on its format even if nothing is left over."""
    return marked(leftovers(source, known, format, **nested), format)


def with_properties(
    target: JsonObject, properties: Mapping[str, Any], format: Format
) -> JsonObject:
    """`target` with leftovers put back, less the bookkeeping of another format."""
    if not properties:
        return target
    source = came_from(properties) or format
    foreign = () if source == format else traits_of(source).fields.own
    return merged(target, {key: value for key, value in properties.items() if key not in foreign})


def is_foreign_marker(part: Part, format: Format) -> bool:
    """Whether a part says nothing but to another provider, as Bedrock's cache point does."""
    if not isinstance(part, OpaquePart) or not isinstance(part.data, dict):
        return False
    is_foreign = came_from(part.properties) not in (None, format)
    return is_foreign and part.data.keys() <= _markers_of_others(format)


@cache
def _markers_of_others(format: Format) -> frozenset[str]:
    return in_any_format(lambda traits: traits.fields.markers) - traits_of(format).fields.markers


def merged(base: JsonObject, extra: Mapping[str, Any]) -> JsonObject:
    """Both objects' fields, at every depth. In a conflict `extra` wins."""
    result = dict(base)
    for key, value in extra.items():
        both_objects = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_objects else value
    return result


def without_none(**fields: Json) -> JsonObject:
    """An object of the fields that have a value."""
    return {key: value for key, value in fields.items() if value is not None}


def total_of(counts: Json, *keys: str) -> int:
    """The sum of these token counts. One that is missing or no number must not spoil a reply."""
    given = map(counts.get, keys) if isinstance(counts, dict) else ()
    return sum(map(int, filter(str.isdecimal, (str(count).removesuffix(".0") for count in given))))


def opaque_data(part: object) -> Json:
    """The JSON of a part that a codec has no case for."""
    if isinstance(part, OpaquePart):
        return part.data
    raise UsageError(
        f"{brief(part)} cannot be sent. If it belongs to a template, render that first."
    )
