"""Embeddings."""

from __future__ import annotations

import base64
import struct

from prompttest.values import Json, JsonObject
from prompttest.wire.measures import Meter


def embeddings(body: JsonObject, meter: Meter) -> JsonObject:
    inputs = body["input"]
    if isinstance(inputs, str) or all(isinstance(token, int) for token in inputs):
        inputs = [inputs]
    size = body.get("dimensions") or body.get("output_dimension")
    vectors: list[Json] = [meter.vector(str(each), size) for each in inputs]
    if body.get("encoding_format") == "base64":
        packed = (struct.pack(f"<{len(each)}f", *each) for each in vectors)
        vectors = [base64.b64encode(each).decode() for each in packed]
    tokens = sum(meter.words(str(each)) for each in inputs)
    return {
        "id": "embeddings-prompttest",
        "object": "list",
        "model": meter.model,
        "data": [
            {"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)
        ],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens},
    }
