"""What pytest's collection proves about which tests exist, and so which files have no test."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from prompttest.files.places import module_folder

_FILTERS = {"keyword": "-k", "markexpr": "-m", "deselect": "--deselect", "stepwise": "--stepwise"}


@dataclass(frozen=True)
class Collection:
    """A finished collection."""

    session: pytest.Session
    outcomes: list[tuple[pytest.Collector, str]]
    names: dict[pytest.Item, str]
    """The dotted name of each test that was found, selected or not."""

    @property
    def root(self) -> Path:
        """pytest's rootdir."""
        return self.session.config.rootpath

    def doubts(self) -> list[str]:
        """The reasons not to delete anything on the strength of it."""
        option = self.session.config.getoption
        doubts = [f"{flag} is given" for name, flag in _FILTERS.items() if option(name, None)]
        if self._is_partial() or len(self.session.items) < len(self.names):
            doubts.append("only some tests were selected")
        if any(outcome == "failed" for _, outcome in self.outcomes):
            doubts.append("collection had errors")
        return doubts

    def folders(self, configured: Path | None, usual: str) -> Iterator[tuple[Path, list[str]]]:
        """Each `module_folder` of which every test is known, with those tests.

        The folder of a module that is gone has none.
        """
        if self._is_partial():
            return
        for module, tests in self._whole_modules().items():
            yield module_folder(module, self.root, configured, usual), tests
        for folder, module in self._searched_folders(configured, usual):
            if _is_lost(module):
                yield folder, []

    def _is_partial(self) -> bool:
        """Whether some tests of a collected module may never have been seen."""
        config = self.session.config
        return config.getoption("lf", False) or any("::" in argument for argument in config.args)

    def _searched_folders(self, configured: Path | None, usual: str) -> Iterator[tuple[Path, Path]]:
        """Each folder whose module pytest would have found, and that module without its suffix."""
        searched = set(self._searched_directories())
        if configured is None:
            for directory in searched:
                for folder in (directory / usual).glob("*/"):
                    yield folder, directory / folder.name
            return
        for folder in configured.glob("**/*/"):
            module = self.root / folder.relative_to(configured)
            if next(parent for parent in module.parents if parent.exists()) in searched:
                yield folder, module

    def _whole_modules(self) -> dict[Path, list[str]]:
        """The modules of which every test is known, with those tests."""
        tests: dict[Path, list[str]] = {path: [] for path in self._collected(pytest.Module)}
        for item, name in self.names.items():
            tests.setdefault(item.path, []).append(name)
        unproven = {node.path for node, outcome in self.outcomes if outcome != "passed"}
        unproven.update(item.path for item in self.names if _lacks_parameters(item))
        return {module: names for module, names in tests.items() if module not in unproven}

    def _searched_directories(self) -> list[Path]:
        """Those that pytest looked through for tests, and did not just pass on its way."""
        config = self.session.config
        arguments = [(config.invocation_params.dir / each).resolve() for each in config.args]
        directories = self._collected(pytest.Directory)
        return [path for path in directories if any(map(path.resolve().is_relative_to, arguments))]

    def _collected(self, kind: type) -> list[Path]:
        passed = (node for node, outcome in self.outcomes if outcome == "passed")
        return [node.path for node in passed if isinstance(node, kind)]


def _is_lost(module: Path) -> bool:
    """Whether no file, whatever its suffix, has this path."""
    if module.with_name(f"{module.name}.py").exists():
        return False
    return not any(file.stem.lower() == module.name.lower() for file in module.parent.glob("*.*"))


def _lacks_parameters(item: pytest.Item) -> bool:
    """Whether this is the one stand-in for a test that has no parameters on this machine."""
    reasons = (str(mark.kwargs.get("reason")) for mark in item.iter_markers())
    return any("empty parameter set" in reason for reason in reasons)
