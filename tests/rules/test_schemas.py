"""The rules on strict schemas reach every schema within one, and nothing that is no schema."""

import pytest

from prompttest import parse_request, violations
from tests.support.rules import USER

OPEN = {"type": "object"}


def closed(**properties):
    rest = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **rest}


def body_with(schema):
    function = {"name": "f", "strict": True, "parameters": schema}
    return {"model": "m", "messages": [USER], "tools": [{"type": "function", "function": function}]}


@pytest.mark.parametrize("keyword", ["anyOf", "prefixItems"])
def test_an_open_object_is_found_in_a_list_of_schemas(keyword):
    [found] = violations(body_with(closed(a={keyword: [closed(), OPEN]})), "openai-chat")
    assert f"'#/properties/a/{keyword}/1'" in found.cause


def test_a_value_that_looks_like_a_schema_is_not_held_to_the_rules():
    assert violations(body_with(closed(a={"const": OPEN})), "openai-chat") == []


def test_a_schema_that_is_used_twice_is_reported_at_both_places():
    first, second = violations(body_with(closed(a=OPEN, b=OPEN)), "openai-chat")
    assert "'#/properties/a'" in first.cause
    assert "'#/properties/b'" in second.cause


def test_a_request_whose_schema_contains_itself_is_judged_all_the_same():
    schema = closed(next=None, other=OPEN)
    schema["properties"]["next"] = schema
    assert violations(parse_request(body_with(schema), "openai-chat"), "openai-chat")


def test_recursion_is_found_through_a_reference_that_is_one_object_in_two_places():
    node = {"$ref": "#/$defs/Node"}
    schema = closed(root=node) | {"$defs": {"Node": closed(next=node)}}
    tool = {"name": "f", "strict": True, "input_schema": schema}
    body = {"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": [USER], "tools": [tool]}
    [found] = violations(parse_request(body, "anthropic"), "anthropic")
    assert "recurs" in found.cause
