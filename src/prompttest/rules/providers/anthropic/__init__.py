"""Anthropic Messages, whose rules are too many for one module."""

from prompttest.rules.providers.anthropic import messages, settings, thinking
from prompttest.rules.rule import Rulebook

RULEBOOK = Rulebook(
    "Anthropic Messages",
    (*messages.RULES, *settings.RULES, *thinking.RULES),
    models="claude-",
)
