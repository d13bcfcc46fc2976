"""The members of `Codec`."""

# ruff: noqa: F401
from prompttest.wire.gemini.messages import decode_messages, encode_messages, recognises
from prompttest.wire.gemini.outline import read_outline
from prompttest.wire.gemini.replies import decode_reply, encode_error, encode_reply
from prompttest.wire.gemini.requests import decode_request, encode_settings
from prompttest.wire.gemini.streams import join_events, split_reply, text_in
