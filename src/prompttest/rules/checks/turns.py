"""Roles and their order."""

from __future__ import annotations

from prompttest.errors import brief
from prompttest.rules.rule import Check, Fault, Faults
from prompttest.wire.outline import Outline


def no_messages(outline: Outline) -> Faults:
    if not outline.items:
        yield Fault(outline.key, "the list is empty.", "Send at least one user message.")


def known_roles(*known: str, doubtful: tuple[str, ...] = ()) -> Check:
    """The check that each role is a known one. A `doubtful` one only warns."""
    allowed = frozenset(known)
    fix = f"Use one of: {', '.join(filter(None, known))}."

    def check(outline: Outline) -> Faults:
        if not allowed.issuperset(outline.roles):
            for index, role in enumerate(outline.roles):
                if role not in allowed:
                    cause = f"the role {brief(role)} is not one of this API's."
                    yield Fault(index, cause, fix, sure=role not in doubtful)

    return check


def without_roles(*roles: str, fix: str) -> Check:
    """The check that no item has one of these roles."""

    def check(outline: Outline) -> Faults:
        for index, role in enumerate(outline.roles):
            if role in roles:
                yield Fault(index, f"the model does not take the role {role!r} here.", fix)

    return check


def user_first(outline: Outline) -> Faults:
    for index, role in enumerate(outline.roles):
        if role != "system":
            if role != "user":
                cause = f"the conversation opens with the role {brief(role)}."
                yield Fault(index, cause, "Open with a user message.")
            return


def repeated_roles(outline: Outline) -> Faults:
    roles = outline.roles
    for index in range(1, len(roles)):
        if roles[index] == roles[index - 1] and roles[index] in ("user", "assistant"):
            yield repeated_role(index, roles[index])


def repeated_role(index: int, role: str) -> Fault:
    """The fault of a message that has the role of the one before."""
    return Fault(index, f"a second {role} message in a row.", "Join them, as consolidate() does.")


def prefill(outline: Outline) -> Faults:
    if outline.roles and outline.roles[-1] in ("assistant", "model"):
        yield Fault(
            len(outline.roles) - 1,
            "the conversation ends on the model's own turn, which this model cannot continue.",
            "End on a user message. To shape the reply, ask for structured output.",
        )
