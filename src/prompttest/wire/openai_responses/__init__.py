"""OpenAI Responses."""

from prompttest.wire.hosting import AZURE_DEPLOYMENT, VERSION
from prompttest.wire.traits import FieldNames, PathPattern, Traits

TRAITS = Traits(
    paths=(
        PathPattern("chat", rf"{VERSION}{AZURE_DEPLOYMENT}/responses"),
        PathPattern("token-count", r"/responses/input_tokens"),
        PathPattern("native", rf"{VERSION}/responses/compact"),
    ),
    fields=FieldNames(
        own={"id", "type", "status", "phase", "annotations", "logprobs", "detail", "namespace"}
        | {"item", "summary", "content", "encrypted_content", "caller", "refusal", "parsed"}
        | {"file_id", "file_url", "file_data", "filename", "image_url", "prompt_cache_breakpoint"},
        call_ids={"call_id", "approval_request_id"},
        binary={"file_data", "result", "encrypted_content"},
        streamed={"delta", "summary"},
    ),
    # Its calls are items of their own, so no run of messages can split a round.
    holds={"system", "image-detail", "images", "files"},
    messages_key="input",
    system_key="instructions",
    text_types={"user": "input_text", "assistant": "output_text"},
)
