"""Which call a result is given when it is read, and which id when it is written."""

import pytest

from prompttest import (
    AIMessage,
    FunctionCall,
    FunctionResultMessage,
    ToolCall,
    as_messages,
    to_wire,
)


def answered(calls, results):
    """The number of the call whose id each result is sent with; `None` for an id of its own."""
    messages = [AIMessage(calls), *(FunctionResultMessage("ok", call) for call in results)]
    asked, *sent = to_wire(messages, "openai-chat")["messages"]
    numbers = {call["id"]: nth for nth, call in enumerate(asked["tool_calls"])}
    return [numbers.get(each["tool_call_id"]) for each in sent]


def asking(id):
    function = {"name": "f", "arguments": '{"n": 1}'}
    call = {"id": id, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def test_a_call_that_is_answered_twice_is_given_to_both_results():
    result = {"role": "tool", "tool_call_id": "a", "content": "ok"}
    _, first, second = as_messages([asking("a"), result, result])
    assert first.call == second.call == ToolCall("f", {"n": 1}, "a")


def test_a_result_that_has_a_whole_call_keeps_it():
    result = FunctionResultMessage("ok", ToolCall("f", {"n": 2}, "a"))
    assert as_messages([asking("a"), result])[1] == result


def test_a_result_keeps_an_id_that_its_call_lacks():
    call = {"functionCall": {"name": "f", "args": {"n": 1}}}
    response = {"functionResponse": {"id": "a", "name": "f", "response": {}}}
    contents = [{"role": "model", "parts": [call]}, {"role": "user", "parts": [response]}]
    assert as_messages(contents)[1].call.id == "a"


def test_a_result_of_the_old_spelling_is_given_its_call_and_keeps_its_role():
    asked = {"role": "assistant", "function_call": {"name": "f", "arguments": '{"n": 1}'}}
    _, result = as_messages([asked, {"role": "function", "name": "f", "content": "ok"}])
    assert (result.role, result.call.arguments) == ("function", {"n": 1})


@pytest.mark.parametrize(
    ("made", "named"),
    [
        (ToolCall("f", {}, "a"), ToolCall("f", None, "b")),
        (ToolCall("f", {"n": 1}), ToolCall("f", {"n": 2}, "b")),
        (ToolCall("f", {"n": [1]}), ToolCall("f", {"n": [2]})),
    ],
    ids=["id", "arguments", "nested arguments"],
)
def test_a_result_does_not_answer_a_call_that_shares_only_its_name(made, named):
    assert answered([made, ToolCall("g")], [named]) == [None]


def test_results_may_pair_by_id_and_by_equality_in_one_conversation():
    calls = [ToolCall("f", {"n": 1}), ToolCall("f", {"n": 2}, "a")]
    assert answered(calls, [calls[1], ToolCall("f", {"n": 1})]) == [1, 0]


def test_of_two_equal_calls_that_are_spelled_differently_the_earlier_is_answered_first():
    def plus(a, b=2): ...

    calls = [FunctionCall(plus, 1, 2), ToolCall("plus", {"a": 1})]
    assert answered(calls, [FunctionCall(plus, 1), FunctionCall(plus, 1)]) == [0, 1]
