"""Whatever a task returns, as text."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Mapping
from enum import Enum

from pydantic_core import to_jsonable_python

from prompttest.errors import plural
from prompttest.evaluation.sdk_outputs import said_in
from prompttest.values import Message, Reply, ToolCall


def text_of(output: object) -> str:
    """What text checks read: text itself, a reply's or a message's text, else JSON."""
    output = unwrapped(output)
    if isinstance(output, Enum):
        output = output.value
    if output is None or isinstance(output, str):
        return output or ""
    data = plain(output)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def unwrapped(output: object) -> object:
    """The text of a reply or a message, ours or an SDK's. Anything else is left as it is."""
    if output is None or isinstance(output, str | int | float):
        return output
    said = said_in(output)
    message = said.message if isinstance(said, Reply) else said
    if not isinstance(message, Message):
        return said
    text = message.text or message.properties.get("refusal") or ""
    # An SDK's message that holds only calls must not pass for one that says nothing.
    calls = [text_of(call) for call in message.tool_calls if said is not output]
    return "\n".join(filter(None, [text, *calls]))


def plain(value: object) -> object:
    """JSON data that shows a value, whatever it is."""
    try:
        return _plain(value)
    except RecursionError:
        return f"<{type(value).__name__}, nested too deeply>"


def plain_inputs(inputs: Mapping[str, object]) -> dict[str, object]:
    """One by one, so that an input that cannot be shown does not hide the others."""
    return {name: plain(value) for name, value in inputs.items()}


def _plain(value: object) -> object:
    if value is None or type(value) in (str, bool):
        return value
    if type(value) is int:
        # Python refuses to write a huge number in decimal.
        return value if value.bit_length() < 10_000 else hex(value)
    if (said := said_in(value)) is not value:
        return _plain(said)
    if isinstance(value, Mapping):
        return {text_of(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    return _plain_object(value)


def _plain_object(value: object) -> object:
    if isinstance(value, Reply | Message) and value.tool_calls:
        return _plain([*filter(None, [unwrapped(value)]), *value.tool_calls])
    if isinstance(value, ToolCall):
        return {"call": value.name, "arguments": plain(value.arguments)}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    try:
        return to_jsonable_python(unwrapped(value), inf_nan_mode="strings", fallback=_described)
    except ValueError:
        return _described(value)


def _described(value: object) -> str:
    """Without its address, which would change a baseline or a judge's request on every run."""
    if isinstance(value, bytes):
        return f"<{plural(len(value), 'byte')}, sha256 {hashlib.sha256(value).hexdigest()[:12]}>"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
