"""The members of `Codec`."""

# ruff: noqa: F401
from prompttest.wire.openai_chat.replies import encode_error
from prompttest.wire.openai_responses.messages import decode_messages, encode_messages, recognises
from prompttest.wire.openai_responses.outline import read_outline
from prompttest.wire.openai_responses.replies import decode_reply, encode_reply
from prompttest.wire.openai_responses.requests import decode_request, encode_settings
from prompttest.wire.openai_responses.streams import join_events, split_reply, text_in
