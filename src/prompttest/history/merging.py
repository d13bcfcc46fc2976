"""How several messages of one speaker become one, however their parts are written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from prompttest.history.langchain import SIGNATURES
from prompttest.values import JsonObject, TextPart
from prompttest.wire.traits import in_any_format

Content = str | Sequence[Any] | None

_JOINED = in_any_format(lambda traits: traits.fields.joined)
# Calls, and the signed reasoning that gateways keep beside the content.
_GATHERED = frozenset(
    {"tool_calls", "toolCalls", "invalid_tool_calls", "thinking_blocks", "reasoning_details"}
)


class Spelling(Protocol):
    """How text is written among parts."""

    def text_of(self, part: Any) -> str | None:
        """The part's text; `None` if it is another kind of part."""

    def is_plain(self, part: Any) -> bool:
        """Whether a text part has nothing but its text: no signature, citation or cache mark."""

    def written(self, text: str, like: Any = None) -> Any:
        """A text part, with all else that the part `like` has."""


class OurSpelling:
    """Our parts."""

    def text_of(self, part: Any) -> str | None:
        return part.text if isinstance(part, TextPart) else None

    def is_plain(self, part: Any) -> bool:
        return not any(part.properties.values())

    def written(self, text: str, like: Any = None) -> Any:
        return TextPart(text) if like is None else replace(like, text=text)


@dataclass(frozen=True)
class BlockSpelling:
    """A provider's blocks, where text has this `type`, or none."""

    type: str | None

    def text_of(self, part: Any) -> str | None:
        match part:
            case str():
                return part
            case {"text": str(text)} if not part.get("thought"):
                is_text = part.get("type") in (None, "text", "input_text", "output_text")
                return text if is_text else None
        return None

    def is_plain(self, part: Any) -> bool:
        return isinstance(part, str) or not any(part[k] for k in part if k not in ("type", "text"))

    def written(self, text: str, like: Any = None) -> Any:
        if isinstance(like, str):
            return text
        return (like or ({"type": self.type} if self.type else {})) | {"text": text}


def merge(
    contents: Sequence[Content], properties: Sequence[Mapping[str, Any]], spelling: Spelling
) -> tuple[str | list[Any] | None, JsonObject]:
    """The content and the properties of the one message."""
    fields = united(properties)
    names = [each.get("name") or None for each in properties]
    if any(name != names[0] for name in names):
        del fields["name"]
        contents = [_labelled(*each, spelling) for each in zip(contents, names, strict=True)]
    return _joined(contents, spelling), fields


def joined_text(texts: Sequence[str]) -> str:
    """Texts on lines of their own. An empty one adds no line."""
    return "\n".join(filter(None, texts))


def united(properties: Sequence[Mapping[str, Any]]) -> JsonObject:
    """Text for the model is joined, and calls are gathered. Otherwise the first value wins."""
    fields: JsonObject = {}
    for each in properties:
        for key, value in each.items():
            match fields.get(key), value:
                case None, _:
                    fields[key] = value
                case str(first), str() if key in _JOINED:
                    fields[key] = joined_text((first, value))
                case list(first), list() if key in _GATHERED:
                    fields[key] = first + value
                case dict(first), dict() if key == SIGNATURES:
                    fields[key] = first | value
    return fields


def _labelled(content: Content, name: object, spelling: Spelling) -> Content:
    if not name or not content:
        return content
    if isinstance(content, str):
        return f"{name}: {content}"
    for index, part in enumerate(content):
        if text := spelling.text_of(part):
            return [
                *content[:index],
                spelling.written(f"{name}: {text}", part),
                *content[index + 1 :],
            ]
    return [spelling.written(f"{name}: "), *content]


def _joined(contents: Sequence[Any], spelling: Spelling) -> str | list[Any] | None:
    try:
        return joined_text(contents) or _emptiest(contents)
    except TypeError:  # Not all of it is text.
        pass
    parts: list[Any] = []
    last_text: int | None = None
    for content in filter(None, contents):
        is_parted = last_text is None
        for part in [spelling.written(content)] if isinstance(content, str) else content:
            text = spelling.text_of(part)
            if text == "" and spelling.is_plain(part):
                continue
            parts.append(part)
            if text:
                if not is_parted and last_text is not None:
                    _separate(parts, last_text, spelling)
                last_text, is_parted = len(parts) - 1, True
    return parts or _emptiest(contents)


def _emptiest(contents: Sequence[Content]) -> str | list[Any] | None:
    """What stands for a run in which nothing is said: anything but null, if there is a choice."""
    first = next((content for content in contents if content is not None), None)
    return first if isinstance(first, str | None) else list(first)


def _separate(parts: list[Any], index: int, spelling: Spelling) -> None:
    """Put a line break between the text at `index` and the last part, which opens a message."""
    earlier, later = parts[index], parts[-1]
    before, after = spelling.text_of(earlier), spelling.text_of(later)
    if not spelling.is_plain(later):
        # A citation counts from the start of its text, so that stays where it is.
        parts[index] = spelling.written(f"{before}\n", earlier)
    elif index == len(parts) - 2 and spelling.is_plain(earlier):
        parts[index:] = [spelling.written(f"{before}\n{after}", earlier)]
    else:
        parts[-1] = spelling.written(f"\n{after}", later)
