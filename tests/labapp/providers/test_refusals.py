"""Requests that a provider will never take, however often they are sent."""

import pytest

from labapp.dialects.failures import read_failure
from labapp.evidence.verify import verify
from tests.labapp.providers.test_failures import error
from tests.support.provider import Http
from tests.support.world import scripted_model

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
        (429, over(30000, 37313), "rejected"),
        (413, over(6000, 6294), "rejected"),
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


def test_a_request_above_the_rate_limit_is_not_sent_again(small):
    small.model("scripted", concurrency=1)
    small.provider.script = lambda seen: Http(429, over(30000, 37313))
    assert "Limit 30000, Requested 37313" in small.run().reason
    assert len(small.provider.requests) == 1
