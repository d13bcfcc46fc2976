"""What a format is, as data. Its package declares this, and everything else looks it up."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Set
from functools import cache
from importlib import import_module
from typing import Literal, NamedTuple, cast, get_args

from prompttest.errors import UsageError, did_you_mean
from prompttest.values import Format
from prompttest.wire.events import SSE_TYPE

FORMATS: tuple[Format, ...] = get_args(Format)
"""Where several recognise a dict or a path, the first wins."""

Kind = Literal["chat", "embeddings", "token-count", "native"]
"""What an endpoint does. A `"native"` one takes a body that no codec reads, as Ollama's own do."""

Feature = Literal[
    "system",
    "names",
    "reasoning",
    "images",
    "image-detail",
    "files",
    "failed-results",
    "split-rounds",
]
"""What only some formats have a place for in their list of messages, named as `without=` has it."""


class PathPattern(NamedTuple):
    """The end of an endpoint's path, as a regular expression.

    A group named `model` holds the model, and one named `stream` matches if a stream is asked for.
    """

    kind: Kind
    pattern: str
    carrier: Format | None = None
    """The format whose errors and framing the endpoint has, if not its own."""


class FieldNames(NamedTuple):
    """The fields that need special treatment, at any depth."""

    own: Set[str] = frozenset()
    """Mean something to this provider alone, so they are not carried into another format."""

    markers: Set[str] = frozenset()
    """A part with nothing but these says nothing to another provider."""

    joined: Set[str] = frozenset()
    """Hold text for the model beside a message's content, so merging messages joins them."""

    call_ids: Set[str] = frozenset()
    """Hold a call's id, whose value must not count in a match."""

    calls: Set[str] = frozenset()
    """Hold calls or results whose `id` is such an id."""

    binary: Set[str] = frozenset()
    """Hold base64, which is stored as a digest."""

    streamed: Set[str] = frozenset()
    """Bring text piece by piece, so a credential may be spread over several."""


class Traits(NamedTuple):
    """The defaults describe a `messages` list whose items have a `role` and a `content`."""

    paths: tuple[PathPattern, ...]
    """The first that fits counts."""

    fields: FieldNames = FieldNames()
    holds: Set[Feature] = frozenset()
    bare_roles: Set[str] = frozenset()
    """With these roles, dicts that tell no format are checked as they stand, not converted."""

    stream_type: str = SSE_TYPE
    messages_key: str = "messages"
    content_key: str = "content"
    system_key: str | None = None
    """The field for a system prompt, beside the list."""

    text_types: Mapping[str, str] = {"user": "text", "assistant": "text"}
    """The `type` of a text part, by role. A format that has none takes no bare text either."""


def module_name(format: str, module: str = "") -> str:
    """The name of a format's package, or of a module in it."""
    if format not in FORMATS:
        raise UsageError(
            f"There is no format {format!r}. The formats are {', '.join(FORMATS)}; Mistral, "
            "DeepSeek and compatible servers speak openai-chat."
            f"{did_you_mean(str(format), FORMATS)}"
        )
    return f"prompttest.wire.{format.replace('-', '_')}.{module}".rstrip(".")


@cache
def traits_of(format: str) -> Traits:
    """A format's traits. Its codec is not loaded."""
    return cast(Traits, import_module(module_name(format)).TRAITS)


def in_any_format(names: Callable[[Traits], Iterable[str]]) -> frozenset[str]:
    """These names, from all formats. Gateways put one format's fields into another's messages."""
    return frozenset(name for format in FORMATS for name in names(traits_of(format)))
