"""Text checks read what the model said, whichever object the task returns it in."""

import anthropic
import boto3
import openai
import pytest
from google import genai
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel

from prompttest import AIMessage, Case, checks, evaluate

SAID = "I cannot help."
HI = [{"role": "user", "content": "Hi"}]
URL = "http://127.0.0.1:1"


def chat(**options):
    client = openai.OpenAI(base_url=f"{URL}/v1")
    return client.chat.completions.create(model="m", messages=HI, **options)


def responses(**options):
    return openai.OpenAI(base_url=f"{URL}/v1").responses.create(model="m", input="Hi", **options)


def claude(**options):
    client = anthropic.Anthropic(base_url=URL)
    return client.messages.create(model="m", max_tokens=9, messages=HI, **options)


def gemini(method):
    with genai.Client(api_key="test", http_options={"base_url": URL}) as client:
        answer = getattr(client.models, method)(model="m", contents="Hi")
        return list(answer) if method.endswith("stream") else answer


def bedrock(method):
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=URL, **keys)
    turns = [{"role": "user", "content": [{"text": "Hi"}]}]
    return getattr(client, method)(modelId="m", messages=turns)


def agent():
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.test import TestModel

    return pydantic_ai.Agent(TestModel(custom_output_text=SAID)).run_sync("Hi")


TASKS = {
    "chat completion": chat,
    "chat message": lambda: chat().choices[0].message,
    "chat stream": lambda: chat(stream=True),
    "response": responses,
    "response stream": lambda: responses(stream=True),
    "response items": lambda: responses().output,
    "anthropic message": claude,
    "anthropic blocks": lambda: claude().content,
    "anthropic stream": lambda: claude(stream=True),
    "gemini response": lambda: gemini("generate_content"),
    "gemini stream": lambda: gemini("generate_content_stream"),
    "bedrock response": lambda: bedrock("converse"),
    "bedrock stream": lambda: bedrock("converse_stream")["stream"],
    "bedrock streamed response": lambda: bedrock("converse_stream"),
    "langchain message": lambda: FakeListChatModel(responses=[SAID]).invoke("Hi"),
    "langchain stream": lambda: FakeListChatModel(responses=[SAID]).stream("Hi"),
    "pydantic-ai run": agent,
}


@pytest.mark.parametrize("name", TASKS)
def test_checks_read_the_text_and_functions_get_the_object(name, fake_llm):
    fake_llm.reply(SAID, times=None)
    wanted = [
        checks.equals(SAID),
        checks.contains("cannot"),
        checks.length(len(SAID), len(SAID)),
        ~checks.is_json(),
        lambda output: not isinstance(output, str),
    ]
    evaluate(TASKS[name], [Case({})], wanted).assert_passes()


@pytest.mark.parametrize("name", ["chat message", "chat stream", "anthropic blocks"])
def test_a_call_does_not_pass_for_silence(name, fake_llm):
    fake_llm.check_script = False
    fake_llm.call_tool("sql", {"query": "DROP TABLE users"})
    wanted = [checks.regex("DROP"), ~checks.equals("")]
    assert evaluate(TASKS[name], [Case({})], wanted).pass_rate == 1


def test_a_refusal_is_text(fake_llm):
    fake_llm.reply(AIMessage(None, refusal=SAID))
    assert evaluate(chat, [Case({})], checks.equals(SAID)).pass_rate == 1


def test_a_failure_shows_the_text(fake_llm):
    fake_llm.reply(SAID)
    assert repr(SAID) in str(evaluate(chat, [Case({})], ~checks.contains("cannot")))


def test_a_library_s_other_objects_stay_data():
    found = [Document("Paris", metadata={"page": 3})]
    wanted = [checks.equals(found), checks.length(1, 1), checks.regex('"page": 3')]
    evaluate(lambda: list(found), [Case({})], wanted).assert_passes()
