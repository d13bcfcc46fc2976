"""Keeping syrupy from deleting the snapshots of tests that did not get as far as their assertion.

All use of syrupy's private state is in this module.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import pytest
from syrupy.location import PyTestLocation
from syrupy.session import SnapshotSession

from prompttest.errors import UsageError
from prompttest.snapshots.storage import TranscriptExtension


def syrupy_session(config: pytest.Config) -> SnapshotSession:
    """syrupy's record of this run."""
    session: SnapshotSession | None = getattr(config, "_syrupy", None)
    if session is None:
        raise UsageError(
            "prompt_snapshot needs syrupy's pytest plugin, which is not loaded. "
            "Remove `-p no:syrupy`, or add `-p syrupy` if plugins are not loaded automatically."
        )
    return session


def spare_tests(config: pytest.Config, items: Iterable[pytest.Item]) -> None:
    """Have syrupy take these tests for skipped ones, whose snapshots it keeps, under xdist too."""
    if hasattr(config, "_syrupy"):
        session = syrupy_session(config)
        for item in items:
            session.select_items([item])
            session.ran_item(item.nodeid, "skipped")


def spare_deselected(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Spare those tests, of the ones left out, whose snapshots syrupy would take for unused.

    It never sees what a conftest's hook drops, and it matches `-k` against snapshots' names, which
    lack markers and have our suffix.
    """
    if hasattr(config, "_syrupy"):
        session = syrupy_session(config)
        unseen = [item for item in items if item.nodeid not in session._collected_items]
        session.collect_items(unseen)
        spare_tests(config, items if config.option.keyword else unseen)


def spare_all(config: pytest.Config) -> None:
    """Have syrupy delete nothing: a crashed worker never told it which snapshots it had used.

    syrupy does look for a missing report, but the worker's replacement makes up the number.
    """
    if hasattr(config, "_syrupy"):
        config.option.numprocesses = len(syrupy_session(config)._worker_reports) + 1


def spare_module(config: pytest.Config, module: Path) -> None:
    """Have syrupy take a module for one that was left out, if it has prompt snapshots."""
    if hasattr(config, "_syrupy") and TranscriptExtension.holds_transcripts_of(module):
        syrupy_session(config)._collected_modules.discard(PyTestLocation.module_path_key(module))
