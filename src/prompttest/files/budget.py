"""What one rendering of a Jinja template may spend, and what each operation is about to cost."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from jinja2.exceptions import SecurityError

from prompttest.errors import TemplateError

MAX_RENDERED_CHARACTERS = 16_000_000
MAX_BUILT_CHARACTERS = 256_000_000
MAX_STEPS = 2_000_000
MAX_SECONDS = 5
MAX_NUMBER_BITS = 10_000

# A list's item takes about as much memory as this many characters.
_ITEM = 16
_WIDTH = re.compile(r"%(?:\([^)]*\))?[-#0 +]*([\d*]*)\.?([\d*]*)|\{[^{}:]*:([^}]*)\}")
_PADDING = {"center", "ljust", "rjust", "zfill", "to_bytes"}
# These may put an argument in at every character.
_INSERTING = {"translate", "wordwrap", "urlize"}
_SIZED_BY_ARGUMENT = {*_PADDING, "batch", "slice", "round", "indent", "tojson", "expandtabs"}


class LimitExceeded(SecurityError, TemplateError):
    """A template asks for more than a prompt can need."""


class Budget:
    """The steps, characters and time that are left."""

    def __init__(self, steps: int = MAX_STEPS) -> None:
        self.steps = steps
        self.characters = MAX_BUILT_CHARACTERS
        self.deadline = time.thread_time() + MAX_SECONDS

    def spend(self, characters: int = 0) -> None:
        """Take one step, in which something of this size is built."""
        self.steps -= 1
        if self.steps < 0:
            raise LimitExceeded(f"it takes more than the limit of {MAX_STEPS:,} steps")
        if characters:
            check_size(characters)
            self.characters -= characters
            if self.characters < 0:
                raise LimitExceeded(
                    f"it builds more than the limit of {MAX_BUILT_CHARACTERS:,} characters in all"
                )
        if not self.steps % 32 and time.thread_time() > self.deadline:
            raise LimitExceeded(f"it takes more than the limit of {MAX_SECONDS} seconds")


_current: ContextVar[Budget] = ContextVar("prompttest_budget")


@contextmanager
def spending(budget: Budget) -> Iterator[None]:
    """Charge what templates do within the block to one budget."""
    token = _current.set(budget)
    try:
        yield
    finally:
        _current.reset(token)


def spend(characters: int = 0) -> None:
    """Take one step of the current budget."""
    (_current.get(None) or Budget()).spend(characters)


def check_size(characters: int) -> None:
    """Refuse a text that is, or would be, too long."""
    if characters > MAX_RENDERED_CHARACTERS:
        raise LimitExceeded(
            f"it makes a value longer than the limit of {MAX_RENDERED_CHARACTERS:,} characters"
        )


def own_size(value: object) -> int:
    """The characters of a text, or their worth in a list's slots."""
    if isinstance(value, str | bytes):
        return len(value)
    return _ITEM * len(value) if isinstance(value, list | tuple | dict) else 0


def printed_size(value: object) -> int:
    """About how long a value is when printed. Counting stops past the limit."""
    size, pending = 0, [value]
    while pending and size <= MAX_RENDERED_CHARACTERS:
        each = pending.pop()
        size += own_size(each)
        if isinstance(each, list | tuple):
            pending += each
        elif isinstance(each, dict):
            pending += [*each, *each.values()]
    return size


def operator_size(operator: str, left: Any, right: Any) -> int:
    """About how long the result of an arithmetic operator will be."""
    if isinstance(left, int) and isinstance(right, int):
        bits = (left.bit_length() - 1) * right if operator == "**" else left.bit_length()
        if bits > MAX_NUMBER_BITS:
            raise LimitExceeded(
                f"it makes a number longer than the limit of {MAX_NUMBER_BITS:,} bits"
            )
        return 0
    if operator == "*":
        times, repeated = (left, right) if isinstance(left, int) else (right, left)
        return max(times, 0) * printed_size(repeated) if isinstance(times, int) else 0
    if operator == "%" and isinstance(left, str | bytes):
        return formatted_size(str(left), right if isinstance(right, tuple) else [right])
    return printed_size(left) + printed_size(right)


def formatted_size(pattern: str, values: Sequence[Any]) -> int:
    """At most how long a `%` or `str.format` pattern will be when filled."""
    longest = max(map(printed_size, values), default=0)
    size = len(pattern) + longest * (pattern.count("%") + pattern.count("{"))
    for found in _WIDTH.finditer(pattern):
        spec = " ".join(filter(None, found.groups()))
        size += sum(int(digits[:20]) for digits in re.findall(r"\d+", spec))
        if "*" in spec or "{" in spec:
            size += max((abs(value) for value in values if isinstance(value, int)), default=0)
    return size


def call_size(name: str, subject: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> int:
    """At most how long the result will be, for the filters and methods that can multiply a text."""
    given = [*args, *kwargs.values()]
    if not given:
        return 0
    if name in _SIZED_BY_ARGUMENT:
        width = max(each if isinstance(each, int) else printed_size(each) for each in given)
        return width * _repeats(name, subject)
    if name == "replace" and len(given) > 1:
        # The filter prints whatever it is given; bytes have a method of their own.
        is_binary = isinstance(subject, bytes) and isinstance(given[0], bytes)
        text, old = (subject, given[0]) if is_binary else (str(subject), str(given[0]))
        return len(text) + int(text.count(old)) * len(str(given[1]))
    if name == "join" and isinstance(subject, Sized):
        return printed_size(subject) + len(subject) * printed_size(given[0])
    if name in _INSERTING:
        inserted = [*given[0].values()] if isinstance(given[0], dict) else given
        return printed_size(subject) * max(map(printed_size, inserted), default=0)
    return formatted_size(str(subject), given) if name == "format" else 0


def _repeats(name: str, subject: Any) -> int:
    """How many characters each unit of a width or a count adds."""
    if name in ("indent", "expandtabs"):
        return str(subject).count("\n" if name == "indent" else "\t") + 1
    if name == "tojson":
        return printed_size(subject) // _ITEM + 1 if isinstance(subject, list | dict) else 0
    return 1 if name in _PADDING else 4 * _ITEM
