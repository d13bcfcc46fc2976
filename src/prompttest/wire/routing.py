"""Which URLs are a model's, and what they speak. Only the path counts, so any host will do."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from prompttest.values import Format
from prompttest.wire.traits import FORMATS, Kind, traits_of


class Endpoint(NamedTuple):
    """A model endpoint."""

    kind: Kind
    format: Format
    model: str | None = None
    """The model, where it travels in the URL."""

    stream: bool = False
    """Whether the URL asks for a stream."""

    carrier: Format | None = None
    """The format whose errors and framing it has, if not its own."""


@lru_cache(maxsize=1024)
def endpoint_of(method: str, path: str) -> Endpoint | None:
    """The model endpoint that a request's method and path name, if any."""
    if method.upper() != "POST":
        return None
    native = None
    for format in FORMATS:
        for kind, pattern, carrier in traits_of(format).paths:
            if found := re.search(f"{pattern}/?$", unquote(path)):
                named = found.groupdict()
                endpoint = Endpoint(
                    kind, format, named.get("model"), bool(named.get("stream")), carrier
                )
                if kind != "native":
                    return endpoint
                # A later format may be able to read it.
                native = native or endpoint
    return native
