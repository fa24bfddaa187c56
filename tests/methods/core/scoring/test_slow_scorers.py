"""No scorer can stop a run's heartbeat, or hold its place for ever."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import jsonschema
import pytest

from labapp.runs.models import Run, find_run
from methods.core.errors import AssayError
from methods.core.scoring import patterns
from methods.core.scoring.checks import Checks
from methods.core.scoring.documents import JsonSchema
from tests.support.processes import is_running
from tests.support.project import wait_for
from tests.support.world import tickets

WORDS_ONLY = r"^(\w+\s?)*$"
SENTENCE = "The customer would like a refund for the order that arrived late last week."
ENDLESS, LETTERS = "^(a|aa)+$", "a" * 200 + "!"
BY_NAME = {"patternProperties": {ENDLESS: {}}}
DRAFTS = "https://json-schema.org/draft/{}/schema"


def fit(schema, value, version=3):
    scorer = JsonSchema(name="json_schema", fits=schema, version=version)
    with patterns.within_a_run():
        return scorer.score(json.dumps(value), "").value


def test_a_usual_pattern_scores_an_ordinary_sentence():
    assert [fit({"pattern": WORDS_ONLY}, text) for text in (SENTENCE, SENTENCE[:-1])] == [0, 1]
    checks = Checks(name="checks", checks=[{"json_schema": {"pattern": WORDS_ONLY}}])
    assert "does not match" in checks.score(json.dumps(SENTENCE), "").feedback


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": ENDLESS}, LETTERS),
        ({"propertyNames": {"pattern": ENDLESS}}, {LETTERS: 1}),
        (BY_NAME, {LETTERS: 1}),
        ({"additionalProperties": False, **BY_NAME}, {LETTERS: 1}),
        ({"unevaluatedProperties": False, **BY_NAME}, {LETTERS: 1}),
        (
            {"$schema": DRAFTS.format("2019-09"), "unevaluatedProperties": False, **BY_NAME},
            {LETTERS: 1},
        ),
        (
            {"$schema": DRAFTS.format("2020-12"), "items": {"$ref": "#"}, "pattern": ENDLESS},
            [LETTERS],
        ),
    ],
)
def test_every_pattern_of_a_schema_has_the_time_limit(schema, value, monkeypatch):
    monkeypatch.setattr(patterns, "RUN_SECONDS", 0.01)
    with pytest.raises(AssayError, match="backtracks too much"):
        fit(schema, value)
    checks = Checks(name="checks", checks=[{"json_schema": schema}])
    with pytest.raises(AssayError, match="backtracks too much"), patterns.within_a_run():
        checks.score(json.dumps(value), "")


def test_an_old_run_keeps_its_reading_of_a_pattern_and_gets_the_limit(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(patterns, "RUN_SECONDS", 0.1)
        with pytest.raises(AssayError, match="backtracks too much"):
            fit({"pattern": WORDS_ONLY}, SENTENCE, version=2)
    # To `re`, a vowel sign is no part of a word.
    assert [fit({"pattern": r"^\w+$"}, "हिंदी", version) for version in (2, 3)] == [0, 1]
    assert fit({"pattern": r"^\w+$"}, "word", version=2) == 1
    assert not jsonschema.Draft7Validator({"pattern": r"^\w+$"}).is_valid("हिंदी")


HOLDS_THE_INTERPRETER = f"""
import os, pathlib, re

def score(answer, expected):
    print("What it prints disturbs nothing.")
    pathlib.Path(__file__).with_name(f"{{os.getpid()}}.pid").touch()
    return bool(re.search({WORDS_ONLY!r}, {SENTENCE!r}))
"""
PYTHON = {"name": "python", "function": "score.py:score"}


def stuck_run(project, spawn):
    """The run, its command and the id of its scorer's process, once that is stuck."""
    project.write({"score.py": HOLDS_THE_INTERPRETER})
    command = spawn("run", project.protocol(scorer=PYTHON))
    [marker] = wait_for(lambda: list(project.folder.glob("*.pid")))
    return Run.objects.get(), command, int(marker.stem)


def test_a_stuck_function_stops_no_heartbeat_and_ends_with_its_worker(project, spawn):
    run, command, scorer = stuck_run(project, spawn)
    wait_for(lambda: find_run(run.id).lease_expires > run.lease_expires + timedelta(seconds=0.5))
    assert is_running(scorer)
    command.kill()
    wait_for(lambda: not is_running(scorer))


def test_cancel_frees_a_run_whose_function_is_stuck(project):
    project.write({"score.py": HOLDS_THE_INTERPRETER})
    run = project.freeze(scorer=PYTHON | {"timeout_seconds": 20})
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(project.resume, run)
        [marker] = wait_for(lambda: list(project.folder.glob("*.pid")))
        Run.objects.update(requested="cancelled")
        assert working.result().status == "cancelled"
    assert not is_running(marker.stem)


def test_no_more_is_paid_for_once_a_scorer_has_failed(project):
    project.provider.delay = 0.1
    project.provider.script = lambda seen: LETTERS
    project.model("scripted", concurrency=1)
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(patterns, "RUN_SECONDS", 0.01)
        run = project.run(scorer={"name": "exact", "pattern": ENDLESS})
    assert "backtracks too much" in run.reason and len(project.provider.requests) < 20


def test_a_function_has_a_time_limit(project):
    project.write({"score.py": HOLDS_THE_INTERPRETER})
    project.cases("heldout", tickets("heldout", 12))
    run = project.run(scorer=PYTHON | {"timeout_seconds": 0.2})
    assert (run.status, run.trials.count()) == ("failed", 0)
    assert "more than its `timeout_seconds` of 0.2" in run.reason


def test_a_function_that_ends_its_process_stops_only_the_run(project):
    project.write({"score.py": "import os\n\ndef score(answer, expected):\n    os._exit(7)\n"})
    run = project.run(scorer=PYTHON)
    assert (run.status, run.trials.count()) == ("failed", 0)
    assert run.reason == "The process of the scorer score.py:score ended with code 7."
