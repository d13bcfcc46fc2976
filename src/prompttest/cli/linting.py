"""`prompttest lint`: the rules' violations and the examples' faults, each at its file and line."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from prompttest.cli.completion import MessagesWithLines, continued, readings
from prompttest.errors import FileError, TemplateError, UsageError
from prompttest.evaluation.audit import audit_examples
from prompttest.evaluation.case_files import load_cases
from prompttest.files.json_text import json_records
from prompttest.files.text import open_text
from prompttest.history.datasets import placed_conversations
from prompttest.rules.checking import check_call
from prompttest.rules.targets import maker_of
from prompttest.rules.violation import Severity, Violation
from prompttest.templates.chat import chat_request
from prompttest.templates.loading import load_template
from prompttest.templates.prompt_files.template import FileTemplate
from prompttest.values import HumanMessage, Request

_CONVERSATIONS = (".jsonl", ".ndjson")
_SUFFIXES = (".prompty", ".yaml", ".yml", ".json", *_CONVERSATIONS)
_EXAMPLE_RULES = {f"example-{kind}" for kind in ("duplicate", "conflict", "uncovered", "leak")}
_MESSAGE = re.compile(r"messages\[(\d+)\]")


class Diagnostic(NamedTuple):
    """One fault in a file. `where` is its place within the conversation, if it has one."""

    file: str
    line: int
    severity: Severity
    rule: str
    message: str
    where: str | None = None
    fix: str | None = None

    def __str__(self) -> str:
        message = f"{self.where}: {self.message}" if self.where else self.message
        fix = f" {self.fix}" if self.fix else ""
        return f"{self.file}:{self.line}: {self.severity}: {message}{fix} [{self.rule}]"


class Linter:
    """Checks files against one target. A wrong setting fails here, before any file is read."""

    def __init__(
        self, target: str | None, model: str | None, ignore: Collection[str], cases: str | None
    ) -> None:
        self._target, self._model, self._ignored = target, model, ignore
        self._ignored_rules = [rule for rule in ignore if rule not in _EXAMPLE_RULES]
        self._cases = load_cases(cases) if cases else None
        self._violations(Request(messages=[HumanMessage("Hello")]))

    def findings(
        self, path: str, on_read: Callable[[int], object] | None = None
    ) -> Iterator[Diagnostic]:
        """The faults of a prompt file, or of each conversation in a file as it is read."""
        try:
            if _holds_conversations(path):
                yield from self._of_conversations(path, on_read)
            else:
                yield from sorted(self._of_template(load_template(path)), key=lambda f: f.line)
        except (FileError, TemplateError) as error:
            yield _unreadable(path, error)

    def _of_conversations(
        self, path: str, on_read: Callable[[int], object] | None
    ) -> Iterator[Diagnostic]:
        for line, request in placed_conversations(path, on_read):
            if isinstance(request, FileError):
                yield _unreadable(path, request)
                continue
            for each in self._violations(continued(request)):
                if (_index(each) or 0) < max(len(request.messages), 1):
                    yield _broken(path, line, each)

    def _of_template(self, template: FileTemplate) -> Iterator[Diagnostic]:
        # A fault that goes away when no loop runs and no condition holds depends on the values.
        found, bare = (self._of_messages(template, each) for each in readings(template))
        certain = {(each.line, each.rule) for each in bare}
        for each in found:
            is_certain = (each.line, each.rule) in certain
            doubt = f"with each loop run once and each condition true, {each.message}"
            yield each if is_certain else each._replace(severity="warning", message=doubt)
        yield from self._of_examples(template)

    def _of_messages(
        self, template: FileTemplate, placed: MessagesWithLines
    ) -> Iterator[Diagnostic]:
        request = chat_request([message for _, message in placed], template.options)
        for each in self._violations(request):
            index = _index(each)
            yield _broken(template.path, 1 if index is None else placed[index][0], each)

    def _of_examples(self, template: FileTemplate) -> Iterator[Diagnostic]:
        path = template.path
        for fault in audit_examples(template, self._cases) if template.examples else ():
            line, label = _split_place(fault.where, path)
            rule = f"example-{fault.kind}"
            if rule not in self._ignored:
                message = f"{label or 'the example'} {fault.problem}"
                yield Diagnostic(path, line, "warning" if label else "error", rule, message)

    def _violations(self, request: Request) -> Iterable[Violation]:
        if self._model:
            request = replace(request, model=self._model)
        # The files are written as Chat Completions, so only the model can tell of another format.
        target = self._target or maker_of(request.model)
        return check_call(request, None, target=target, ignore=self._ignored_rules)


def check_kinds(paths: Iterable[str]) -> None:
    """Refuse a file that can hold neither a prompt nor conversations."""
    for path in paths:
        if Path(path).suffix.lower() not in _SUFFIXES:
            raise UsageError(f"{path}: lint reads files that end in {', '.join(_SUFFIXES)}.")


def _holds_conversations(path: str) -> bool:
    suffix = Path(path).suffix.lower()
    if suffix != ".json":
        return suffix in _CONVERSATIONS
    # A prompt file's list holds messages, and its object is the only one in the file.
    with suppress(FileError), open_text(path) as file:
        is_list = file.read(2**12).lstrip().startswith("[")
        file.seek(0)
        records = json_records(file, path)
        match next(records, None):
            case (_, {"conversations": _}):
                return True
            case (_, {"messages": _}):
                return is_list or next(records, None) is not None
    return False


def _index(violation: Violation) -> int | None:
    found = _MESSAGE.match(violation.where)
    return int(found[1]) if found else None


def _broken(path: str, line: int, broken: Violation) -> Diagnostic:
    return Diagnostic(
        path, line, broken.severity, broken.rule, broken.cause, broken.where, broken.fix
    )


def _unreadable(path: str, error: FileError | TemplateError) -> Diagnostic:
    line, problem = _split_place(str(error), path)
    return Diagnostic(path, line, "error", "unreadable", problem)


def _split_place(text: str, path: str) -> tuple[int, str]:
    """The line in a text that starts with `path:line`, and the rest of it."""
    found = re.match(rf"{re.escape(path)}(?::(\d+))?(?:[:,] |$)", text)
    return (int(found[1] or 1), text[found.end() :]) if found else (1, text)
