import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompttest import (
    AIMessage,
    FunctionResultMessage,
    HumanMessage,
    MessageType,
    SystemMessage,
    ToolCall,
    UsageError,
    as_messages,
    count_tokens_estimate,
    filter_by_type,
    to_wire,
    truncate_conversation,
)
from prompttest.wire.traits import FORMATS, traits_of
from tests.support.wire import TOOL_LOOP, WITH_MEDIA, gist

each_format = pytest.mark.parametrize("format", FORMATS)


def spelled(letters):
    """A conversation of system, user, assistant, call and result messages."""
    messages, unanswered = [], []
    for n, letter in enumerate(letters):
        if letter == "c":
            unanswered.append(ToolCall("f", {}, f"call{n:05}"))
            messages.append(AIMessage(unanswered[-1]))
        elif letter == "r":
            messages.append(FunctionResultMessage(str(n), unanswered.pop(0)))
        else:
            messages.append({"s": SystemMessage, "u": HumanMessage, "a": AIMessage}[letter](str(n)))
    return messages


def kept(letters, budget, **options):
    """The letters, with a dot for each message that went."""
    messages = spelled(letters)
    left = truncate_conversation(messages, budget, **options)
    return "".join(c if m in left else "." for c, m in zip(letters, messages, strict=True))


def items_in(messages, format):
    return to_wire(messages, format)[traits_of(format).messages_key]


@pytest.mark.parametrize(
    ("letters", "budget", "left"),
    [
        ("suauau", 9, "suauau"),
        ("suauau", 5, "suauau"),
        ("suauau", 4, "s..uau"),
        ("suasuasu", 1, "s..s..su"),
        ("sucra", 2, "sucra"),
        ("sucra", 0, "s...."),
        ("ucrauau", 6, "....uau"),
        ("uaucura", 3, "..ucura"),
        ("saua", 9, "s.ua"),
        ("saa", 1, "saa"),
        ("", 3, ""),
    ],
)
def test_system_messages_and_the_newest_whole_turns_are_kept(letters, budget, left):
    assert kept(letters, budget) == left


@pytest.mark.parametrize(
    ("letters", "budget", "left"),
    [
        ("suauau", 4, "s.auau"),
        ("ucra", 2, "...a"),
        ("ucra", 3, ".cra"),
        ("uccrr", 3, ".ccrr"),
        ("aua", 3, "aua"),
    ],
)
def test_a_cut_inside_a_turn_still_keeps_calls_with_results(letters, budget, left):
    assert kept(letters, budget, start_on_user=False) == left


@pytest.mark.parametrize("budget", [-1, 1.5, None, "3"])
def test_a_budget_is_a_whole_number(budget):
    with pytest.raises(UsageError, match="max_messages must be a whole number, 0 or more, not"):
        truncate_conversation([], budget)


@each_format
@given(st.lists(st.sampled_from(["ua", "ucra", "ucr", "u"]), min_size=1, max_size=4), st.data())
def test_dicts_are_cut_to_a_tail_that_opens_on_the_user(format, turns, data):
    items = items_in(spelled("".join(turns)), format)
    budget = data.draw(st.integers(1, len(items)))
    left = truncate_conversation(items, budget)
    messages = as_messages(left)
    assert left == items[-len(left) :]
    assert messages[0].role == "user"
    assert all(m.call.name == "f" for m in messages if m.role == "tool")
    assert len(left) <= budget or truncate_conversation(items, 1) == left


def test_words_beside_a_result_open_no_turn():
    result = {"type": "tool_result", "tool_use_id": "call00001", "content": "ok"}
    both = {"role": "user", "content": [result, {"type": "text", "text": "Go on."}]}
    items = [*items_in(spelled("uc"), "anthropic"), both]
    assert truncate_conversation(items, 1) == items
    assert filter_by_type(items, "tool") == [both]
    assert filter_by_type(items, "user") == [items[0], both]


def test_messages_are_filtered_by_type():
    assert filter_by_type(TOOL_LOOP, MessageType.HUMAN) == [TOOL_LOOP[1], TOOL_LOOP[6]]
    assert filter_by_type([("developer", "a"), ("ai", "b")], "system") == [("developer", "a")]


@each_format
def test_filtering_dicts_gives_those_dicts(format):
    items = items_in(TOOL_LOOP, format)
    found = filter_by_type(items, MessageType.AI)
    assert all(item in items for item in found)
    assert [call for *_, calls in gist(as_messages(found)) for call in calls] == gist(TOOL_LOOP)[2][
        2
    ]


def test_an_unknown_type_is_refused():
    with pytest.raises(UsageError, match=r"no message type 'users'.*Did you mean 'user'"):
        filter_by_type([], "users")


def test_the_estimate_counts_the_words_of_the_text():
    assert count_tokens_estimate([]) == 0
    assert count_tokens_estimate([("user", " two\nwords "), {"role": "assistant"}]) == 2
    assert count_tokens_estimate([*WITH_MEDIA, HumanMessage(["a", "b"])]) == 4
