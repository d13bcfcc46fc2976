"""Token counts."""

from __future__ import annotations

from prompttest.values import JsonObject
from prompttest.wire.measures import Meter


def token_count(body: JsonObject, meter: Meter) -> JsonObject:
    return {"input_tokens": meter.tokens(body, "anthropic")}
