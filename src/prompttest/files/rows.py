"""Files of records: CSV, TSV, JSON, JSONL and YAML."""

from __future__ import annotations

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prompttest.errors import FileError, brief
from prompttest.files.documents import MAX_DOCUMENT_BYTES, lines_in, parse_yaml
from prompttest.files.json_text import Record, json_records, parse_json
from prompttest.files.sheets import sheet_records
from prompttest.files.text import StrPath, read_text

SHEETS = (".csv", ".tsv")
_YAML = (".yaml", ".yml")
_SUFFIXES = (*SHEETS, ".json", ".jsonl", ".ndjson", *_YAML)
_LIST_KEYS = ("tests", "cases", "testData", "examples", "rows", "data")
_OTHER_TOOLS_LISTS = ("messages", "prompts", "providers", "targets", "evaluators", "scenarios")
_LABELS = {"id", "name", "description"}


@dataclass(frozen=True)
class Row:
    """One record, and the line on which it starts.

    A sheet's cells are text, and YAML's may be `Spelled`.
    `names.match_names` respells the keys for a signature or a template.
    """

    values: dict[str, Any]
    line: int

    @classmethod
    def of(cls, record: Record, path: StrPath) -> Row:
        """The row for a record, which must be a mapping."""
        line, value = record
        if isinstance(value, FileError):
            raise value
        if not isinstance(value, dict):
            raise FileError(path, f"expected names with their values, got {brief(value)}.", line)
        return cls(value, line)


@dataclass(frozen=True)
class Listing:
    """A file's records and, where the list stands under a key, what stands beside it."""

    records: list[Record]
    beside: dict[str, Any] = field(default_factory=dict)
    lines: dict[str | int, int] = field(default_factory=dict)
    """The line of each key of `beside`."""


def read_rows(path: StrPath) -> list[Row]:
    """The rows of a sheet, or the mappings of a list."""
    return [Row.of(record, path) for record in read_listing(path).records]


def read_listing(path: StrPath) -> Listing:
    """The records of a file, whatever their type."""
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        problem = f"cannot be read as rows. Save it as one of {', '.join(_SUFFIXES)}."
        raise FileError(path, problem)
    text = read_text(path, max_bytes=MAX_DOCUMENT_BYTES)
    if suffix in SHEETS:
        return Listing(sheet_records(text, path, tabs=suffix == ".tsv"))
    if suffix in _YAML:
        return _listing_in(parse_yaml(text, path, as_typed=True), text, path)
    if suffix == ".json" and text.lstrip().startswith("{"):
        return _listing_in(parse_json(text, path), text, path)
    return Listing(list(json_records(io.StringIO(text), path)))


def _listing_in(document: Any, text: str, path: StrPath) -> Listing:
    if document is None or isinstance(document, list):
        return Listing(_placed(document or [], text, line=1))
    keys = list(document) if isinstance(document, dict) else []
    found = [key for key in keys if key in _LIST_KEYS or len(keys) == 1]
    if len(found) != 1:
        problem = (
            f"expected a list of rows, alone or under one of {', '.join(_LIST_KEYS)}; "
            f"got {f'the keys {brief(keys)}' if keys else brief(document)}."
        )
        raise FileError(path, problem)
    [key], lines = found, lines_in(text)
    items, line = document.pop(key), lines.get(key, 1)
    records = _placed(items, text, key, line=line) if isinstance(items, list) else [(line, items)]
    if others := _other_lists(document, [value for _, value in records]):
        problem = (
            f"has rows under {others[0]!r} too, but only those under {key!r} would be read. "
            "Join the lists, or give each a file."
        )
        raise FileError(path, problem, lines.get(others[0]))
    return Listing(records, document, lines)


def _other_lists(beside: dict[str, Any], rows: list[Any]) -> list[str]:
    """The keys whose lists look like more of these rows."""
    names = (name for row in rows if isinstance(row, dict) for name in row)
    first_column = next((name for name in names if name not in _LABELS), None)
    return [
        key
        for key, items in beside.items()
        if isinstance(items, list) and key not in _OTHER_TOOLS_LISTS
        if any(isinstance(item, dict) and first_column in item for item in items)
    ]


def _placed(items: list[Any], text: str, *keys: str, line: int) -> list[Record]:
    lines = lines_in(text, *keys)
    return [(lines.get(index, line), item) for index, item in enumerate(items)]
