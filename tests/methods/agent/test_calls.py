"""The fallback model, embeddings, and calls that are reserved together."""

import json

import pytest

from labapp.evidence.verify import verify
from labapp.journal.stopping import Halt
from methods.core.chat import Request, user
from methods.core.concurrency import in_order
from tests.labapp.sandbox.support import Driven
from tests.support.provider import Http


def asking(role, *texts):
    async def search(lab):
        return [(await lab.ask(text, role, Request([user(text)]))).text for text in texts]

    return search


@pytest.fixture
def failing(project):
    """`scripted` answers its first question only. `spare` always answers."""
    project.model("scripted", retries=1)
    project.model("spare")
    project.provider.script = lambda seen: (
        seen.body["model"] if seen.last == "a" or seen.body["model"] == "spare" else Http(503)
    )


def test_the_fallback_takes_over_for_good_and_the_switch_replays(project, monkeypatch, failing):
    passes = []

    async def search(lab):
        passes.append(await asking("agent", "a", "b", "c")(lab))
        if len(passes) == 1:
            raise Halt("paused", "")
        return await asking("agent", "d")(lab)

    models = {"agent": "scripted", "fallback": "spare"}
    driven = Driven(project, monkeypatch, search, models=models).go().go()
    assert passes == [["scripted", "spare", "spare"]] * 2 and driven.returned == ["spare"]
    switch = driven.run.steps.get(kind="switch").result
    assert (switch["from"], switch["to"]) == ("scripted", "spare") and "503" in switch["why"]
    assert driven.run.usage.calls == len(project.provider.requests) == 6
    verify(driven.run)


@pytest.mark.parametrize("role", ["target", "judge", "advisor"])
def test_the_fallback_never_replaces_the_target_or_a_judge(project, monkeypatch, failing, role):
    models = {role: "scripted", "agent": "scripted", "fallback": "spare"}
    run = Driven(project, monkeypatch, asking(role, "b"), (role, "agent"), models).go().run
    assert run.status == "paused" and "failed 2 times" in run.reason
    assert {seen.body["model"] for seen in project.provider.requests} == {"scripted"}


def test_embeddings_are_ordered_retried_metered_and_replayed(project, monkeypatch):
    good = [{"index": 1, "embedding": [3, 4]}, {"index": 0, "embedding": [1, 2]}]
    replies = [good[:1], [good[0], {"index": 0, "embedding": [1]}], good]
    project.provider.script = lambda seen: Http(
        200, json.dumps({"data": replies.pop(0), "usage": {"prompt_tokens": 7}})
    )
    passes = []

    async def search(lab):
        passes.append(await lab.embed("texts", "embedder", ["a", "b"]))
        if len(passes) == 1:
            raise Halt("paused", "")

    run = Driven(project, monkeypatch, search, ("embedder",)).go().go().run
    assert passes == [[[1, 2], [3, 4]]] * 2
    assert (run.usage.calls, run.usage.input_tokens, run.usage.unknown_calls) == (3, 21, 0)
    assert project.provider.requests[0].body == {"model": "scripted", "input": ["a", "b"]}
    verify(run)


@pytest.mark.parametrize("failures", [0, 3])
def test_calls_reserved_together_stay_within_the_budget(project, monkeypatch, failures):
    project.model("scripted", concurrency=3)
    left = [Http(503)] * failures
    project.provider.script = lambda seen: left.pop() if left else "ok"

    async def search(lab):
        async def pair(number, _):
            both = [(f"{number}/{n}", "agent", Request([user(str(n))])) for n in (1, 2)]
            async with lab.together(both) as held:
                for call in both:
                    await held.ask(*call)

        await in_order(pair, range(20))

    run = Driven(project, monkeypatch, search, budget={"calls": 15}).go().run
    assert "calls" in run.reason
    assert [seen.last for seen in project.provider.requests].count("2") == (15 - failures) // 2
