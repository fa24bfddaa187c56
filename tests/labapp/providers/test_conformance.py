"""One suite for every API, plain and streamed, with both sides held to the SDKs' types."""

import json
from decimal import Decimal

import pytest

from labapp.console.terminal import describe_run
from labapp.dialects.apis import DIALECTS
from labapp.evidence.run_object import run_object
from labapp.evidence.verify import verify
from labapp.journal.inspection import step_object
from labapp.providers.probe import probe
from methods.agent import Agent, Ending
from methods.core.chat import Request, assistant, system, user
from methods.core.spend import PICO
from tests.labapp.sandbox.support import Driven
from tests.methods.evolve.scripts import with_optimizer
from tests.support.provider import Http, Say
from tests.support.stand_in import request_validator
from tests.support.world import RULES, scripted_model

every_api = pytest.mark.parametrize("api", DIALECTS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
LOOK, FINISH = Say(None, tool_calls=[("list_files", {})]), ("finish", {"answer": "done"})


def speaking(project, api, **settings):
    # Anthropic's SDK no longer has a temperature, and its preset sends none.
    return project.model("scripted", api=api, temperature=None, **settings)


def turn_of(seen):
    return sum(message["role"] == "assistant" for message in seen.body["messages"])


@every_api
def test_the_sdks_types_refuse_a_wrong_request(checked, api):
    body = DIALECTS[api].body(speaking(checked, api).spec(), Request([user("Hi")]), 1)
    turns, is_valid = DIALECTS[api].turns, request_validator(api).is_valid
    assert is_valid(body)
    assert not is_valid(body | {"colour": "red"})
    assert not is_valid(body | {turns: [body[turns][0] | {"native": 1}]})


@every_api
@both_ways
def test_a_run_resumes_and_verifies_and_its_bill_is_exact(checked, client, account, api, stream):
    stand_in, replies = checked.provider, iter([None] * 5 + [Http(401)])
    stand_in.cached, stand_in.cache_write, stand_in.reasoning = 60, 10, 15
    stand_in.script = lambda seen: next(replies, None) or scripted_model(seen)
    prices = {"cached_input_price": Decimal("0.1"), "reasoning_price": 3}
    speaking(checked, api, stream=stream, concurrency=1, **prices)
    run = checked.resume(checked.run())
    assert (run.confirmation["candidate"], verify(run).recomputed_scores) == (1, 24)
    assert [seen.api for seen in stand_in.requests] == [api] * 25

    usage = run_object(run)["usage"]
    assert (usage["input_tokens"], usage["cached_tokens"]) == (2400, 1440)
    # For each call: 30 at $1, 60 at $0.10 and 10 at $1.25; 5 at $2 and 15 at $3.
    assert (usage["usd"], usage["cache_saved_usd"]) == ("0.002484", "0.001236")
    assert "1,440 of those input tokens, which saved $0.0013" in describe_run(run)
    # A comparison of costs does not depend on whose prompt happened to be cached.
    assert {trial.picodollars for trial in run.trials.all()} == {155 * PICO // 10**6}

    step = step_object(run.steps.get(key="confirm/case/0/0/baseline/target"))
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    assert step["request"] | streaming in [seen.raw | streaming for seen in stand_in.requests]
    assert step["conversation"][-1] == user("heldout0 about the amber form")
    client.force_login(account("viewer"))
    assert "Caching saved $0.0013" in client.get(f"/runs/{run}/").text
    assert "<h3>System</h3>" in client.get(f"/runs/{run}/step/", {"key": step["key"]}).text


@every_api
@both_ways
def test_each_ending_is_that_cases_outcome_or_is_tried_again(checked, api, stream):
    unfinished = {"responses": Say("billing", "steered"), "messages": Say("billing", "pause_turn")}
    replies = [Say("billing", "length"), Say(None, extra={"refusal": "No."}), Say(None)]
    replies += [unfinished[api]] if api in unfinished else []
    waiting = iter(replies)
    checked.provider.script = lambda seen: next(waiting, None) or scripted_model(seen)
    speaking(checked, api, stream=stream, concurrency=1, max_output_tokens=500)
    run = checked.run()
    flawed = run.trials.exclude(flaw="").values_list("flaw", "score")
    assert sorted(flawed) == [("cut_off", 0), ("empty", 0), ("refused", 0)]
    assert run.usage.calls == 24 + (api in unfinished)


@every_api
@both_ways
def test_an_agent_gets_its_reasoning_back_and_survives_a_resume(checked, monkeypatch, api, stream):
    async def search(lab):
        agent = Agent(lab, "agent", "agent", "Work.")
        return [await agent.run("Go."), await agent.run("Once more.")]

    both = Say(
        "Looking.", tool_calls=[("list_files", {}), ("write_file", {"path": "a", "content": "é"})]
    )
    script, refusals = [both, Say("Hm."), LOOK, *[Say(tool_calls=[FINISH])] * 2], [Http(401)]
    checked.provider.script = lambda seen: (
        refusals.pop() if turn_of(seen) == 2 and refusals else script[turn_of(seen)]
    )
    speaking(checked, api, stream=stream)
    driven = Driven(checked, monkeypatch, search).go().go()
    assert driven.returned == [Ending("finished", "done")] * 2
    last = checked.provider.requests[-1]
    assert (
        json.loads(last.body["messages"][2]["tool_calls"][1]["function"]["arguments"])["content"]
        == "é"
    )
    assert json.dumps(last.raw).count("A thought.") == (0 if api == "chat" else 4)
    assert len(checked.provider.requests) == 6
    verify(driven.run)


def test_thinking_is_left_out_once_what_it_was_signed_with_has_changed(checked, monkeypatch):
    briefs = iter(["Work."] * 2 + ["Hurry."] * 2)

    async def search(lab):
        return await Agent(lab, "agent", "agent", lambda: next(briefs)).run("Go.")

    checked.provider.script = lambda seen: LOOK if turn_of(seen) < 3 else Say(tool_calls=[FINISH])
    speaking(checked, "messages")
    assert Driven(checked, monkeypatch, search).go().returned.reason == "finished"
    assert [str(seen.raw).count("A thought.") for seen in checked.provider.requests] == [0, 1, 0, 1]


def test_a_fallback_is_not_sent_another_models_reasoning(checked, monkeypatch):
    async def search(lab):
        return await Agent(lab, "agent", "agent", "Work.").run("Go.")

    checked.provider.script = lambda seen: (
        Say(tool_calls=[FINISH]) if seen.api == "chat" else Http(503) if turn_of(seen) else LOOK
    )
    speaking(checked, "messages", retries=0)
    checked.model("spare")
    driven = Driven(checked, monkeypatch, search, models={"agent": "scripted", "fallback": "spare"})
    assert driven.go().returned.reason == "finished"
    assert "A thought." not in str(checked.provider.requests[-1].raw)


@pytest.mark.parametrize("api", ["responses", "messages"])
@pytest.mark.parametrize(
    ("method", "options"), [("ace", {"checkpoints": 1}), ("evolve", {"attempts": 1})]
)
def test_methods_with_shapes_and_tools_find_the_rules(checked, api, method, options):
    checked.provider.script = with_optimizer(lambda text, opening: text + RULES, scripted_model)
    speaking(checked, api)
    assert checked.run(method, options=options).confirmation["candidate"] == 1


@every_api
def test_the_check_passes_a_model_that_spends_a_small_cap_on_thought(checked, api):
    def script(seen):
        cap = seen.raw.get("max_tokens") or seen.raw["max_output_tokens"]
        if cap < 2000:
            return Say(None, "length")
        return '{"total": 5}' if seen.shape else Say(tool_calls=[("report_total", {"total": 5})])

    checked.provider.script, checked.provider.reasoning = script, 20
    assert [finding.passed for finding in probe(speaking(checked, api))] == [True] * 4


@every_api
def test_what_repeats_is_marked_for_the_cache_and_the_question_is_not(checked, api):
    request = Request([system("Rules."), user("Example?"), assistant("Yes."), user("Question?")])
    body = DIALECTS[api].body(speaking(checked, api, cache_marks=True).spec(), request, 1)
    turns = [*body.get("system", ()), *body[DIALECTS[api].turns]]
    examples = [True, False] if api == "responses" else [False, True]
    assert ["cache" in str(turn) for turn in turns] == [True, *examples, False]
    assert DIALECTS[api].conversation(body) == request.messages
    # In Chat Completions the marks are OpenRouter's, which OpenAI's types do not have.
    assert api == "chat" or request_validator(api).is_valid(body)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider_name", ["gemini", "deepseek", "mistral"])
def test_agents_meet_each_providers_rule_for_turns(checked, monkeypatch, provider_name, stream):
    signed = {"extra_content": {"google": {"thought_signature": "signed"}}}

    def script(seen):
        turns = seen.raw["messages"]
        own = [turn for turn in turns if "tool_calls" in turn]
        roles = " ".join(turn["role"] for turn in turns)
        assert {
            "gemini": all(turn["tool_calls"][0].items() >= signed.items() for turn in own),
            "deepseek": all(turn.get("reasoning_content") == "A thought." for turn in own),
            "mistral": "tool user" not in roles and "stream_options" not in seen.raw,
        }[provider_name]
        call = {"id": "c", "type": "function", "function": {"name": "finish", "arguments": "{}"}}
        extra = {
            "gemini": {"tool_calls": [call | signed]},
            "deepseek": {"reasoning_content": "A thought."},
        }
        return Say(
            None, extra={"tool_calls": [call], "refusal": None} | extra.get(provider_name, {})
        )

    async def search(lab):
        agent = Agent(lab, "agent", "agent", "Work.")
        return [(await agent.run(task)).reason for task in ("Go.", "Once more.")]

    # Mistral takes no field beyond the standard ones, and the other two need one.
    checked.provider.script, checked.provider.checks_requests = script, provider_name == "mistral"
    checked.model("scripted", provider=provider_name, stream=stream)
    assert Driven(checked, monkeypatch, search).go().returned == ["finished"] * 2
