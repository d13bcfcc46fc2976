"""Token counts."""

from __future__ import annotations

from prompttest.values import JsonObject
from prompttest.wire.measures import Meter


def token_count(body: JsonObject, meter: Meter) -> JsonObject:
    count = meter.tokens(body, "openai-responses")
    return {"object": "response.input_tokens", "input_tokens": count}
