"""The members of `Codec`."""

# ruff: noqa: F401
from prompttest.wire.bedrock.media import with_bytes as for_sdk
from prompttest.wire.bedrock.messages import decode_messages, encode_messages, recognises
from prompttest.wire.bedrock.outline import read_outline
from prompttest.wire.bedrock.replies import decode_reply, encode_error, encode_reply
from prompttest.wire.bedrock.requests import decode_request, encode_settings
from prompttest.wire.bedrock.streams import join_events, split_reply, text_in
