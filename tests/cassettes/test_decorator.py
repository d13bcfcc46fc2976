import asyncio
import inspect

import pytest

from prompttest import UsageError, use_cassette


@pytest.fixture
def recorded(model, path):
    with use_cassette(path, "all"):
        model.ask("Hi")
    return path


def test_each_call_of_a_decorated_function_replays_afresh(model, recorded):
    @use_cassette(recorded)
    def ask(text):
        return model.ask(text)

    assert [ask("Hi"), ask("Hi")] == ["re: Hi", "re: Hi"]
    with pytest.raises(AssertionError, match='"Hi" -> "Ho"'):
        ask("Ho")
    assert ask("Hi") == "re: Hi"
    assert len(model.received) == 1


def test_a_coroutine_stays_in_the_cassette_until_it_ends(model, recorded):
    @use_cassette(recorded)
    async def ask():
        await asyncio.sleep(0)
        return model.ask("Hi")

    assert inspect.iscoroutinefunction(ask)
    assert asyncio.run(ask()) == "re: Hi"
    assert len(model.received) == 1


def test_a_decorated_test_gets_its_fixtures(project, model, recorded):
    project.makepyfile(
        f"""
        from app import ask
        from prompttest import use_cassette

        class TestIt:
            @use_cassette({str(recorded)!r})
            def test_it(self, tmp_path):
                assert tmp_path.exists() and ask("Hi") == "re: Hi"
        """
    )
    project.runpytest().assert_outcomes(passed=1)
    assert len(model.received) == 1


def generator():
    yield


async def async_generator():
    yield


@pytest.mark.parametrize("target", [generator, async_generator, dict])
def test_what_would_run_outside_the_cassette_is_refused(path, target):
    with pytest.raises(UsageError, match=f"not '{target.__name__}'. .* write `with use_cassette"):
        use_cassette(path)(target)


def test_a_bare_decorator_is_pointed_to_the_fixture():
    with pytest.raises(UsageError, match=r"takes a file's path, .* the llm_cassette fixture"):
        use_cassette(generator)


def test_a_second_call_cannot_drop_what_the_first_recorded(model, path):
    def ask(text):
        return model.ask(text)

    recording = use_cassette(path, "missing")(ask)
    recording("One")
    with pytest.raises(UsageError, match=r"A second call would drop .* set allow_unused=True"):
        recording("Two")
    use_cassette(path, "missing", allow_unused=True)(ask)("Two")
    replaying = use_cassette(path, allow_unused=True)(ask)
    assert [replaying("One"), replaying("Two")] == ["re: One", "re: Two"]
