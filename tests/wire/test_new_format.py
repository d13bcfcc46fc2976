"""A format is a package and a word in `Format`, and a provider is a module of rules."""

import os
import shutil
from pathlib import Path

import pytest

import prompttest
from prompttest.wire.codec import Codec
from prompttest.wire.formats import codec_for
from prompttest.wire.measures import measures_for
from prompttest.wire.traits import FORMATS, traits_of

# An invented format: Chat Completions with other names for the list and for a result's id.
TRAITS = """
from prompttest.wire.traits import FieldNames, PathPattern, Traits

TRAITS = Traits(
    paths=(PathPattern("chat", r"/parley/(?P<model>[^/]+)"), PathPattern("token-count", "/tally")),
    fields=FieldNames(call_ids={"answers"}, joined={"plan"}),
    holds={"system", "split-rounds"},
    messages_key="dialogue",
)
"""
CODEC = """
from dataclasses import replace

from prompttest.wire.openai_chat import codec as chat
from prompttest.wire.openai_chat.codec import *
from prompttest.wire.outlining import read_items

def renamed(items, old, new):
    return [{new if key == old else key: value for key, value in each.items()} for each in items]

def recognises(item):
    return "answers" in item

def decode_messages(items):
    return chat.decode_messages(renamed(items, "answers", "tool_call_id"))

def encode_messages(messages):
    items = chat.encode_messages(messages)["messages"]
    return {"dialogue": renamed(items, "tool_call_id", "answers")}

def decode_request(body, model):
    rest = dict(body)
    items = renamed(rest.pop("dialogue"), "answers", "tool_call_id")
    request = chat.decode_request({"messages": items, **rest}, model)
    return replace(request, format="parley", body=body)

def read_outline(outline):
    read_items(outline, outline.body["dialogue"])
"""
MEASURES = """
def token_count(body, meter):
    return {"tally": meter.tokens(body, "parley")}
"""
RULES = """
from prompttest.rules.checks import turns
from prompttest.rules.rule import Rule, Rulebook

RULEBOOK = Rulebook("Acme", (Rule("acme-turns", turns.repeated_roles, "Roles alternate."),),
                    models="acme-")
"""
SUITE = """
import json
import httpx2, pytest
from click.testing import CliRunner
from prompttest import *
from prompttest.cli.main import main
from tests.support.model_server import model_server

HI = {"role": "user", "content": "Hi"}

def round_with(id):
    call = ToolCall("look", {}, id=id)
    return to_wire([HI, AIMessage(call), FunctionResultMessage("seen", call)], "parley")

def ask(url, body):
    return parse_reply(httpx2.post(f"{url}/parley/m", json=body).content, "parley").content

@pytest.fixture
def model():
    with model_server() as model:
        yield model

@pytest.mark.parametrize("stream", [False, True])
def test_fake(model, fake_llm, stream):
    fake_llm.reply("Hello there")
    assert ask(model.url, {"dialogue": [HI], "stream": stream}) == "Hello there"
    assert httpx2.post(f"{model.url}/tally", json={"dialogue": [HI]}).json() == {"tally": 1}
    assert "Hi" in transcript(fake_llm.requests)

def test_cassette(model, tmp_path):
    with use_cassette(tmp_path / "a.llm.json", "all"):
        assert ask(model.url, round_with("first")) == "re: seen"
    with use_cassette(tmp_path / "a.llm.json"):
        assert ask(model.url, round_with("second")) == "re: seen"
    assert len(model.received) == 1

def test_history():
    items = round_with("a")["dialogue"]
    assert as_messages({"dialogue": items})[-1].call.name == "look"
    assert consolidate([HI, *items]) == [HI | {"content": "Hi\\nHi"}, *items[1:]]
    plans = [{"role": "assistant", "content": "", "plan": text} for text in "ab"]
    assert consolidate(plans)[0]["plan"] == "a\\nb"

def test_rules():
    assert violations({"dialogue": [HI, HI]}, "parley") == []
    assert violations({"dialogue": [HI, {"role": 7}]}, "parley")[0].rule == "malformed-request"

def test_laws():
    assert_consolidates(consolidate, "parley", max_examples=20)
    assert_truncates(truncate_conversation, "parley", max_examples=20)

def test_command_line(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps([HI]))
    shown = CliRunner().invoke(main, ["render", str(tmp_path / "p.json"), "--format", "parley"])
    assert json.loads(shown.stdout)["dialogue"] == [HI]
    listed = CliRunner().invoke(main, ["lint", "-h"]).stdout
    assert "parley" in listed and "acme" in listed

def test_provider():
    with pytest.raises(AssertionError, match="acme-turns"):
        FakeLLM(model="acme-1").reply("Hello").complete([HI, HI])
"""


def test_a_new_format_and_a_new_provider_work_everywhere(pytester, tmp_path, monkeypatch):
    source = shutil.copytree(Path(prompttest.__file__).parent, tmp_path / "prompttest")
    names = source / "values" / "request.py"
    added = {
        names: names.read_text("utf-8").replace('"bedrock"', '"bedrock", "parley"'),
        source / "wire" / "parley" / "__init__.py": TRAITS,
        source / "wire" / "parley" / "codec.py": CODEC,
        source / "wire" / "parley" / "measures.py": MEASURES,
        source / "rules" / "providers" / "acme.py": RULES,
    }
    for path, text in added.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{Path(__file__).parents[2]}")
    pytester.makepyfile(SUITE)
    pytester.runpytest_subprocess().assert_outcomes(passed=8)


@pytest.mark.parametrize("format", FORMATS)
def test_a_format_has_the_functions_that_its_paths_need(format):
    members = [name for name in vars(Codec) if not name.startswith("_")]
    assert [name for name in members if not hasattr(codec_for(format), name)] == []
    for kind in {path.kind for path in traits_of(format).paths} - {"chat", "native"}:
        assert hasattr(measures_for(format), kind.replace("-", "_"))
