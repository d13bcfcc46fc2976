"""`prompt_baseline`, `--prompttest-accept`, `--prompttest-report` and the evaluations' summary."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from prompttest.plugin.orphans import collection_of
from prompttest.plugin.state import PASSED, configured_folder, dotted_name, marker_options, run_of

if TYPE_CHECKING:
    from prompttest.evaluation.baseline import Baseline
    from prompttest.evaluation.reporting.gathering import Delivery, Gathered

_JOURNAL = pytest.StashKey["_Journal"]()
_LISTINGS = pytest.StashKey[dict[Path, dict[Path, list[Path]]]]()
# xdist sends a test report's attributes along with it.
_DELIVERY = "prompttest_evaluations"
_STDERR = 2


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("prompttest")
    group.addoption(
        "--prompttest-accept",
        action="store_true",
        help="Make the results of the evaluations that run their new baselines.",
    )
    group.addoption(
        "--prompttest-report",
        action="append",
        default=[],
        metavar="PATH",
        help="Write the evaluations to a .html, .md or .json file. May be given more than once.",
    )
    parser.addini(
        "prompttest_baseline_dir",
        "The folder for baselines. By default, baselines/ beside each test module.",
    )


def pytest_configure(config: pytest.Config) -> None:
    paths = [config.invocation_params.dir / path for path in config.option.prompttest_report]
    if paths:
        from prompttest.errors import UsageError
        from prompttest.evaluation.reporting.writing import writer_for

        try:
            for path in paths:
                writer_for(path)
        except UsageError as error:
            raise pytest.UsageError(f"--prompttest-report: {error}") from None
    config.stash[_JOURNAL] = _Journal(config, paths)
    config.pluginmanager.register(config.stash[_JOURNAL])


@pytest.fixture
def prompt_baseline(request: pytest.FixtureRequest) -> Iterator[Baseline]:
    """This test's accepted results, for `report.assert_no_regressions(prompt_baseline)`."""
    from prompttest.evaluation.baseline_fixture import (
        BaselineOfTest,
        baseline_path,
        later_baselines,
    )

    config, item = request.config, request.node
    baseline_dir = configured_folder(config, "prompttest_baseline_dir")
    config.stash[_JOURNAL].find_orphans(request.session, baseline_dir)
    path = baseline_path(item.path, dotted_name(item), config.rootpath, baseline_dir)
    # A folder is listed once, and not for each of its tests.
    listings = config.stash.setdefault(_LISTINGS, {})
    if path.parent not in listings:
        listings[path.parent] = later_baselines(path.parent)
    baseline = BaselineOfTest(
        path,
        later=listings[path.parent].get(path, ()),
        accept=config.option.prompttest_accept,
        **marker_options(item, "mask"),
    )
    yield baseline
    baseline.finish(passed=item.stash.get(PASSED, False))


def _is_silent_in_tests(config: pytest.Config) -> bool:
    """Whether a progress bar would have the terminal to itself."""
    logs_live = config.pluginmanager.has_plugin("logging") and (
        config.option.log_cli_level or config.getini("log_cli")
    )
    return config.getoption("capture", None) == "fd" and not logs_live


class _Journal:
    """Takes each test's evaluations to the one process that prints the summary."""

    def __init__(self, config: pytest.Config, paths: list[Path]) -> None:
        self._run = run_of(config)
        self._config, self._paths = config, paths
        self._is_worker = hasattr(config, "workerinput")
        self._orphans: list[str] | None = None
        self._deliveries: list[Delivery] = []
        self._gathered: Gathered | None = None

    def pytest_sessionstart(self) -> None:
        # Capture is off at this moment, so this is the real stderr.
        if os.isatty(_STDERR) and not self._is_worker and _is_silent_in_tests(self._config):
            self._run.terminal = os.fdopen(
                os.dup(_STDERR), "w", errors="replace", encoding="locale"
            )
            self._config.add_cleanup(self._run.terminal.close)

    def find_orphans(self, session: pytest.Session, baseline_dir: Path | None) -> None:
        """Look, once, for baselines without a test."""
        from prompttest.evaluation.baseline_fixture import orphans_of
        from prompttest.files.places import relative_to

        if self._orphans is None:
            orphans = orphans_of(collection_of(session), baseline_dir)
            self._orphans = [relative_to(self._config.invocation_params.dir, p) for p in orphans]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if sent := vars(report).pop(_DELIVERY, None):
            self._deliveries.append(json.loads(sent))
        elif self._run.reports and report.when == "teardown":
            from prompttest.evaluation.reporting.gathering import entry_of

            entries = {
                k: entry_of(v, report.nodeid, self._paths) for k, v in self._run.reports.items()
            }
            delivery: Delivery = {"evaluations": entries, "orphans": self._orphans or []}
            self._run.reports.clear()
            if self._is_worker:
                # As ASCII text, because xdist cannot send a lone surrogate.
                setattr(report, _DELIVERY, json.dumps(delivery))
            else:
                self._deliveries.append(delivery)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_due = (self._deliveries or self._paths) and not self._config.option.collectonly
        if is_due and not self._is_worker:
            from prompttest.evaluation.reporting.gathering import Gathered

            self._gathered = Gathered(self._deliveries)
            if not self._gathered.write(self._paths):
                session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._gathered:
            terminalreporter.section("prompttest evaluations")
            for line, failed in self._gathered.summary(verbose=terminalreporter.verbosity > 0):
                terminalreporter.write_line(line, red=failed)
