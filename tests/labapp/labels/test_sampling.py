"""A judge that people correct, and labels that carry over to a later run."""

import re

import pytest

from labapp.evidence.manifest import seal_evidence
from labapp.evidence.reports import markdown_report
from labapp.evidence.requirements import why_unproven
from labapp.evidence.verify import verify
from labapp.labels.labelling import give_labels, open_pairs
from methods.core.errors import AssayError
from tests.labapp.engine.scripts import SIDES
from tests.labapp.labels.test_labelling import BETTER, WORSE, label_all
from tests.methods.core.scoring.judges.scripts import SPECIFIC, fenced_part, honest, rating
from tests.support.world import spelled

SAMPLED = {"name": "human", "sample": 20, "criteria": [SPECIFIC]}


@pytest.fixture(autouse=True)
def _same_lots(settings):
    settings.SECRET_KEY = "the same lots in every test"


def start(project, cases=range(40), wins=lambda n: True, judge=honest, slices=None, **changes):
    def script(seen):
        if seen.shape == "judgement":
            return judge(seen)
        is_candidate = "with care" in seen.system
        return BETTER if wins(int(re.search(r"\d+", seen.last)[0])) == is_candidate else WORSE

    project.provider.script = script
    rows = [{"input": f"{n}: request {spelled(n)}"} for n in cases]
    if slices:
        rows = [row | {"slice": slices(n)} for n, row in zip(cases, rows, strict=True)]
    project.cases("heldout", rows)
    settings = {**SIDES, "data": {"heldout": "heldout.jsonl"}, "scorer": SAMPLED}
    return project.run(**settings | changes)


def finish(project, run, user):
    while run.status == "paused":
        label_all(run, user)
        run = project.resume(run)
    verify(run)
    return run


def inputs(run):
    return set(run.blindpairs.values_list("input", flat=True))


def test_a_sample_corrects_a_judge_and_verifies(project, account, client):
    def mostly_honest(seen):
        return "No idea." if fenced_part(seen, "task").startswith("7:") else honest(seen)

    run = start(project, wins=lambda n: n % 8 > 0, judge=mostly_honest)
    client.force_login(user := account("admin"))
    assert "20 of the 20 pairs drawn from the 40" in run.reason
    assert SPECIFIC["question"] in client.get(f"/runs/{run.id}/labels/", follow=True).text
    for path in ("", "steps/", "cases/"):
        text = client.get(f"/api/v1/runs/{run.id}/{path}").text
        assert "/judge/" not in text and "lots" not in text and "prefers" not in text
    run = finish(project, run, user)
    assert (run.verdict, run.result.unlabelled, why_unproven(run)) == ("keep", 20, None)
    judge = run.metrics["labelling"]["judge"]
    assert (judge["pairs"], judge["failed"], judge["agreement"]) == (40, 1, 1)
    for text in (markdown_report(run), client.get(f"/runs/{run.id}/").text):
        assert "It could not rate 1. It agreed with people on 100%" in text

    step = run.steps.get(kind="lots")
    step.result = [1 - lot for lot in step.result]
    step.save()
    seal_evidence(run)
    with pytest.raises(AssayError, match="the pairs with labels"):
        verify(run)


def test_a_judge_that_always_prefers_the_candidate_keeps_nothing(project, account):
    def flatterer(seen):
        is_winner = int(fenced_part(seen, "task").split(":")[0]) % 2 == 0
        return rating(seen, int((fenced_part(seen, "work") == BETTER) == is_winner))

    run = start(project, wins=lambda n: n % 2 == 0, judge=flatterer, decision={"stop_early": True})
    run = finish(project, run, account("runner"))
    assert run.verdict == "inconclusive" and run.measurements.labelling.judge.labels_saved == 0
    assert run.result.fixed > 2 * run.result.broken and run.result.lower < 0


def test_the_plan_counts_the_judge_only_where_it_may_be_called(project, account):
    run = finish(project, start(project, range(20)), account("runner"))
    assert (run.usage.calls, run.result.difference, run.measurements.labelling.judge) == (
        40,
        1,
        None,
    )
    settings = {**SIDES, "data": {"heldout": "heldout.jsonl"}, "scorer": SAMPLED, "reuse": False}
    project.propose(**settings, budget={"calls": 50})
    with pytest.raises(AssayError, match="240"):
        project.propose(**settings, budget={"calls": 200}, decision={"repeats": 2})


def test_more_cases_keep_their_labels_and_no_seed_chooses_the_sample(project, account):
    user = account("runner")
    first = finish(project, start(project, range(24)), user)
    second = start(project, range(29, -1, -1), seed=7)
    old = {text for text in inputs(second) if int(text.split(":")[0]) < 24}
    assert (
        old <= inputs(first) and {pair.input for pair in open_pairs(second)} == inputs(second) - old
    )
    with pytest.raises(AssayError, match="No pair"):
        give_labels(second, user, {second.blindpairs.exclude(carried_from="")[0].name: "tie"})
    first.blindpairs.all().delete()
    second = finish(project, second, user)
    assert (second.measurements.labelling.carried, second.result.difference) == (len(old), 1)


@pytest.mark.parametrize(
    ("changes", "asked", "difference"),
    [
        ({}, 0, 1),
        ({"wins": lambda n: False, "reuse": False}, 0, -1),
        ({"question": "Which is shorter?"}, 12, 1),
        ({"scorer": {"name": "human", "criteria": [SPECIFIC]}}, 12, 1),
    ],
)
def test_labels_carry_over_to_the_same_question(project, account, changes, asked, difference):
    user, plain = account("runner"), {"cases": range(12), "scorer": "human"}
    first = finish(project, start(project, **plain), user)
    second = start(project, **plain | changes)
    assert open_pairs(second).count() == asked
    second = finish(project, second, user)
    assert second.result.difference == difference
    sources = {label["carried_from"] for label in second.steps.get(kind="labels").result}
    assert sources == {"" if asked else first.id}


@pytest.mark.parametrize(
    ("scorer", "said"),
    [
        ({"sample": 50}, "needs `criteria`"),
        (SAMPLED | {"sample": 5}, "give 20 or more"),
        (SAMPLED | {"criteria": [{"name": "tests", "check": "verifier"}]}, "no verifier runs"),
    ],
)
def test_a_sample_that_cannot_work_is_refused(project, scorer, said):
    with pytest.raises(AssayError, match=said):
        project.propose("compare", scorer={"name": "human"} | scorer)
