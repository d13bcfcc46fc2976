"""What the rules read of a request."""

from __future__ import annotations

from typing import NamedTuple

from prompttest.values import JsonObject, Request, Tool


class Link(NamedTuple):
    """A call or a result, in the item at `item`. A result answers the calls of `turn - 1`."""

    item: int
    turn: int
    id: str | None
    name: str | None = None


class Outline:
    """A request exactly as sent, indexed once so that each rule looks only at what concerns it.

    `Request.messages` will not do: decoding forgives misspellings, and splits and joins items.
    """

    __slots__ = (
        "blocks",
        "body",
        "calls",
        "functions",
        "has_settings",
        "items",
        "key",
        "model",
        "output_key",
        "request",
        "results",
        "roles",
    )

    def __init__(self, request: Request, key: str, model: str | None, has_settings: bool) -> None:
        self.request = request
        self.body = request.body
        self.model = model
        self.key = key
        """The field of the body that holds the items."""

        self.has_settings = has_settings
        """False for a bare message list, which tells nothing of tools and settings."""

        self.output_key: str | None = None
        """The field that asks for structured output, where that may be `strict`."""

        self.items: list[JsonObject] = []
        self.roles: list[str] = []
        """Each item's role; `""` if the format gives it none."""

        self.blocks: list[tuple[int, JsonObject]] = []
        """Each part of a content that is a list, after the index of its item."""

        self.calls: list[Link] = []
        self.results: list[Link] = []
        self.functions: list[tuple[str, Tool]] = []
        """Each function offered, after its position."""
