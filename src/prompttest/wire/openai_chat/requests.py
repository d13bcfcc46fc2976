"""A request's body: its tools and settings around the messages."""

from __future__ import annotations

from prompttest.values import Json, JsonObject, OutputSchema, Request, Tool, ToolChoice
from prompttest.wire.bodies import common_settings, request_of
from prompttest.wire.codec import Settings
from prompttest.wire.fields import expect, leftovers, with_properties, without_none
from prompttest.wire.openai_chat.messages import decode_messages
from prompttest.wire.openai_chat.parts import FORMAT
from prompttest.wire.tools import function_definition, function_fields, function_tool, other_tool

# The property of a tool that is offered in the old `functions` field.
_LEGACY = "legacy"


def decode_request(body: JsonObject, model: str | None) -> Request:
    params = dict(body)
    items = expect(params.pop("messages", None), list, "messages")
    functions = (
        expect(params.pop("functions"), list, "functions") if params.get("functions") else []
    )
    request = request_of(
        body,
        FORMAT,
        model,
        placed=list(decode_messages(items)),
        rest=params,
        decode_tool=_decode_tool,
        output=_decode_output(params.get("response_format")),
        tool_choice=_decode_choice(params.get("tool_choice") or params.get("function_call")),
    )
    for nth, function in enumerate(functions):
        definition = expect(function, dict, f"functions[{nth}]")
        request.tools.append(_decode_tool({"function": definition, _LEGACY: True}))
    return request


def _decode_tool(tool: JsonObject) -> Tool:
    function = tool.get("function")
    is_function = tool.get("type", "function") == "function" and isinstance(function, dict)
    if is_function and (known := function_fields(tool["function"], "parameters")):
        rest = leftovers(tool, ("type",), FORMAT, function=known)
        return function_tool(known, "parameters", rest)
    inner = tool.get(str(tool.get("type")))
    name = inner.get("name") if isinstance(inner, dict) else None
    return other_tool(name or tool.get("type"), tool, FORMAT)


def _decode_output(response_format: Json) -> OutputSchema | None:
    match response_format:
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)} as asked}:
            return OutputSchema(schema, asked.get("name", "output"), asked.get("strict"))
        case {"type": "json_object" | "json_schema"}:
            return OutputSchema()
    return None


def _decode_choice(choice: Json) -> ToolChoice | None:
    match choice:
        case "auto" | "none" | "required":
            return ToolChoice(choice)
        case {"allowed_tools": {"mode": "auto" | "required" as mode}}:
            return ToolChoice(mode)
        case "any":
            return ToolChoice("required")
        case {"function": {"name": str(name)}} | {"custom": {"name": str(name)}}:
            return ToolChoice("required", name)
        case {"name": str(name)}:
            return ToolChoice("required", name)
    return None


def encode_settings(settings: Settings) -> JsonObject:
    body = common_settings(settings, _encode_function)
    if settings.tools and all(_LEGACY in tool for tool in body["tools"]):
        body["functions"] = [tool["function"] for tool in body.pop("tools")]
    if choice := settings.tool_choice:
        named = {"type": "function", "function": {"name": choice.name}}
        body["tool_choice"] = named if choice.name else choice.mode
    if output := settings.output:
        asked = without_none(name=output.name, schema=output.schema, strict=output.strict)
        body["response_format"] = (
            {"type": "json_object"}
            if output.schema is None
            else {"type": "json_schema", "json_schema": asked}
        )
    return body | settings.params


def _encode_function(tool: Tool) -> JsonObject:
    function = function_definition(tool, "parameters")
    return with_properties({"type": "function", "function": function}, tool.properties, FORMAT)
