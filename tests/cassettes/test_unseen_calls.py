"""Calls that could get past a double, or past a snapshot of its requests."""

import pytest

from prompttest import FakeLLM, transcript, use_cassette
from tests.support.server import Response

BEFORE_THE_DOUBLE = """
import pytest
from app import ask

@pytest.fixture(scope="module")
def wider():
    return ask("Wider")

@pytest.fixture(autouse=True)
def automatic():
    ask("Automatic")

@pytest.fixture
def summary():
    return ask("{}")

def test_it(summary, wider, llm_cassette):
    assert [each.messages[0].text for each in llm_cassette.requests] == ["Automatic", "Summarise"]
"""


def test_a_fixture_listed_before_the_cassette_is_under_it(project, model):
    project.makepyfile(test_it=BEFORE_THE_DOUBLE.format("Summarise"))
    project.runpytest("--prompttest-record").assert_outcomes(passed=1)
    project.runpytest().assert_outcomes(passed=1)
    project.makepyfile(test_it=BEFORE_THE_DOUBLE.format("Translate it"))
    project.runpytest().stdout.fnmatch_lines(['*"Summarise" -> "Translate it"*'])
    assert [b"Wider" in each.body for each in model.received[3:]] == [True, True]


BODIES = {
    "/v1/chat/completions": lambda text: {"messages": [{"role": "user", "content": text}]},
    "/api/chat": lambda text: {"messages": [{"role": "user", "content": text}]},
    "/v1/completions": lambda text: {"prompt": text},
    "/model/meta.llama3/invoke": lambda text: {"prompt": text},
    "/v1beta/interactions": lambda text: {"input": text},
}


@pytest.mark.parametrize("url", BODIES)
def test_a_prompt_that_no_script_answers_is_among_the_requests(model, path, url):
    model.respond = lambda _: Response({})
    for double in (FakeLLM().route(url, {}), use_cassette(path, "all")):
        with double:
            model.post(BODIES[url]("Be brief."), url)
        assert "Be brief." in transcript(double.requests)
