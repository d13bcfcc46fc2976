"""Embeddings and token counts."""

from __future__ import annotations

from prompttest.values import Json, JsonObject
from prompttest.wire.measures import Meter


def embeddings(body: JsonObject, meter: Meter) -> JsonObject:
    def embedded(content: Json, settings: JsonObject) -> JsonObject:
        if isinstance(content, dict):
            content = " ".join(str(part.get("text", part)) for part in content["parts"])
        return {"values": meter.vector(content, settings.get("outputDimensionality"))}

    if "instances" in body:
        vectors = (
            embedded(each["content"], body.get("parameters", {})) for each in body["instances"]
        )
        return {"predictions": [{"embeddings": each} for each in vectors]}
    if "requests" in body:
        return {"embeddings": [embedded(each["content"], each) for each in body["requests"]]}
    return {"embedding": embedded(body["content"], body)}


def token_count(body: JsonObject, meter: Meter) -> JsonObject:
    return {"totalTokens": meter.tokens(body.get("generateContentRequest") or body, "gemini")}
