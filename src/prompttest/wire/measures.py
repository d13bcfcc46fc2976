"""What the `measures` module of a format's package provides: embeddings and token counts."""

from __future__ import annotations

from importlib import import_module
from typing import Protocol, cast

from prompttest.values import Format, JsonObject
from prompttest.wire.traits import module_name


class Meter(Protocol):
    """Gives the numbers, which a format only has to put in their places."""

    @property
    def model(self) -> str:
        """The model that was asked."""

    def tokens(self, body: JsonObject | bytes, format: Format) -> int:
        """The same count that a reply to this request would report."""

    def words(self, text: str) -> int:
        """The usage to report for embedding a text."""

    def vector(self, text: str, size: int | None) -> list[float]:
        """A unit vector, by default of the model's own size."""


class Measures(Protocol):
    """A format needs only the functions for the kinds of path that it has."""

    def embeddings(self, body: JsonObject, meter: Meter) -> JsonObject:
        """The answer to an `"embeddings"` call."""

    def token_count(self, body: JsonObject, meter: Meter) -> JsonObject:
        """The answer to a `"token-count"` call."""


def measures_for(format: Format) -> Measures:
    """A format's answers to calls that are no conversation."""
    return cast(Measures, import_module(module_name(format, "measures")))
