"""Embeddings, as Titan and Cohere give them, and token counts."""

from __future__ import annotations

import base64

from prompttest.values import JsonObject
from prompttest.wire.measures import Meter


def embeddings(body: JsonObject, meter: Meter) -> JsonObject:
    size = body.get("dimensions") or body.get("output_dimension")
    if "inputText" in body:
        text = body["inputText"]
        return {"embedding": meter.vector(text, size), "inputTextTokenCount": meter.words(text)}
    vectors = [meter.vector(text, size) for text in body["texts"]]
    by_type = "embedding_types" in body
    return {
        "id": "embeddings-prompttest",
        "response_type": "embeddings_by_type" if by_type else "embeddings_floats",
        "embeddings": {"float": vectors} if by_type else vectors,
        "texts": body["texts"],
    }


def token_count(body: JsonObject, meter: Meter) -> JsonObject:
    if invoked := body["input"].get("invokeModel"):
        return {"inputTokens": meter.tokens(base64.b64decode(invoked["body"]), "anthropic")}
    return {"inputTokens": meter.tokens(body["input"]["converse"], "bedrock")}
