"""In the Responses format, reasoning and calls are items of their own between the messages."""

import pytest

from prompttest import AIMessage, consolidate

REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
CALL = {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"}


def said(text, role="assistant"):
    return {"type": "message", "role": role, "content": text}


@pytest.mark.parametrize("between", [REASONING, CALL], ids=["reasoning", "call"])
def test_no_text_moves_across_an_item_between_two_runs(between):
    items = [said("a"), said("b"), between, said("c"), said("d")]
    assert consolidate(items) == [said("a\nb"), between, said("c\nd")]


def test_a_run_goes_on_from_a_message_that_follows_reasoning():
    items = [said("a"), REASONING, said("b"), said("c"), said("d")]
    assert consolidate(items) == [said("a"), REASONING, said("b\nc\nd")]


@pytest.mark.parametrize(
    "apart",
    [[AIMessage("a"), REASONING, said("b")], [AIMessage("a"), CALL], [CALL, AIMessage("a")]],
    ids=["reasoning after", "call after", "call before"],
)
def test_an_item_is_not_merged_with_a_message_of_another_kind_but_later_runs_are(apart):
    run = [said("c", "user"), said("d", "user")]
    assert consolidate([*apart, *run]) == [*apart, said("c\nd", "user")]


@pytest.mark.parametrize("between", [REASONING, CALL], ids=["reasoning", "call"])
def test_no_text_moves_across_an_item_in_a_mixed_list(between):
    items = [said("a"), between, AIMessage("b")]
    assert consolidate(items) == items
