"""A request's body: its tools and settings around the messages."""

from __future__ import annotations

from prompttest.errors import UsageError
from prompttest.values import Json, JsonObject, OutputSchema, Request, Tool, ToolChoice
from prompttest.wire.anthropic.blocks import FORMAT
from prompttest.wire.anthropic.messages import decode_messages, decode_system
from prompttest.wire.bodies import common_settings, request_of
from prompttest.wire.codec import Settings, respelled
from prompttest.wire.fields import expect, leftovers, merged, with_properties
from prompttest.wire.tools import function_definition, function_fields, function_tool, other_tool

# The API has no default. This is the most that every Claude model allows.
_MAX_TOKENS = 4096


def decode_request(body: JsonObject, model: str | None) -> Request:
    params = dict(body)
    placed = list(decode_messages(expect(params.pop("messages", None), list, "messages")))
    system = [] if params.get("system") in (None, []) else decode_system(params.pop("system"))
    return request_of(
        body,
        FORMAT,
        model,
        placed=[*((None, message) for message in system), *placed],
        rest=params,
        decode_tool=_decode_tool,
        output=_decode_output(params),
        tool_choice=_decode_choice(params.get("tool_choice")),
    )


def _decode_tool(tool: JsonObject) -> Tool:
    if tool.get("type") in (None, "custom") and (known := function_fields(tool, "input_schema")):
        return function_tool(known, "input_schema", leftovers(tool, known, FORMAT))
    return other_tool(tool.get("name") or tool.get("type"), tool, FORMAT)


def _decode_output(params: JsonObject) -> OutputSchema | None:
    match params:
        case {"output_config": {"format": {"schema": dict(schema)}}}:
            return OutputSchema(schema)
        # Its name while in beta.
        case {"output_format": {"schema": dict(schema)}}:
            return OutputSchema(schema)
    return None


def _decode_choice(choice: Json) -> ToolChoice | None:
    match choice:
        case {"type": "auto" | "none" as mode}:
            return ToolChoice(mode)
        case {"type": "any"}:
            return ToolChoice("required")
        case {"type": "tool", "name": str(name)}:
            return ToolChoice("required", name)
    return None


def encode_settings(settings: Settings) -> JsonObject:
    body = common_settings(settings, _encode_function) | {"max_tokens": _MAX_TOKENS}
    if choice := settings.tool_choice:
        mode = {"type": "any" if choice.mode == "required" else choice.mode}
        body["tool_choice"] = {"type": "tool", "name": choice.name} if choice.name else mode
    if output := settings.output:
        if output.schema is None:
            raise UsageError("Anthropic has no mode for JSON of any shape. Give a schema.")
        body["output_config"] = {"format": {"type": "json_schema", "schema": output.schema}}
    common, rest = respelled(settings.params, {"stop": "stop_sequences"})
    return merged(body | common, rest)


def _encode_function(tool: Tool) -> JsonObject:
    definition = function_definition(tool, "input_schema")
    definition.setdefault("input_schema", {"type": "object", "properties": {}})
    return with_properties(definition, tool.properties, FORMAT)
