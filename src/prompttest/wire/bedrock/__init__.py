"""Amazon Bedrock's Converse."""

from prompttest.wire.events import FRAMES_TYPE
from prompttest.wire.hosting import BEDROCK_INVOKE
from prompttest.wire.traits import FieldNames, PathPattern, Traits

_MODEL = r"/model/(?P<model>.+)/"

TRAITS = Traits(
    paths=(
        PathPattern("chat", rf"{_MODEL}converse(?P<stream>-stream)?"),
        PathPattern("embeddings", r"/model/(?P<model>.*(?:titan-embed-t|cohere\.embed).+)/invoke"),
        PathPattern("token-count", rf"{_MODEL}count-tokens"),
        PathPattern("native", rf"{_MODEL}{BEDROCK_INVOKE}"),
    ),
    fields=FieldNames(
        own={"toolUse", "toolResult", "cachePoint", "citationsContent", "reasoningContent"}
        | {"image", "document", "video", "audio", "json", "turn"},
        markers={"cachePoint"},
        call_ids={"toolUseId"},
        binary={"bytes", "signature", "redactedContent"},
        streamed={"text", "input"},
    ),
    holds={"reasoning", "failed-results", "split-rounds", "images", "files"},
    stream_type=FRAMES_TYPE,
    system_key="system",
    text_types={},
)
