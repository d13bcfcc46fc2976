"""What only a real process shows."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from prompttest.cli.main import main
from tests.support.files import saved

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "prompttest"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "click" in imported
    assert not imported & {"pydantic", "jinja2", "yaml", "rich", "httpx2", "vcr", "pytest"}


def test_a_closed_pipe_is_quiet_and_output_is_utf8_in_any_locale(tmp_path):
    path = saved(tmp_path, "a.jsonl", '{"é": 1}\n' * 5000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen([*COMMAND, "lint", path], **pipes, env=env) as process:
        assert "'é'".encode() in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_a_pipe_only_the_findings(tmp_path):
    path = saved(tmp_path, "a.jsonl", "{}\n")
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm"}
    done = subprocess.run([*COMMAND, "lint", path], stdout=subprocess.PIPE, stderr=theirs, env=env)
    os.close(theirs)
    drawn = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while more := terminal.read(4096):
            drawn += more
    assert b"3/3 bytes" in drawn
    assert done.stdout.decode().startswith(f"{path}:1: error: is not a conversation")


@pytest.mark.parametrize("command", ["", *main.commands])
def test_the_manual_shows_todays_help(command):
    arguments = [*command.split(), "--help"]
    shown = CliRunner().invoke(main, arguments, prog_name="prompttest", terminal_width=88).stdout
    assert shown in (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")


def test_the_pre_commit_hook_lints_prompt_files_only(run):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text(encoding="utf-8"))
    names = ["a.prompty", "a.prompt.yml", "compose.yaml", "package.json"]
    assert [name for name in names if re.search(hook["files"], name)] == names[:2]
    program, *arguments = hook["entry"].split()
    assert program == "prompttest"
    assert run(*arguments, "a.prompt.yml", files={"a.prompt.yml": "messages: 1"}).exit_code == 1
