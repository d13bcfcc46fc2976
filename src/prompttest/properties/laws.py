"""Ready-made property tests for an application's own history functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from prompttest.errors import UsageError, brief
from prompttest.properties.dialects import SystemRole, is_valid, messy_dialect, valid_dialect
from prompttest.properties.merge_laws import check_merge
from prompttest.properties.report import report
from prompttest.properties.search import Counterexample, Examine, counterexamples, search
from prompttest.properties.sketches import Sketch
from prompttest.properties.trials import Trial, check_valid
from prompttest.properties.trim_laws import TrimLaws
from prompttest.rules.checking import Target, errors_in, violations
from prompttest.values import Format


def assert_consolidates(
    fn: Callable[[Any], Any],
    format: Format | None = None,
    *,
    without: Iterable[str] = (),
    system_role: SystemRole = "system",
    seed: int = 0,
    max_examples: int = 500,
) -> None:
    """Fail unless `fn(messages)` joins runs of messages, and changes nothing else.

    The result must alternate, with every text, part, call and result once and in order, and with
    texts kept apart. System messages, tool messages and the input must be left alone, and a
    second pass must change nothing. `fn` gets our messages, or with a `format`, its dicts.

    >>> from prompttest import consolidate
    >>> assert_consolidates(consolidate, "anthropic", max_examples=30)
    """
    __tracebackhide__ = True
    _check_function(fn, "messages")
    dialect = messy_dialect(format, without, system_role)

    def examine(sketch: Sketch) -> Iterator[Counterexample]:
        return counterexamples([Trial(fn, format, dialect.write(sketch))], check_merge)

    _assert_nothing_found(examine, seed, max_examples)


def assert_truncates(
    fn: Callable[[Any, int], Any],
    format: Format | None = None,
    target: Target | None = None,
    *,
    model: str | None = None,
    without: Iterable[str] = (),
    system_role: SystemRole = "system",
    seed: int = 0,
    max_examples: int = 200,
) -> None:
    """Fail unless `fn(messages, n)` trims valid conversations to `n` messages, and validly.

    The result must be a subsequence with every system message and at most `n` others, or for
    `n > 0` just the newest turn. That turn must be kept when it fits, and the input left alone.
    `target` defaults to `format`, or else to `"strict"`.
    """
    __tracebackhide__ = True
    _check_function(fn, "messages", "n")
    judge = target or format or "strict"
    dialect = valid_dialect(judge, model, format, without, system_role)
    # Histories are often trimmed just after a reply, which many targets only warn of.
    allowed = messy_dialect(format, without).shapes & {"assistant-last"}
    answered = replace(dialect, shapes=dialect.shapes | allowed)

    def examine(sketch: Sketch) -> Iterator[Counterexample]:
        given = answered.write(sketch) if answered != dialect else []
        if not given or errors_in(violations(given, judge, model)):
            given = dialect.write(sketch)
            if not is_valid(given, judge, model):
                return
        laws = TrimLaws(given, format, judge, model)
        trials = (Trial(fn, format, given, (n,)) for n in laws.budgets())
        yield from counterexamples(trials, laws.check)

    _assert_nothing_found(examine, seed, max_examples)


def assert_keeps_valid(
    fn: Callable[[Any], Any],
    format: Format | None = None,
    target: Target | None = None,
    *,
    model: str | None = None,
    without: Iterable[str] = (),
    system_role: SystemRole = "system",
    seed: int = 0,
    max_examples: int = 500,
) -> None:
    """Fail unless `fn(messages)` is valid for `target` whenever `messages` is.

    `target` defaults to `format`, or else to `"strict"`.
    """
    __tracebackhide__ = True
    _check_function(fn, "messages")
    judge = target or format or "strict"
    dialect = valid_dialect(judge, model, format, without, system_role)

    def check(trial: Trial) -> None:
        check_valid(trial.run(may_mutate=True), judge, model)

    def examine(sketch: Sketch) -> Iterator[Counterexample]:
        if is_valid(given := dialect.write(sketch), judge, model):
            yield from counterexamples([Trial(fn, format, given)], check)

    _assert_nothing_found(examine, seed, max_examples)


def _assert_nothing_found(examine: Examine, seed: int, max_examples: int) -> None:
    __tracebackhide__ = True
    if not isinstance(max_examples, int) or max_examples < 1:
        raise UsageError(f"max_examples must be a whole number above 0, not {brief(max_examples)}.")
    if found := search(examine, seed, max_examples):
        raise AssertionError(report(*found)) from found[0].broken.__cause__


def _check_function(fn: object, *parameters: str) -> None:
    """Refuse what would fail on every conversation, for a reason that is no law."""
    __tracebackhide__ = True
    call = f"fn({', '.join(parameters)})"
    if not callable(fn):
        raise UsageError(f"Expected a function to call as {call}, got {brief(fn)}.")
    if inspect.iscoroutinefunction(fn):
        wrapped = f"lambda {', '.join(parameters)}: asyncio.run({call})"
        raise UsageError(f"{brief(fn)} is async. Pass `{wrapped}` instead.")
    try:
        inspect.signature(fn, follow_wrapped=False).bind(*parameters)
    except ValueError:  # Some built-in functions have no signature.
        pass
    except TypeError as error:
        raise UsageError(
            f"The function is called as {call}, which does not fit it: {error}. "
            f"Wrap it in `lambda {', '.join(parameters)}: ...`."
        ) from None
