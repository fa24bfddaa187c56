"""Failures as providers word them, outages, and replies that are too slow or too large."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openai
import pytest
from aiohttp import web

from labapp.console.terminal import describe_run
from labapp.dialects.apis import DIALECTS
from labapp.dialects.failures import read_failure, unusable, was_cut
from labapp.evidence.verify import verify
from labapp.protocols.models import Look
from labapp.providers import retries
from labapp.providers.client import retry_after
from labapp.providers.limiter import Spacing
from labapp.providers.streams import join_stream
from labapp.runs.models import Run
from methods.core.chat import system
from methods.core.spend import PICO
from tests.support.project import PROMPT_FILE, assay, wait_for
from tests.support.provider import Http, Say, ScriptedProvider
from tests.support.world import PROMPT, scripted_model


def error(message, **fields):
    return json.dumps({"error": {"message": message, **fields}})


GROQ_LIMIT = error("Request too large on tokens per minute (TPM)", code="rate_limit_exceeded")
GEMINI_LIMIT = f"[{error('Quota exceeded', details=[{'retryDelay': '37s'}])}]"
FLAGGED = error("Your input was flagged", code=403, metadata={"flagged_input": "rate limit"})


@pytest.mark.parametrize(
    ("status", "body", "meaning"),
    [
        (400, error("Your prompt may violate our policy", code="invalid_prompt"), "filtered"),
        (403, FLAGGED, "filtered"),
        (200, FLAGGED, "filtered"),
        (400, error("Content Exists Risk"), "filtered"),
        (400, error("Failed", code="tool_use_failed", failed_generation="flagged"), "malformed"),
        (400, error("prompt is too long: 250000 tokens > 200000 maximum"), "too_long"),
        (400, error("The input token count (9) exceeds the maximum number of tokens"), "too_long"),
        (400, '{"message": "Prompt contains 9 tokens, too large for model with 8"}', "too_long"),
        (400, error("request exceeds the available context size (512 tokens)"), "too_long"),
        (400, error("Please reduce the length of the messages or completion."), "too_long"),
        (400, error("This model's maximum prompt length is 131072"), "too_long"),
        (
            400,
            error("Provider returned error", metadata={"raw": error("context length")}),
            "too_long",
        ),
        (413, "<html><title>413 Request Entity Too Large</title></html>", "too_long"),
        (413, GROQ_LIMIT, "rate_limit"),
        (429, GEMINI_LIMIT, "rate_limit"),
        (200, error("Slow down", code=429), "rate_limit"),
        (400, error("Too many tokens, please wait", type="ThrottlingException"), "rate_limit"),
        (429, error("You exceeded your quota", code="insufficient_quota"), "quota"),
        (400, error("Your credit balance is too low"), "quota"),
        (403, error("Your account was flagged"), "key"),
        (400, error("API key not valid. Please pass a valid API key."), "key"),
        (529, error("Overloaded", type="overloaded_error"), "server"),
        (500, error("failed to allocate the context window"), "server"),
        (404, '{"error": "model \'small\' not found"}', "missing"),
    ],
)
def test_a_failure_is_known_by_its_meaning_and_said_in_words(status, body, meaning):
    failure = read_failure(status, body)
    assert (failure.flaw or failure.kind) == meaning
    assert failure.words and not set(failure.words) & set("{<")


def test_a_wait_is_read_wherever_it_is_given():
    said = {GEMINI_LIMIT: 37, error("Try again in 1m2.5s."): 62.5, error("try again in 20ms"): 0.02}
    said[error("Please retry after 6 seconds.")] = 6
    assert {body: read_failure(429, body).wait for body in said} == said
    assert retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert retry_after({"retry-after": "Wed, 21 Oct 99999999999999999999 07:28:00 GMT"}) is None


@pytest.mark.parametrize(
    ("ending", "flaw"),
    [
        *((ending, None) for ending in ("insufficient_system_resource", "aborted", "error")),
        ("content_filter: PROHIBITED_CONTENT", "filtered"),
        ("model_length", "cut_off"),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "malformed"),
    ],
)
def test_an_ending_that_is_not_finished_is_no_answer(ending, flaw):
    document = {"choices": [{"message": {"content": "billing"}, "finish_reason": ending}]}
    reply = DIALECTS["chat"].parse(document, {})
    assert reply.flaw == flaw if flaw else not reply and ending in unusable(document, "").words


def test_a_stream_that_breaks_off_is_no_answer_and_has_no_usage():
    start = {"content": [], "usage": {"input_tokens": 9, "output_tokens": 1}}
    for api, events in {
        "chat": [{"choices": [{"delta": {"content": "billing"}}]}],
        "responses": [{"type": "response.output_text.delta", "delta": "billing"}],
        "messages": [{"type": "message_start", "message": start}],
    }.items():
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        document = asyncio.run(join_stream(api, text, openai.AsyncClient(api_key="unused")))
        assert (DIALECTS[api].parse(document, {}), DIALECTS[api].tokens(document)) == (None, None)


def test_a_response_that_fills_the_cap_is_cut_off_whatever_it_is_called():
    said = {"type": "message", "content": [{"text": "Here's a simple"}]}
    usage = {"input_tokens": 19, "output_tokens": 4}
    document, parse = (
        {"status": "completed", "output": [said], "usage": usage},
        DIALECTS["responses"].parse,
    )
    assert [parse(document, {"max_output_tokens": cap}).flaw for cap in (4, 5)] == ["cut_off", None]


@pytest.mark.parametrize(
    ("text", "counted", "known_to_cut", "cut"),
    [
        ("Send amber tickets to billing. " * 100, 512, False, True),
        ("Send amber tickets to billing. " * 100, 611, True, False),
        ("Send amber tickets to billing. " * 1000, 4000, False, True),
        ("数" * 6000, 4096, True, True),
        ("-" * 50_000 + " " * 50_000, 1000, True, False),
    ],
    ids=range(5),
)
def test_a_cut_prompt_shows_in_its_count(text, counted, known_to_cut, cut):
    assert was_cut([system(text)], counted, known_to_cut) == cut


def test_a_prompt_that_the_server_cut_is_not_scored(small):
    small.write({f"draft/{PROMPT_FILE}": PROMPT + "Think of the customer. " * 2000})
    cut = {"prompt_tokens": 4096, "completion_tokens": 1}
    small.provider.script = lambda seen: Say(
        "general", usage=cut if "Think" in seen.system else True
    )
    run = small.run()
    assert {trial.flaw for trial in run.trials.filter(stage="candidate")} == {"too_long"}
    assert (
        run.calls.filter(error__contains="read only 4,096 tokens", state="measured").count() == 12
    )


def test_one_flagged_input_is_counted_and_blocks_nothing(small, client, account):
    small.provider.script = lambda s: (
        Http(403, FLAGGED) if "heldout3 " in s.last else scripted_model(s)
    )
    run = small.run()
    assert (run.status, run.trials.filter(flaw="filtered").count()) == ("finished", 2)
    client.force_login(account("viewer"))
    assert "1 filtered of the baseline's, 1 filtered of the candidate's" in describe_run(run)
    assert "gave no usable answer" in client.get(f"/runs/{run}/").text


def test_a_rate_limit_uses_up_no_retries(small):
    limits = iter([Http(413, GROQ_LIMIT)] * 4)
    small.model("scripted", retries=0, concurrency=1)
    small.provider.script = lambda seen: next(limits, None) or scripted_model(seen)
    run = small.run()
    assert (run.status, run.trials.exclude(flaw="").count(), run.usage.calls) == ("finished", 0, 28)


def test_the_first_call_has_a_head_start_even_if_the_model_has_just_answered(small, monkeypatch):
    monkeypatch.setattr(retries, "HEAD_START_SECONDS", 60)
    assert small.run().status == "finished"
    before = len(small.provider.requests)
    small.provider.script = lambda seen: Http(401)
    assert small.run(reuse=False).status == "paused"
    assert len(small.provider.requests) == before + 1


def test_starts_are_set_apart_but_never_so_far_that_a_slot_would_idle():
    spacing = Spacing()
    assert [spacing.wait(5.0, 64) for _ in range(3)] == pytest.approx([0, 0.003, 0.006])
    spacing.saw(0.01), spacing.saw(30)
    waits = [spacing.wait(9.0, 64) for _ in range(65)]
    assert waits[0] == 0 < waits[1] < waits[-1] < 0.01


def test_a_provider_that_is_down_pauses_the_run_and_costs_nothing(small):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        small.model("scripted", base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        run = small.run(budget={"calls": 24, "usd": 0.05})
    assert (run.status, run.usage.calls, run.usage.picodollars) == ("paused", 0, 0)
    assert "could not be reached (connection refused)" in run.reason
    assert not Look.objects.exists()
    small.model("scripted")
    run = small.resume(run)
    assert (run.status, run.usage.calls, verify(run).recomputed_scores) == ("finished", 24, 24)
    assert run.confirmation["look"] == Look.objects.count() == 1


def test_one_call_retries_for_all_and_the_page_says_so(project, client, account):
    shown, page = threading.Event(), "<html><title>Bad gateway</title><body>nginx</body></html>"

    async def script(seen):
        if len(project.provider.requests) == 2:
            await asyncio.to_thread(shown.wait, 60)
        return Http(502, page)

    project.provider.script = script
    project.model("scripted", concurrency=1)
    client.force_login(account("viewer"))
    with ThreadPoolExecutor(1) as pool:
        paused = pool.submit(project.resume, run := project.freeze())
        wait_for(lambda: Run.objects.get().progress.get("holdup"))
        text = client.get(f"/runs/{run}/").text
        shown.set()
    assert "scripted has a fault at its server (HTTP 502: Bad gateway)." in text
    assert paused.result().reason.endswith("Then resume.")
    project.model("scripted", concurrency=16)
    assert project.resume(run).usage.calls <= 6 + 16 + 5


def test_failures_that_eat_the_budget_pause_the_run_until_they_are_excused(small, client, account):
    failures = iter([Http(500)] * 3)
    small.provider.script = lambda seen: next(failures, None) or scripted_model(seen)
    run = small.resume(small.run(budget={"calls": 24}))
    assert (run.status, len(small.provider.requests)) == ("paused", 24)
    assert "Failed calls count for 3 of budget.calls" in run.reason
    client.force_login(account("runner"))
    assert "Excuse the failed calls" in client.get(f"/runs/{run}/").text
    client.post(f"/runs/{run}/excuse/")
    run = small.resume(run)
    assert (run.status, run.usage.calls, verify(run).recomputed_scores) == ("finished", 27, 24)


def test_an_outage_does_not_end_a_search_either(small):
    small.model("scripted", concurrency=1)
    small.provider.script = lambda seen: Http(500)
    run = small.run("fewshot", budget={"usd": 0.03})
    assert (run.status, "--excuse-failures" in run.reason) == ("paused", True)
    assert run.usage.picodollars <= 0.03 * PICO
    small.provider.script = scripted_model
    done = json.loads(assay("resume", run.id, "--excuse-failures", "--json").stdout)
    assert done["confirmation"]["candidate"] == 1


@pytest.mark.parametrize("replies_first", [1, 2, 4])
def test_a_few_early_failures_do_not_end_a_search_that_has_its_budget_left(project, replies_first):
    failures = iter([None] * replies_first + [Http(500)] * 4)
    project.provider.script = lambda seen: next(failures, None) or scripted_model(seen)
    project.model("scripted", concurrency=1)
    run = project.run("ace", budget={"calls": 190})
    assert (run.status, run.verdict) == ("finished", "keep"), run.reason
    assert run.usage.calls <= 190


@pytest.mark.parametrize("count", [10**30, 10**9 - 1, -5, "many"])
def test_an_absurd_usage_is_named_and_charged_at_the_reservation(small, count):
    replies = iter([Say("general", usage={"prompt_tokens": 9, "completion_tokens": count})])
    small.provider.script = lambda seen: next(replies, None) or scripted_model(seen)
    run = small.run(budget={"usd": 1})
    call = run.calls.get(state="unknown")
    assert (run.status, call.output_tokens) == ("finished", 4096)
    assert "absurd" in call.error and str(count) in call.error


def test_an_absurd_wait_is_named(small):
    small.provider.script = lambda seen: Http(429, headers={"Retry-After": "9" * 400})
    assert "Retry-After asks for a wait of an absurd time" in small.run().reason


class Trickling(ScriptedProvider):
    """Sends `chunks()`, with a pause before each."""

    async def _handle(self, request):
        self.requests.append(await request.json())
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in self.script():
            await asyncio.sleep(self.delay)
            await response.write(chunk.encode())
        return response


def test_a_reply_that_never_ends_is_cut_short(small):
    with closing(Trickling(lambda: iter(lambda: " " * 10**6, ""))) as endless:
        small.model("scripted", base_url=endless.url, concurrency=1)
        run = small.run()
    assert (run.status, run.usage.calls) == ("paused", 2)
    assert "still going after 16 MB" in run.reason


def test_a_slow_model_is_charged_twice_at_most_and_can_resume_as_a_stream(small):
    def chunks():
        yield from [": still thinking\n\n"] * (15 if len(slow.requests) <= 3 else 0)
        choice = {"delta": {"content": "general"}, "finish_reason": "stop"}
        yield f"data: {json.dumps({'choices': [choice]})}\r\n\r\ndata: [DONE]\r\n\r\n"

    with closing(Trickling(chunks, delay=0.05)) as slow:
        small.model("scripted", base_url=slow.url, concurrency=1, timeout=0.6)
        run = small.run()
        assert (run.status, run.usage.calls) == ("paused", 2)
        assert "--timeout" in run.reason and "--stream" in run.reason
        small.model("scripted", base_url=slow.url, concurrency=4, stream=True)
        assert small.resume(run).confirmation["baseline"] == 0.25
