"""Items of a template that stand for several messages."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

from pydantic import BaseModel

from prompttest.errors import FileError, TemplateError, UsageError, brief, listed
from prompttest.files.names import match_names
from prompttest.files.spelling import as_cell, as_text
from prompttest.files.text import StrPath
from prompttest.history.coercion import as_messages
from prompttest.templates.examples import Example
from prompttest.templates.turns import Row, Side, Turn
from prompttest.values import AIMessage, HumanMessage, Message

_USER_COLUMNS = ("input", "user")
_ASSISTANT_COLUMNS = ("output", "assistant", "expected")


@dataclass(frozen=True)
class History:
    """Stands for a list of messages, in any form that `as_messages` takes. It is sent as it is."""

    name: str

    def messages_in(self, values: Mapping[str, Any]) -> list[Message]:
        """The messages that `values` has for this slot."""
        value = values[self.name]
        if isinstance(value, str | Message) or not isinstance(value, Iterable):
            raise TemplateError(f"{self.name!r} must be a list of messages, not {brief(value)}.")
        return as_messages(value)


class FewShot:
    """Example turns, one pair for each row of a list or of a CSV, TSV, JSON, JSONL or YAML file.

    `user` and `assistant` each make a message from a row. They are text with the row's columns as
    `{fields}`, a column's name, a message, a `Placeholder`, a pydantic model that the columns
    fill, or a function. By default they are the columns `input` and `output`.

    >>> FewShot([{"q": "2+2", "a": 4}], user="What is {q}?", assistant="{a}").messages
    (HumanMessage('What is 2+2?'), AIMessage('4'))
    """

    def __init__(
        self,
        examples: StrPath | Iterable[Any],
        user: Turn | None = None,
        assistant: Turn | None = None,
    ) -> None:
        __tracebackhide__ = True
        is_file = isinstance(examples, str | os.PathLike)
        placed = _read(examples) if isinstance(examples, str | os.PathLike) else _numbered(examples)
        first = placed[0][0] if placed else {}
        user = _usual(_USER_COLUMNS, first) if user is None else user
        assistant = _usual(_ASSISTANT_COLUMNS, first) if assistant is None else assistant
        self._user = Side("user", user, HumanMessage, first)
        self._assistant = Side("assistant", assistant, AIMessage, first)
        if spare := first.keys() - self._user.columns.keys() - self._assistant.columns.keys():
            _refuse_lost_column(user, assistant, first, spare)
        self._expand((self._as_wanted(row) if is_file else row, where) for row, where in placed)

    def with_rows(self, rows: Iterable[Any]) -> Self:
        """The same wording over other rows. A row of this one keeps its place in messages."""
        places = {id(example.row): example.where for example in self.examples}
        twin = copy.copy(self)
        twin._expand((row, places.get(id(row), where)) for row, where in _numbered(rows))
        return twin

    def __repr__(self) -> str:
        return f"FewShot({brief(self.rows)})"

    def _as_wanted(self, row: Row) -> Row:
        """A file's row under the names that the turns use, with its text as it was typed."""
        wanted = self._user.columns | self._assistant.columns
        # To a function, the text `false` would be true.
        as_typed = as_text if self._user.columns and self._assistant.columns else as_cell
        return {
            name: (as_typed if wanted.get(name) is str else as_cell)(value)
            for name, value in match_names(row, wanted).items()
        }

    def _expand(self, placed: Iterable[tuple[Row, str]]) -> None:
        __tracebackhide__ = True
        self.rows: list[Row] = []
        self.examples: list[Example] = []
        turns: list[Message] = []
        for row, where in placed:
            asked, answered = self._user.message(row, where), self._assistant.message(row, where)
            self.rows.append(row)
            self.examples.append(Example.of(asked, answered, where, row))
            turns += asked, answered
        self.messages = tuple(turns)


def _refuse_lost_column(user: Turn, assistant: Turn, row: Row, spare: set[str]) -> None:
    """Beside a column's name, a word that is none would be the text of every example."""
    if isinstance(user, str) and isinstance(assistant, str):
        for word, other in ((user, assistant), (assistant, user)):
            is_name = word.isidentifier() and word.islower()
            if is_name and other in row and word not in match_names(row, [word]):
                raise TemplateError(
                    f"FewShot's rows have no column {word!r}. Name one of {listed(sorted(spare))}; "
                    "or, for the same word in every example, give it as a message."
                )


def _usual(columns: tuple[str, ...], row: Row) -> str:
    named = match_names(row, columns)
    return "{" + next((column for column in columns if column in named), columns[0]) + "}"


def _read(path: StrPath) -> list[tuple[Row, str]]:
    from prompttest.files.rows import read_rows

    if not (rows := read_rows(path)):
        raise FileError(path, "has no examples.")
    return [(row.values, f"{os.fspath(path)}:{row.line}") for row in rows]


def _numbered(examples: Iterable[Any]) -> list[tuple[Row, str]]:
    if isinstance(examples, Mapping) or not isinstance(examples, Iterable):
        raise UsageError(f"FewShot takes a list of rows or a file's path, not {brief(examples)}.")
    return [(_as_row(each), f"FewShot rows[{index}]") for index, each in enumerate(examples)]


def _as_row(example: Any) -> Row:
    if isinstance(example, Mapping):
        return example
    if hasattr(example, "has_expected"):  # A `Case`, which this package cannot import.
        expected = {"expected": example.expected} if example.has_expected else {}
        return {**example.inputs, **expected}
    if isinstance(example, BaseModel):
        return dict(example)
    if is_dataclass(example):
        return {field.name: getattr(example, field.name) for field in fields(example)}
    if isinstance(example, tuple) and hasattr(example, "_fields"):
        return dict(zip(example._fields, example, strict=True))
    if isinstance(example, tuple | list) and len(example) == 2:
        return {"input": example[0], "output": example[1]}
    raise UsageError(
        "A FewShot row is a mapping, a pydantic model, a dataclass, a Case or an (input, output) "
        f"pair, not {brief(example)}."
    )
