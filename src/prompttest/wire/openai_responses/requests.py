"""A request's body: its tools and settings around the input."""

from __future__ import annotations

from prompttest.values import (
    HumanMessage,
    Json,
    JsonObject,
    Message,
    OutputSchema,
    Request,
    SystemMessage,
    Tool,
    ToolChoice,
)
from prompttest.wire.bodies import common_settings, request_of
from prompttest.wire.codec import Settings, respelled
from prompttest.wire.fields import expect, leftovers, merged, with_properties, without_none
from prompttest.wire.openai_responses.messages import decode_messages
from prompttest.wire.openai_responses.parts import FORMAT
from prompttest.wire.tools import function_definition, function_fields, function_tool, other_tool


def decode_request(body: JsonObject, model: str | None) -> Request:
    params = dict(body)
    placed: list[tuple[int | None, Message]] = []
    if params.get("instructions") is not None:
        instructions = expect(params.pop("instructions"), str, "instructions")
        placed.append((None, SystemMessage.of(instructions, "system")))
    # There may be no input: a stored prompt or conversation can take its place.
    given = params.pop("input", None)
    if isinstance(given, str):
        placed.append((0, HumanMessage.of(given, "user")))
    elif given is not None:
        placed += decode_messages(expect(given, list, "input"))
    return request_of(
        body,
        FORMAT,
        model,
        placed=placed,
        rest=params,
        decode_tool=_decode_tool,
        output=_decode_output(params.get("text")),
        tool_choice=_decode_choice(params.get("tool_choice")),
    )


def _decode_tool(tool: JsonObject) -> Tool:
    if tool.get("type") == "function" and (known := function_fields(tool, "parameters")):
        return function_tool(known, "parameters", leftovers(tool, ("type", *known), FORMAT))
    return other_tool(tool.get("name") or tool.get("type"), tool, FORMAT)


def _decode_output(text: Json) -> OutputSchema | None:
    match text:
        case {"format": {"type": "json_schema", "schema": dict(schema)} as asked}:
            return OutputSchema(schema, asked.get("name", "output"), asked.get("strict"))
        case {"format": {"type": "json_object" | "json_schema"}}:
            return OutputSchema()
    return None


def _decode_choice(choice: Json) -> ToolChoice | None:
    match choice:
        case "auto" | "none" | "required":
            return ToolChoice(choice)
        case {"type": "allowed_tools", "mode": "auto" | "required" as mode}:
            return ToolChoice(mode)
        case {"type": "function" | "custom", "name": str(name)}:
            return ToolChoice("required", name)
    return None


def encode_settings(settings: Settings) -> JsonObject:
    body = common_settings(settings, _encode_function)
    if choice := settings.tool_choice:
        body["tool_choice"] = (
            {"type": "function", "name": choice.name} if choice.name else choice.mode
        )
    if output := settings.output:
        asked = without_none(
            type="json_schema", name=output.name, schema=output.schema, strict=output.strict
        )
        body["text"] = {"format": {"type": "json_object"} if output.schema is None else asked}
    common, rest = respelled(settings.params, {"max_tokens": "max_output_tokens"})
    return merged(body | common, rest)


def _encode_function(tool: Tool) -> JsonObject:
    definition = {"type": "function", **function_definition(tool, "parameters")}
    return with_properties(definition, tool.properties, FORMAT)
