import asyncio

import pytest

from benchmarks import false_keeps
from labapp.evidence.verify import verify
from labapp.runs.models import SIDES
from tests.labapp.engine.scripts import always_right, as_planted, compare, planted, settings_for
from tests.methods.core.scoring.judges.scripts import SPECIFIC, fenced_part, rating
from tests.support.provider import Say
from tests.support.world import spelled

COST = {"objective": "cost", "loss_limit": 0.2}


def customers():
    """Three large customers lose every ticket, and forty small ones gain theirs."""
    large = [
        planted(30, "yes", "no", name=f"large {spelled(n)}", group=f"large {n}") for n in range(3)
    ]
    small = [
        planted(1, "no", "yes", name=f"small {spelled(n)}", group=f"small {n}") for n in range(40)
    ]
    return [case for cases in large + small for case in cases]


def test_a_few_large_groups_cannot_lose_their_cases_under_a_keep(project, client, account):
    settings = settings_for(project, customers())
    assert any("A few groups hold most" in w for w in project.propose(**settings).plan.warnings)
    run = project.run(**settings)
    assert run.verdict != "keep"
    assert run.confirmation["difference"] == pytest.approx((40 - 90) / 130)
    assert "130 held-out cases in 43 groups" in run.reason
    client.force_login(account("viewer"))
    page = client.get(f"/runs/{run.id}/").text
    assert ">worse on 90<" in page
    assert verify(run).recomputed_scores


def test_counting_groups_once_shows_the_figure_by_cases_too(project):
    run = compare(project, customers(), decision={"weigh": "groups"})
    assert run.verdict == "keep"
    assert "with each group counted once; by cases, it is −38.5" in run.reason


def test_a_candidate_that_is_dearer_in_all_is_no_saving(project):
    cases = always_right(90, "*100", "*60") + always_right(10, "*100", "*1000")
    run = compare(project, cases, decision=COST)
    assert run.verdict != "keep"
    assert run.confirmation["saving"]["mean"] == pytest.approx(-0.54, abs=0.005)


def test_a_real_saving_is_kept_and_verifies(project):
    run = compare(project, always_right(80, "*100", "*60"), decision=COST)
    assert (run.verdict, round(run.confirmation["saving"]["mean"], 2)) == ("keep", 0.4)
    assert verify(run).recomputed_scores


def test_what_a_judge_costs_is_no_part_of_the_saving(project):
    def script(seen):
        if not seen.shape:
            return as_planted(seen)
        tokens = 3000 if fenced_part(seen, "work") == "verbose" else 10
        return Say(rating(seen, 1), usage={"prompt_tokens": 1, "completion_tokens": tokens})

    settings = settings_for(
        project,
        planted(30, "verbose*50", "terse*50"),
        decision=COST,
        scorer={"name": "rubric", "criteria": [SPECIFIC]},
        models={"target": "scripted", "judge": "scripted"},
    )
    project.provider.script = script
    run = project.run(**settings)
    assert run.confirmation, run.reason
    spent = [sum(run.trials.filter(stage=s).values_list("tokens", flat=True)) for s in SIDES]
    assert spent[0] > 10 * spent[1]
    assert (run.confirmation["saving"]["mean"], run.verdict) == (0, "inconclusive")


@pytest.mark.parametrize(("slow", "verdict"), [("briefly", "keep"), ("with care", "discard")])
def test_latency_is_the_time_of_the_targets_calls(project, slow, verdict):
    async def script(seen):
        await asyncio.sleep(1.0 * (slow in seen.text))
        return as_planted(seen)

    project.model("scripted", concurrency=64)
    decision = {"objective": "latency", "loss_limit": 0.3}
    settings = settings_for(project, always_right(40), decision=decision)
    project.provider.script = script
    run = project.run(**settings)
    assert run.verdict == verdict and "of the time" in run.reason, run.reason
    assert verify(run).recomputed_scores


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize(
    ("world", "shape"), [(2, "4 of 30, 60 of 2"), (5, "40 cases"), (5, "Zipf, 50 groups")]
)
def test_the_worlds_that_mislead_most_are_seldom_kept(world, shape, early):
    objective, _, draw = false_keeps.NULLS[world]
    decision = false_keeps.decision_for(objective, early)
    outcomes = false_keeps.simulate(draw, false_keeps.SHAPES[shape], decision, draws=150)
    assert false_keeps.kept(outcomes) <= 0.05
