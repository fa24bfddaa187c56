"""What a function returns, and what happens when it is mended after a crash."""

import numpy as np
import pytest

import assay
from labapp.evidence.verify import verify
from labapp.lifecycle.controls import start_here
from labapp.lifecycle.tries import propose_try
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import read_protocol
from labapp.runs.models import find_run
from labapp.workers.execute import execute
from tests.assay.test_python import WORDS, protocol, shout
from tests.support.project import assay as command


def streams(input, files):
    yield from ("ship", None, "ping")


async def streams_async(input, files):
    for chunk in ("ship", "ping"):
        yield chunk


async def opens_a_stream(input, files):
    return {"answer": streams_async(input, files), "usage": {"input_tokens": np.int64(0)}}


SURE = {"answer": "no", "sure": True}
EACH = {"name": "outputs", "outputs": [{"name": name, "scorer": "exact"} for name in SURE]}


@pytest.mark.parametrize(
    ("target", "scorer", "expected"),
    [
        (streams, "exact", "shipping"),
        (streams_async, "exact", "shipping"),
        (opens_a_stream, "exact", "shipping"),
        (lambda input, files: iter([b"caf\xc3", b"\xa9"]), "exact", "café"),
        (lambda input, files: np.int64(2), "exact", 2),
        (lambda input, files: np.float32(0.1), "exact", 0.1),
        (lambda input, files: {"a": np.arange(2), "b": np.True_}, "json", {"a": [0, 1], "b": True}),
        (lambda input, files: SURE, "json", SURE),
        (lambda input, files: SURE, "exact", "no"),
        (lambda input, files: SURE, EACH, SURE),
        (
            lambda input, files: {"answer": 4, "steps": ["2+2"]},
            None,
            {"answer": 4, "steps": ["2+2"]},
        ),
        (lambda input, files: {"answer": SURE, "sources": []}, "json", SURE),
    ],
)
def test_a_right_result_scores_one(database, target, scorer, expected):
    rows = [row | {"expected": expected} for row in WORDS[:10]]
    run = assay.run(protocol(target, scorer=scorer, data={"heldout": rows}))
    assert run.confirmation.baseline == 1 and "verifies" in run.verify()


def test_chunks_that_are_no_text_are_not_scored(database):
    run = assay.run(protocol(lambda input, files: ({"delta": c} for c in input)))
    assert run.status == "paused" and "generator yields dict" in run.reason


def test_a_mended_target_never_meets_its_old_replies(database, client, account):
    helper = {"word": "capitals", "calls left": 30}

    def target(input, files):
        helper["calls left"] -= 1
        if helper["calls left"] < 0:
            raise ConnectionError
        return input.upper() if files["prompt"].endswith(f"{helper['word']}.") else input

    crashed = assay.run(protocol(target), concurrency=1)
    helper |= {"word": "it", "calls left": 99}
    with pytest.raises(assay.AssayError, match="may have changed since"):
        crashed.resume(target)
    client.force_login(account("runner"))
    assert client.post(f"/api/v1/runs/{crashed.id}/resume/").status_code == 409
    with pytest.raises(assay.AssayError, match="other settings, cases or code"):
        assay.run(protocol(shout), resume=crashed.id)
    run = assay.run(protocol(target))
    assert run.id != crashed.id and (run.verdict, run.confirmation.difference) == ("discard", -1)


def test_a_run_with_no_result_yet_goes_on(database):
    helper = {}

    def target(input, files):
        return helper["shout"](input, files)

    crashed = assay.run(protocol(target))
    helper["shout"] = shout
    run = assay.run(protocol(target))
    assert (run.id, run.verdict, run.confirmation.look) == (crashed.id, "keep", 1)


SCORER = """
import json
from pathlib import Path

RULES = json.loads(Path(__file__).with_name("rules.json").read_text())

def score(answer, expected):
    RULES["calls"] -= 1
    assert RULES["calls"] > 0
    return RULES["right"] if answer == expected else 0
"""


def test_a_scorer_resumes_only_if_it_repeats_its_scores(project):
    project.write({"score.py": SCORER, "rules.json": '{"calls": 40, "right": 1}'})
    run = project.run(scorer={"name": "python", "function": "score.py:score"})
    scores = run.steps.filter(kind="score").count()
    assert run.status == "failed" and scores
    project.write({"rules.json": '{"calls": 999, "right": 0.5}'})
    assert "now gives 0.5 to an answer that it gave 1" in command("resume", run.id).stdout
    assert run.steps.filter(kind="score").count() == scores
    project.write({"rules.json": '{"calls": 999, "right": 1}'})
    run = project.resume(run)
    assert run.verdict == "keep" and verify(run)


def test_a_try_calls_a_function_again(project):
    target = find_run(assay.run(protocol(streams)).id).protocol.frozen.models["target"].name
    for _ in range(2):
        proposal = propose_try(*read_protocol(project.protocol(models={"target": target})))
        execute(lease := start_here(proposal, freeze(proposal.experiment), None))
        assert find_run(lease.run_id).usage.calls == 20
