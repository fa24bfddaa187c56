"""Requests that a provider will never take, however often they are sent."""

import pytest

from labapp.dialects.failures import read_failure
from labapp.evidence.verify import verify
from tests.labapp.engine.scripts import codes
from tests.labapp.providers.test_failures import error
from tests.support.provider import Http
from tests.support.world import QUEUES, colour_of, scripted_model

TALL = error("At least one of the image dimensions exceed max allowed size: 8000 pixels")


def over(limit, requested, used=""):
    said = f"on tokens per min (TPM): Limit {limit},{used} Requested {requested}. Reduce it."
    return error(f"Request too large for m {said}", code="rate_limit_exceeded")


@pytest.mark.parametrize(
    ("status", "body", "meaning"),
    [
        (400, TALL, "refused"),
        (400, error("image exceeds 5 MB maximum: 5316852 bytes > 5242880 bytes"), "refused"),
        (
            400,
            error("You uploaded an unsupported image.", code="sanitizer_server_error"),
            "refused",
        ),
        (200, error("It failed.", code="image_too_small"), "refused"),
        (400, error("Unable to process input image. Please retry or report"), "refused"),
        (
            400,
            error("Invalid content type. image_url is only supported by some models"),
            "rejected",
        ),
        (500, error("Could not process image"), "server"),
        (429, over(30000, 37313), "too_long"),
        (413, over(6000, 6294), "too_long"),
        (429, over(6000, 1443, " Used 5034,"), "rate_limit"),
    ],
)
def test_only_what_can_never_succeed_is_given_up(status, body, meaning):
    failure = read_failure(status, body)
    assert (failure.flaw or failure.kind) == meaning


@pytest.mark.parametrize(
    ("refused", "trials", "scored"), [("heldout3 ", 2, 11), ("heldout", 24, 0)]
)
def test_a_refused_image_is_its_cases_outcome(small, refused, trials, scored):
    small.provider.script = lambda s: Http(400, TALL) if refused in s.last else scripted_model(s)
    run = small.run()
    assert (run.status, run.trials.filter(flaw="refused", score=0).count()) == ("finished", trials)
    assert run.result.candidate == pytest.approx(scored / 12) and verify(run)
    assert len(small.provider.requests) == 24 and (scored or run.verdict != "keep")


def test_an_output_cap_that_alone_is_above_the_rate_limit_adapts(small):
    def script(seen):
        asked = seen.body["max_tokens"] + 50
        return Http(413, over(4000, asked)) if asked > 4000 else scripted_model(seen)

    small.provider.script = script
    run = small.run()
    assert (run.confirmation["candidate"], run.trials.exclude(flaw="").count()) == (1, 0)


def limited(project, is_refused, answer=scripted_model):
    project.provider.script = lambda s: (
        Http(429, over(30000, 37313)) if is_refused(s) else answer(s)
    )


def test_one_case_above_the_rate_limit_is_sent_once_and_blocks_nothing(project):
    limited(project, lambda seen: "heldout3 " in seen.last)
    run = project.run()
    assert (run.verdict, codes(run), len(project.provider.requests)) == ("keep", ["over_limit"], 80)
    assert run.trials.filter(score=None).count() == 2 and verify(run)


@pytest.mark.parametrize("side", ["baseline", "candidate", "both"])
@pytest.mark.parametrize("decision", [None, {"objective": "cost", "loss_limit": 0.5}])
def test_a_rate_limit_never_makes_one_of_two_equal_prompts_win(small, side, decision):
    limited(
        small,
        lambda seen: side in ("both", "candidate" if "Send" in seen.system else "baseline"),
        lambda seen: QUEUES[colour_of(seen.last)],
    )
    run = small.run(decision=decision)
    if side != "candidate":
        assert run.status == "paused" and "rate limit" in run.reason
        run = small.resume(run)
    assert (run.verdict, "over_limit" in codes(run)) == ("inconclusive", True) and verify(run)


def test_a_measurement_says_how_many_were_above_the_limit(small):
    limited(small, lambda seen: "heldout3 " in seen.last)
    run = small.run("measure")
    assert (codes(run), run.trials.filter(score=None).count()) == (["over_limit"], 1) and verify(
        run
    )
