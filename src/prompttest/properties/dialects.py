"""Which shapes a generated conversation may have, and the format that it is written in."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, get_args

from prompttest.errors import UsageError, brief, did_you_mean
from prompttest.properties.building import build
from prompttest.properties.sketches import ASSISTANT, CALLING, SYSTEM, USER, Sketch, Step
from prompttest.rules.checking import Target, describe, errors_in, violations
from prompttest.rules.targets import TARGETS
from prompttest.values import Format, Message
from prompttest.wire.formats import encode_messages
from prompttest.wire.traits import FORMATS, Feature, traits_of

SystemRole = Literal["system", "developer"]

_PADDED = [Step(role, wording="padded") for role in ("system", "user", "assistant")]

SHAPES: dict[str, list[Sketch]] = {
    "system": [[SYSTEM, USER], [SYSTEM, USER, ASSISTANT, USER]],
    "calls": [[SYSTEM, USER, CALLING], [USER, CALLING, CALLING, ASSISTANT, USER, CALLING]],
    "assistant-last": [[SYSTEM, USER, ASSISTANT], [USER, CALLING, ASSISTANT]],
    "parallel-calls": [[USER, Step("assistant", 3, quirk="results reversed"), ASSISTANT, USER]],
    "text-with-calls": [[USER, Step("assistant", 1)], [USER, Step("assistant", 1), ASSISTANT]],
    "several-systems": [[SYSTEM, SYSTEM, SYSTEM, USER]],
    "runs": [[USER, USER, ASSISTANT, ASSISTANT, USER], [USER, ASSISTANT, Step("assistant", 1)]],
    "assistant-first": [[ASSISTANT, USER], [SYSTEM, ASSISTANT, USER]],
    "call-first": [[CALLING, ASSISTANT, USER], [SYSTEM, CALLING]],
    "user-after-result": [[USER, CALLING, USER, ASSISTANT, USER]],
    "late-system": [[USER, SYSTEM, ASSISTANT, USER], [SYSTEM, USER, SYSTEM, SYSTEM, USER]],
    "system-anywhere": [[USER, ASSISTANT, SYSTEM, USER, SYSTEM], [USER, CALLING, SYSTEM]],
    "parts": [[Step(role, content="parts") for role in ("system", "user", "assistant")]],
    "images": [[Step(content="image"), ASSISTANT, Step(content="captioned image")]],
    "image-detail": [[Step(content="image"), ASSISTANT, Step(content="image")]],
    "failed-results": [[USER, Step("assistant", 2, quirk="results failed"), ASSISTANT, USER]],
    "padding": [_PADDED],
    "names": [[Step(role, name="ann") for role in ("system", "user", "assistant")]],
    "reasoning": [[USER, *[Step("assistant", n, quirk="reasoning") for n in (0, 1, 0)]]],
    "empty": [
        [Step(role, content="empty") for role in ("system", "user", "assistant")],
        [USER, Step("assistant", 1, "empty", quirk="results empty")],
    ],
    "blank": [],
    "null": [],
    "files": [],
    "split-rounds": [],
}
"""Each shape, with sketches that show it. One that has none is only for messy conversations."""

# What a target's rules let pass, but is not at home there. Mistral's hosted API takes an opening
# call, and its own library does not.
_AVOIDED: dict[str, set[str]] = {
    "strict": {"user-after-result", "empty"},
    "mistral": {"call-first"},
}
# Our messages have these, and also those below where the target's format has them.
_ALWAYS_OURS = frozenset({"system", "images", "files", "split-rounds"})
_SOMETIMES_OURS = frozenset({"names", "reasoning"})


@dataclass(frozen=True)
class Dialect:
    """A way to turn any sketch into a conversation."""

    format: Format | None
    shapes: frozenset[str]
    min_turns: int = 1
    max_turns: int | None = None

    def write(self, sketch: Sketch) -> list[Any]:
        """Our messages, or the format's dicts."""
        return written(build(sketch, self.shapes, self.min_turns, self.max_turns), self.format)


def written(messages: list[Message], format: Format | None) -> list[Any]:
    """The list that a format has for messages; with no format, the messages themselves."""
    if format is None:
        return messages
    return list(encode_messages(messages, format)[traits_of(format).messages_key])


def messy_dialect(
    format: Format | None, without: Iterable[str], system_role: SystemRole = "system"
) -> Dialect:
    """Every shape that a format can hold."""
    shapes = _shapes_of(format, format or "openai-chat", without)
    return Dialect(format, shapes | _role_shapes(system_role, format), min_turns=0)


def valid_dialect(
    target: Target,
    model: str | None,
    format: Format | None,
    without: Iterable[str],
    system_role: SystemRole = "system",
) -> Dialect:
    """The shapes to which the target's rules have no objection, not even a warning."""
    avoided = _AVOIDED.get(str(target), set())
    wanted = _shapes_of(format, target, without) - avoided
    needed = _role_shapes(system_role, format)
    if target == "deepseek":
        needed |= {"reasoned-calls"}
    if isinstance(target, str) and target in TARGETS and isinstance(model, str | None):
        dialect = _remembered(Dialect(format, needed), wanted, target, model)
    else:  # A chat template's file may change between calls.
        dialect = _probed(Dialect(format, needed), wanted, target, model)
    if "developer" in needed and "system" in wanted - dialect.shapes:
        raise UsageError(f"{model or target} takes no developer messages. Leave system_role out.")
    return dialect


def is_valid(messages: list[Any], target: Target, model: str | None) -> bool:
    """Whether a conversation is valid, for a target whose dialect cannot promise that.

    A chat template is a program, and may object to a mix of shapes each of which it takes.
    """
    return target in TARGETS or not errors_in(violations(messages, target, model))


def _probed(dialect: Dialect, wanted: frozenset[str], target: Target, model: str | None) -> Dialect:
    """Ask the rules about each shape in turn, so that what a target takes is written only there."""
    if errors := errors_in(violations(dialect.write([USER]), target, model)):
        raise UsageError(
            f"No conversation can be generated for {target}, which refuses even a single user "
            f"message.\n{describe(errors)}"
        )
    shown: list[Sketch] = []
    for shape, probes in SHAPES.items():
        if probes and shape in wanted:
            wider = replace(dialect, shapes=dialect.shapes | {shape})
            changed = [each for each in shown if wider.write(each) != dialect.write(each)]
            if not any(violations(wider.write(each), target, model) for each in probes + changed):
                dialect = wider
                shown += probes
    return dialect


_remembered = lru_cache(maxsize=256)(_probed)


def _role_shapes(system_role: SystemRole, format: Format | None) -> frozenset[str]:
    """Developer messages come only on request, since code that never meets one need not know it."""
    if system_role not in get_args(SystemRole):
        raise UsageError(f"system_role is 'system' or 'developer', not {brief(system_role)}.")
    if system_role == "developer" and format and "system" not in traits_of(format).holds:
        raise UsageError(f"The {format} format has no developer messages. Leave system_role out.")
    return frozenset({system_role} - {"system"})


def _shapes_of(format: Format | None, target: Target, without: Iterable[str]) -> frozenset[str]:
    """The shapes that the format has a place for, and that are at home with the target."""
    at_home = traits_of(str(target)).holds if target in FORMATS else frozenset()
    held = _ALWAYS_OURS | (_SOMETIMES_OURS & at_home) if format is None else traits_of(format).holds
    left_out = {without} if isinstance(without, str) else set(without)
    for shape in left_out - SHAPES.keys():
        raise UsageError(
            f"There is no shape {brief(shape)} to do without. The shapes are "
            f"{', '.join(SHAPES)}.{did_you_mean(str(shape), SHAPES)}"
        )
    left_out |= set(get_args(Feature)) - held
    if "names" not in at_home:
        left_out.add("names")
    return frozenset(SHAPES.keys() - left_out)
