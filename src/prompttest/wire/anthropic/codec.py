"""The members of `Codec`."""

# ruff: noqa: F401
from prompttest.wire.anthropic.messages import decode_messages, encode_messages, recognises
from prompttest.wire.anthropic.outline import read_outline
from prompttest.wire.anthropic.replies import decode_reply, encode_error, encode_reply
from prompttest.wire.anthropic.requests import decode_request, encode_settings
from prompttest.wire.anthropic.streams import join_events, split_reply, text_in
