"""A request's body: its tools and settings around the messages."""

from __future__ import annotations

from collections.abc import Iterator

from prompttest.values import Json, JsonObject, OutputSchema, Request, Tool, ToolChoice
from prompttest.wire.codec import Settings, respelled
from prompttest.wire.fields import expect, leftovers, merged, without_none
from prompttest.wire.gemini.messages import decode_messages, decode_system
from prompttest.wire.gemini.parts import FORMAT
from prompttest.wire.gemini.spelling import camel, camel_fields, json_schema, listed, pop_field
from prompttest.wire.tools import function_fields, function_tool, other_tool
from prompttest.wire.turns import with_own_fields

_SCHEMA_KEY = "parametersJsonSchema"
_MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE"}
_GENERATION = {
    "temperature": "temperature",
    "top_p": "topP",
    "max_tokens": "maxOutputTokens",
    "stop": "stopSequences",
}


def decode_request(body: JsonObject, model: str | None) -> Request:
    params = dict(body)
    placed = list(decode_messages(expect(listed(params.pop("contents", None)), list, "contents")))
    instruction = pop_field(params, "systemInstruction")
    system = decode_system(instruction) if instruction else []
    groups = expect(listed(pop_field(params, "tools") or []), list, "tools")
    if isinstance(params.get("model"), str):
        model = params.pop("model")
    settings = camel_fields(params)
    return Request(
        messages=[*system, *(message for _, message in placed)],
        origins=[*(None for _ in system), *(index for index, _ in placed)],
        model=model,
        tools=[
            tool for n, each in enumerate(groups) for tool in _decode_tools(each, f"tools[{n}]")
        ],
        params=params,
        format=FORMAT,
        body=body,
        output=_decode_output(camel_fields(settings.get("generationConfig"))),
        tool_choice=_decode_choice(camel_fields(settings.get("toolConfig"))),
    )


def _decode_tools(group: Json, where: str) -> Iterator[Tool]:
    for key, value in expect(group, dict, where).items():
        if camel(key) == "functionDeclarations" and value:
            for nth, declared in enumerate(expect(listed(value), list, f"{where}.{key}")):
                yield _decode_function(expect(declared, dict, f"{where}.{key}[{nth}]"))
        elif value not in (None, []):
            yield other_tool(camel(key), {key: value}, FORMAT)


def _decode_function(declared: JsonObject) -> Tool:
    fields = camel_fields(declared)
    if _SCHEMA_KEY not in fields and isinstance(fields.get("parameters"), dict):
        fields[_SCHEMA_KEY] = json_schema(fields["parameters"])
        # Conversion hides differences of spelling, so a schema that it changed is kept as well.
        if fields[_SCHEMA_KEY] == fields["parameters"]:
            del fields["parameters"]
    if known := function_fields(fields, _SCHEMA_KEY):
        return function_tool(known, _SCHEMA_KEY, leftovers(fields, known, FORMAT))
    return other_tool(None, {"functionDeclarations": [declared]}, FORMAT)


def _decode_output(config: JsonObject) -> OutputSchema | None:
    match listed(config.get("responseFormat")):
        case [{"text": asked}, *_]:
            text = camel_fields(asked)
        case _:
            text = {}
    media_type = config.get("responseMimeType") or text.get("mimeType")
    if media_type not in ("application/json", "APPLICATION_JSON"):
        return None
    schemas = (
        config.get("responseJsonSchema"),
        json_schema(config.get("responseSchema")),
        text.get("jsonSchema"),
        text.get("schema"),
    )
    return OutputSchema(next((each for each in schemas if isinstance(each, dict)), None))


def _decode_choice(tool_config: JsonObject) -> ToolChoice | None:
    config = camel_fields(tool_config.get("functionCallingConfig"))
    match str(config.get("mode")).upper(), config.get("allowedFunctionNames"):
        case "ANY", [str(name)]:
            return ToolChoice("required", name)
        case "ANY", _:
            return ToolChoice("required")
        case "AUTO" | "VALIDATED", _:
            return ToolChoice("auto")
        case "NONE", _:
            return ToolChoice("none")
    return None


def encode_settings(settings: Settings) -> JsonObject:
    body: JsonObject = {}
    if settings.tools:
        declared = [_encode_function(tool) for tool in settings.tools if tool.is_function]
        others = [dict(tool.properties) for tool in settings.tools if not tool.is_function]
        body["tools"] = [{"functionDeclarations": declared}, *others] if declared else others
    if choice := settings.tool_choice:
        names = [choice.name] if choice.name else None
        calling = without_none(mode=_MODES[choice.mode], allowedFunctionNames=names)
        body["toolConfig"] = {"functionCallingConfig": calling}
    config, rest = respelled(settings.params, _GENERATION)
    if output := settings.output:
        config |= without_none(
            responseMimeType="application/json", responseJsonSchema=output.schema
        )
    if config:
        body["generationConfig"] = config
    return merged(body, {camel(key): value for key, value in rest.items()})


def _encode_function(tool: Tool) -> JsonObject:
    declared = without_none(name=tool.name, description=tool.description)
    declared = with_own_fields(declared, tool.properties, FORMAT)
    if tool.parameters is not None and "parameters" not in declared:
        declared[_SCHEMA_KEY] = tool.parameters
    return declared
