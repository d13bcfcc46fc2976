"""Slips that would put nonsense into a prompt."""

import pytest

from prompttest import AIMessage, FewShot, PrompttestError, load_template
from tests.support.files import saved

ROWS = [{"text": "Refund me", "label": "billing"}]


def test_a_mistyped_attribute_is_an_error_within_a_list_too(tmp_path):
    text = "- role: user\n  content: |\n    {{ docs | map(attribute='txt') | list }}"
    with pytest.raises(PrompttestError, match="txt"):
        load_template(saved(tmp_path, "a.yaml", text)).render(docs=[{"text": "a"}])


def test_a_word_that_is_no_column_is_not_every_example_s_answer():
    with pytest.raises(PrompttestError, match=r"no column 'category'\. Name one of 'label'"):
        FewShot(ROWS, user="text", assistant="category")
    assert FewShot(ROWS, user="text", assistant=AIMessage("noted")).messages[1].text == "noted"
