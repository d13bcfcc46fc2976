"""The functions that the `codec` module of a format's package provides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from prompttest.values import (
    Json,
    JsonObject,
    Message,
    OutputSchema,
    Reply,
    Request,
    Tool,
    ToolChoice,
)
from prompttest.wire.events import Event
from prompttest.wire.outline import Outline


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything in a request but its messages, in terms that are the same for every format."""

    model: str | None = None
    stream: bool = False
    tools: Sequence[Tool] = ()
    tool_choice: ToolChoice | None = None
    output: OutputSchema | None = None
    params: JsonObject = field(default_factory=dict)
    """`temperature`, `top_p`, `max_tokens` and `stop` are respelled; the rest go in as given."""


def respelled(params: JsonObject, names: Mapping[str, str]) -> tuple[JsonObject, JsonObject]:
    """The common settings under a format's own `names`, and the rest as they are."""
    if isinstance(params.get("stop"), str):
        params = params | {"stop": [params["stop"]]}
    common = {own: params[name] for name, own in names.items() if params.get(name) is not None}
    return common, {key: value for key, value in params.items() if key not in names}


class Codec(Protocol):
    """Pure functions between one provider's JSON and our values.

    Decoding loses no value: what has no attribute goes to `properties` or an `OpaquePart`.
    Where the SDK takes message fields otherwise than as JSON, a codec also has `for_sdk(fields)`.
    """

    def recognises(self, item: JsonObject) -> bool:
        """Whether an item of a message list has something that only this format has."""

    def decode_messages(self, items: Iterable[Json]) -> Iterator[tuple[int, Message]]:
        """Each message, with the index of the item in which it starts."""

    def encode_messages(self, messages: Sequence[Message]) -> JsonObject:
        """The message fields of a body. Every call and result already has its id.

        Where the format has a `content`, a message that says nothing has one too.
        """

    def decode_request(self, body: JsonObject, model: str | None) -> Request:
        """The request in a body, with results not yet linked to their calls."""

    def read_outline(self, outline: Outline) -> None:
        """Fill in the outline from its body. Raises `WireError` if that has the wrong shape."""

    def encode_settings(self, settings: Settings) -> JsonObject:
        """The fields of a body other than its messages."""

    def decode_reply(self, body: JsonObject) -> Reply:
        """The reply in an unstreamed body."""

    def encode_reply(self, reply: Reply, request: Request, number: int = 1) -> JsonObject:
        """The unstreamed body that the provider would send. Every call already has its id.

        The other ids follow from `number`. Frameworks take replies with equal ids for one.
        """

    def join_events(self, events: Sequence[Event]) -> JsonObject:
        """The unstreamed body that a stream adds up to. Raises if it is cut short or failed."""

    def split_reply(self, body: JsonObject, request: Request) -> list[Event]:
        """The stream that the provider would send for an unstreamed body."""

    def text_in(self, event: Event) -> str:
        """The text that an event adds to the reply's `content`."""

    def encode_error(self, status: int, message: str) -> tuple[JsonObject, dict[str, str]]:
        """The body, and any headers, with which the provider reports an error."""
