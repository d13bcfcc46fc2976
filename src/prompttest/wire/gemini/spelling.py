"""The API reads JSON as protobuf does, so one thing can be written in several ways."""

from __future__ import annotations

import re
from functools import lru_cache

from prompttest.values import Json, JsonObject

_TYPES = frozenset({"STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL"})
_COUNTS = re.compile(r"(min|max)(Items|Length|Properties)")


@lru_cache(maxsize=1024)
def camel(key: str) -> str:
    """`inlineData` for `inline_data`."""
    return re.sub(r"(?<=[a-z])_([a-z])", lambda found: found[1].upper(), key)


def camel_fields(source: Json) -> JsonObject:
    """An object's own fields in camelCase, less the null ones, which count as absent."""
    if not isinstance(source, dict):
        return {}
    return {
        key if camel(key) in source else camel(key): value
        for key, value in source.items()
        if value is not None
    }


def pop_field(source: JsonObject, name: str) -> Json:
    """Take out a field, however it is spelled. An empty one stays."""
    key = next((key for key, value in source.items() if camel(key) == name and value), None)
    return None if key is None else source.pop(key)


def either(fields: JsonObject, camel_case: str, snake_case: str) -> Json:
    """A field, in whichever of its two spellings it has a value."""
    return fields.get(camel_case) or fields.get(snake_case)


def listed(value: Json) -> Json:
    """A lone item stands for a list of one."""
    return [value] if isinstance(value, dict | str) else value


def json_schema(schema: Json) -> Json:
    """The JSON Schema that one of Gemini's OpenAPI-style schemas means."""
    if not isinstance(schema, dict):
        return schema
    converted: JsonObject = {}
    for key, value in camel_fields(schema).items():
        match key, value:
            case "type", str() if value.upper() in _TYPES:
                converted[key] = value.lower()
            case "type", "TYPE_UNSPECIFIED":
                pass
            case "properties" | "defs" | "$defs", dict():
                named = {name: json_schema(each) for name, each in value.items()}
                converted["$defs" if key == "defs" else key] = named
            case "anyOf", list():
                converted[key] = list(map(json_schema, value))
            case "items" | "additionalProperties", _:
                converted[key] = json_schema(value)
            case "ref", str():
                converted["$ref"] = value.replace("#/defs/", "#/$defs/")
            # Protobuf writes a 64-bit integer as a string.
            case _, str() if _COUNTS.fullmatch(key) and value.isdecimal():
                converted[key] = int(value)
            case _:
                converted[key] = value
    if converted.get("nullable") is True:
        del converted["nullable"]
        return {"anyOf": [converted, {"type": "null"}]}
    return converted
