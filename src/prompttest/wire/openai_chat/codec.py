"""The members of `Codec`."""

# ruff: noqa: F401
from prompttest.wire.openai_chat.messages import decode_messages, encode_messages, recognises
from prompttest.wire.openai_chat.outline import read_outline
from prompttest.wire.openai_chat.replies import decode_reply, encode_error, encode_reply
from prompttest.wire.openai_chat.requests import decode_request, encode_settings
from prompttest.wire.openai_chat.streams import join_events, split_reply, text_in
