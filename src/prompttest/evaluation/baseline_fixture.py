"""The baselines that belong to one test."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from prompttest.collection import Collection
from prompttest.evaluation.baseline import Baseline
from prompttest.evaluation.report import Gate, Report
from prompttest.files.places import file_stem, module_folder
from prompttest.files.text import StrPath
from prompttest.transcripts.masking import Masks

_FOLDER = "baselines"
_SUFFIX = ".baseline.json"
_ANY_SUFFIX = re.compile(r"\.baseline(\.\d+)?\.json$")


class BaselineOfTest(Baseline):
    """The `prompt_baseline` fixture: a file for each report of a test, written if it passes.

    An application that swallows a cassette miss gives outputs without errors, but fails its test.
    """

    def __init__(self, path: StrPath, *, accept: bool, mask: Masks = ()) -> None:
        super().__init__(path, accept=accept, mask=mask)
        self._files: dict[str, BaselineOfTest] = {}
        self._accepted: Report | None = None

    def for_report(self, report: Report) -> Baseline:
        if report.key not in self._files:
            number = f".{len(self._files) + 1}" if self._files else ""
            path = self.path.with_suffix(number + self.path.suffix)
            self._files[report.key] = BaselineOfTest(path, accept=self.accept, mask=self.mask)
        return self._files[report.key]

    def store(self, report: Report) -> None:
        self._accepted = report

    def finish(self, *, passed: bool) -> None:
        """Write what the test has accepted, or else take it back."""
        for file in self._files.values():
            if (report := file._accepted) and passed:
                Baseline.store(file, report)
            elif report:
                message = f"{file.place} is unchanged, because the test did not pass."
                report.gates = [gate for gate in report.gates if gate.name != "accept"]
                report.gates.append(Gate("accept", False, message))


def baseline_path(module: Path, test: str, root: Path, baseline_dir: Path | None) -> Path:
    """The first baseline of a test such as `TestClass.test_name[id]`, placed as a cassette is."""
    return module_folder(module, root, baseline_dir, _FOLDER) / (file_stem(test) + _SUFFIX)


def orphans_of(collection: Collection, baseline_dir: Path | None) -> Iterator[Path]:
    """The baselines of tests that no longer exist."""
    for folder, tests in collection.folders(baseline_dir, _FOLDER):
        files = [file for file in folder.glob("*.json") if _ANY_SUFFIX.search(file.name)]
        # Where the file system ignores letter case, a test reads a file of another spelling.
        owned = {file_stem(test).lower() for test in tests} if files else set()
        yield from (file for file in files if _ANY_SUFFIX.sub("", file.name).lower() not in owned)
