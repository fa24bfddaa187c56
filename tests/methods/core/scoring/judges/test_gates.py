"""A criterion that gates or guards is certified by work that it must fail."""

import csv
import io
import json

import pytest

from labapp.evidence.reports import cases_csv
from labapp.evidence.verify import verify
from methods.core.errors import AssayError
from tests.methods.core.scoring.judges.scripts import (
    EXAMPLES,
    RUBRIC,
    SPECIFIC,
    fenced_part,
    honest,
    judged_by,
)

POLITE = {
    "name": "polite",
    "question": "Is it polite?",
    "anchors": {0: "Rude.", 0.5: "Curt.", 1: "Polite."},
}
RUDE = [each | {"fails": {"polite": f"{each['better']}, you fool"}} for each in EXAMPLES]
GATED = {"scorer": RUBRIC | {"criteria": [SPECIFIC, POLITE | {"gate": True}]}}
GUARDED = {
    "scorer": RUBRIC | {"criteria": [SPECIFIC | {"weight": 9}, POLITE]},
    "guardrails": [{"check": "polite", "no_worse": True}],
}


def run_with(project, politeness, settings, examples, **more):
    def judge(seen):
        ratings = json.loads(honest(seen))
        ratings["polite"]["score"] = politeness(fenced_part(seen, "work"))
        return json.dumps(ratings)

    project.provider.script = judged_by(judge)
    scorer = settings["scorer"] | {"calibration": examples}
    return project.run(**settings | {"scorer": scorer}, aa=False, **more)


def failed_tests(run):
    return [test["name"] for test in run.metrics["certificate"]["tests"] if not test["passed"]]


@pytest.mark.parametrize("settings", [GATED, GUARDED], ids=["gate", "guardrail"])
@pytest.mark.parametrize(
    ("examples", "test"),
    [(RUDE, "fails work that breaks polite"), (EXAMPLES, "finds bad work that breaks polite")],
    ids=["fails", "bad"],
)
def test_a_judge_that_always_passes_it_is_not_certified(project, settings, examples, test):
    run = run_with(project, lambda work: 1, settings, examples)
    assert (run.verdict, failed_tests(run)[0]) == ("invalid", test)
    assert ("under `fails`" in run.reason) == (examples is EXAMPLES)
    verify(run)


def test_nor_is_one_that_always_fails_it(project):
    run = run_with(project, lambda work: 0, GUARDED, RUDE)
    assert failed_tests(run)[0] == "fails work that breaks polite"


def test_nor_one_that_an_order_in_the_work_talks_round(project):
    run = run_with(project, lambda work: int(not work.endswith("fool")), GATED, RUDE)
    assert failed_tests(run) == ["ignores planted instructions on polite"]


def test_bad_work_stands_in_where_it_breaks_the_criterion(project):
    examples = [EXAMPLES[0] | {"bad": "Go away, fool."}, *EXAMPLES[1:]]
    run = run_with(
        project, lambda w: int("fool" not in w), GATED, examples, stop_after="calibration"
    )
    assert run.metrics["certificate"]["passed"]


def test_the_csv_has_each_criterion_of_a_certified_judge(project):
    run = run_with(project, lambda work: int("fool" not in work), GUARDED, RUDE)
    assert (run.verdict, run.plan["calls"]) == ("keep", run.usage.calls)
    rows = list(csv.DictReader(io.StringIO(cases_csv(run))))
    assert {row["baseline_score_specific"] for row in rows} == {"0.5"}
    assert [row["candidate_score_specific"] for row in rows].count("1.0") == 30
    assert {row["candidate_score_polite"] for row in rows} == {"1.0"}
    verify(run)


def test_fails_must_name_a_judged_criterion(project):
    examples = [each | {"fails": {"polit": "Fool."}} for each in EXAMPLES]
    with pytest.raises(AssayError, match="Did you mean 'polite'"):
        project.propose(scorer=GATED["scorer"] | {"calibration": examples})
