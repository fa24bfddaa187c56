"""What providers really do, and what a run makes of it."""

import asyncio
import itertools
import json
import time

import pytest
from django.conf import settings

from labapp.dialects.chat_completions import chat_body, read_completion, read_tokens
from labapp.dialects.in_text import with_written_call
from labapp.dialects.spec import Tokens
from labapp.evidence.verify import verify
from labapp.providers.probe import probe
from methods.core.chat import Reply, Request, Shape, user
from tests.support.provider import DROP, NOT_HTTP, Http, Say
from tests.support.world import scripted_model

KEY = "sk-test-0123456789abcdef"


def at_first(small, *replies):
    """These replies, one call at a time, and then sound ones."""
    waiting = iter(replies)
    small.model("scripted", concurrency=1)
    small.provider.script = lambda seen: next(waiting, None) or scripted_model(seen)


@pytest.mark.parametrize(
    ("failure", "state"),
    [
        *((Http(status), "rejected") for status in (408, 409, 425, 429)),
        (Http(500), "unknown"),
        (DROP, "unknown"),
        (NOT_HTTP, "unknown"),
        (Http(200, "<html>Gateway</html>"), "unknown"),
        (Http(200, '{"choices": [{"mess'), "unknown"),
        (Http(200, '{"error": {"message": "overloaded"}}'), "unknown"),
        (Http(200, '{"choices": null, "usage": null}'), "unknown"),
    ],
)
def test_a_failure_is_retried_metered_and_never_scored(small, failure, state):
    at_first(small, failure)
    run = small.run()
    assert (run.confirmation["baseline"], run.confirmation["candidate"]) == (0.25, 1)
    assert run.usage.calls == len(small.provider.requests) == 25
    failed = run.calls.exclude(error="").get()
    assert (failed.state, failed.output_tokens) == (state, 4096 if state == "unknown" else 0)
    assert run.unknown_calls == (state == "unknown")


@pytest.mark.parametrize(
    "refusal",
    [
        *(Http(status) for status in (400, 401, 403, 404)),
        Http(429, '{"error": {"code": "insufficient_quota"}}'),
        Http(429, headers={"Retry-After": "86400"}),
        Http(307, headers={"Location": "/v1/elsewhere"}),
    ],
)
def test_a_refusal_pauses_at_once_and_resumes(small, refusal):
    at_first(small, refusal)
    run = small.run()
    assert (run.status, len(small.provider.requests)) == ("paused", 1)
    assert f"HTTP {refusal.status}" in run.reason
    assert small.resume(run).verdict == "keep"


def test_retries_end_in_a_pause_with_the_cause(small):
    at_first(small, *[Http(503, "upstream is down")] * 6)
    run = small.run()
    assert (run.status, run.usage.calls) == ("paused", 6)
    assert "upstream is down" in run.reason


def test_retry_after_is_honoured(small):
    times, replies = [], iter([Http(429, headers={"Retry-After": "1"})])
    small.model("scripted", concurrency=1)
    small.provider.script = lambda seen: times.append(time.monotonic()) or next(replies, "x")
    small.run()
    assert times[1] - times[0] >= 1


def test_a_hang_meets_the_timeout(small):
    small.model("scripted", timeout=0.2, retries=0, concurrency=1)
    small.provider.script = lambda seen: asyncio.sleep(3, "late")
    run = small.run()
    assert (run.status, run.unknown_calls, "no reply within" in run.reason) == ("paused", 1, True)


@pytest.mark.parametrize(
    ("reply", "flaw"),
    [
        (Say(None), "empty"),
        (Say("<think>general"), "empty"),
        (Say("general", "length"), "cut_off"),
        (Say("general", "content_filter"), "filtered"),
        (Say(None, extra={"refusal": "No."}), "refused"),
        (Http(400, '{"error": {"code": "context_length_exceeded"}}'), "too_long"),
        (Http(400, '{"error": {"code": "content_filter"}}'), "filtered"),
    ],
)
def test_a_flawed_reply_scores_zero_and_stays_in_the_denominator(small, reply, flaw):
    small.model("scripted", max_output_tokens=500)
    small.provider.script = lambda seen: reply if "Send" in seen.system else "general"
    run = small.run()
    assert (run.confirmation["groups"], run.confirmation["candidate"]) == (12, 0)
    assert {trial.flaw for trial in run.trials.filter(stage="candidate")} == {flaw}
    assert verify(run).recomputed_scores == 24


def test_a_cap_that_eats_the_first_replies_pauses_once(small):
    small.model("scripted", concurrency=2)
    small.provider.script = lambda seen: Say("", "length")
    run = small.run()
    assert (run.status, "4,096" in run.reason) == ("paused", True)
    assert small.resume(run).status == "finished"
    stated = small.run(request={"max_tokens": 24}, decision={"sealed": False})
    assert "request.max_tokens, is 24" in stated.reason


def test_missing_usage_stays_charged_at_the_reservation(small):
    small.provider.script = lambda seen: Say(scripted_model(seen), usage=None)
    run = small.run()
    assert (run.verdict, run.unknown_calls, run.usage.input_tokens) == ("keep", 24, 0)
    assert run.usage.picodollars > 24 * 4096 * 2 * 10**6


def test_usage_above_the_reservation_is_recorded_and_pauses(small):
    at_first(small, Say("general", usage={"prompt_tokens": 10, "completion_tokens": 9000}))
    run = small.run()
    assert (run.status, run.usage.output_tokens, "max_tokens" in run.reason) == (
        "paused",
        9000,
        True,
    )
    assert small.resume(run).usage.calls == 24


def test_a_change_of_model_pauses_and_the_pin_survives_a_resume(small):
    names = itertools.chain(["snap-1"] * 5, ["snap-2"] * 2, itertools.repeat("snap-1"))
    small.model("scripted", concurrency=1)
    small.provider.script = lambda seen: Say(scripted_model(seen), model=next(names))
    run = small.run()
    assert (run.status, "'snap-2'" in run.reason) == ("paused", True)
    assert small.resume(run).status == "paused"
    assert small.resume(run).verdict == "keep"


def test_the_key_is_sent_and_stored_nowhere(small, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    small.model("scripted", api_key_env="TEST_KEY")
    at_first(small, Say(f"Your key is {KEY}"), Http(401, f"Wrong key {KEY}"))
    run = small.run()
    assert small.provider.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert "Wrong key [key]" in run.reason
    assert KEY not in str([*run.steps.values(), *run.calls.values(), *run.trials.values()])
    assert not [
        f
        for f in settings.HOME.rglob("*")
        if f.is_file() and f.suffix == "" and KEY.encode() in f.read_bytes()
    ]


def test_a_key_that_was_not_named_is_not_sent(small, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    small.run()
    assert KEY not in str(small.provider.requests[0].headers)


def test_nul_and_half_characters_in_a_reply_are_stored(small):
    small.provider.script = lambda seen: "a\0b\ud83d"
    assert verify(small.run()).recomputed_scores == 24


def test_reasoning_is_charged_and_not_scored():
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    assert read_tokens({"usage": usage}) == Tokens(10, 105, reasoning=100)
    reply = read_completion({"choices": [{"message": {"content": "<think>a</think>\nb"}}]})
    assert (reply.reasoning, reply.text) == ("a", "b")


def test_settings_shape_the_body(small):
    request = Request([user("Hi")], Shape("answer", {"type": "object"}), [Shape("look", {})])
    usual = chat_body(small.model("a", extra_body={"top_k": 1}).spec(), request, 7)
    assert usual.keys() >= {
        "max_tokens",
        "seed",
        "temperature",
        "response_format",
        "tools",
        "top_k",
    }
    off = {"temperature": None, "send_seed": False, "json_schema": False, "tools": False}
    spec = small.model("b", base_url="https://api.openai.com/v1", **off).spec()
    lowered = chat_body(spec, request, 7)
    assert lowered.keys() == {"model", "messages", "max_completion_tokens"}
    assert all(word in lowered["messages"][0]["content"] for word in ('"object"', '"look"'))
    text = json.dumps({"tool": "look", "arguments": {"at": 1}})
    [call] = with_written_call(Reply(text=text)).tool_calls
    assert (call.name, call.arguments) == ("look", '{"at": 1}')


def test_the_probe_tells_what_an_endpoint_obeys(small):
    def script(seen):
        return '{"total": 5}' if seen.shape else "1 2 3 " * 100

    small.provider.script = script
    findings = {finding.name: finding.passed for finding in probe(small.model("scripted"))}
    assert findings == {
        "key and name": True,
        "output cap": False,
        "JSON schema": True,
        "tools": False,
    }
