import random

import pytest

from labapp.evidence.verify import verify
from labapp.protocols.models import Look
from methods.core.errors import AssayError
from methods.core.stats.decision import Decision
from methods.core.stats.guardrails import Guardrail, read_guardrail
from methods.core.stats.noise import measure_noise
from methods.core.stats.pairs import Pair
from methods.core.stats.verdict import decide, measure
from tests.methods.core.scoring.judges.scripts import RUBRIC, SPECIFIC, claims, honest, judged_by
from tests.support.project import PROMPT_FILE
from tests.support.provider import Say
from tests.support.world import PROMPT, RULES, scripted_model, tickets


def test_aa_stops_a_run_whose_baseline_leaves_no_room(project):
    project.commit({PROMPT_FILE: PROMPT + RULES})
    run = project.run("fewshot", aa=True)
    assert (run.verdict, run.usage.calls) == ("inconclusive", 48)
    assert "0.0 points of headroom" in run.reason
    assert claims(run)["claim_aa"] == ("control", "falsified")
    assert not Look.objects.exists()
    verify(run)


def test_aa_on_groups_of_unequal_size_verifies(project):
    cases = [c | {"group": f"g{max(n, 20)}"} for n, c in enumerate(tickets("heldout", 60))]
    project.cases("heldout", cases)
    run = project.run(aa=True, stop_after="aa")
    assert run.metrics["aa"]["heldout_groups"] == 40
    verify(run)


@pytest.mark.parametrize("chance", [0.2, 0.5])
def test_the_gain_that_aa_calls_detectable_is_usually_detected(chance):
    rng, decision = random.Random(1), Decision()

    def pairs(groups, gain):
        return [
            Pair(str(n), 1, float(rng.random() < chance), float(rng.random() < chance + gain))
            for n in range(groups)
        ]

    gain = measure_noise(pairs(2000, 0), decision, 1, [1] * 100).detectable_gain

    def power(gain):
        verdicts = [decide(measure(pairs(100, gain), decision, 1), decision) for _ in range(200)]
        return sum(verdict == "keep" for verdict, _ in verdicts) / 200

    assert power(gain) >= 0.8 > power(gain / 2)


def test_a_better_candidate_that_breaks_a_guardrail_is_discarded(project):
    def silent_on_white(seen):
        silent = "Send" in seen.system and "white" in seen.last
        return Say("") if silent else scripted_model(seen)

    project.provider.script = silent_on_white
    run = project.run(guardrails=[{"check": "answered", "no_worse": True}])
    assert run.confirmation["lower"] > 0
    assert (run.verdict, run.change.state) == ("discard", "unproven")
    assert "answered is 75.0%, and must be at least 100.0%" in run.reason
    verify(run)
    lenient = project.run(guardrails=[{"check": "answered", "floor": 0.75}])
    assert [each.code for each in lenient.findings] == ["slice_worse"]


def test_a_guardrail_may_name_a_criterion(project):
    project.provider.script = judged_by(honest)
    run = project.run(scorer=RUBRIC, aa=False, guardrails=[{"check": "specific", "floor": 0.9}])
    assert (run.verdict, run.metrics["guardrails"][0]["candidate"]) == ("discard", 0.875)
    with pytest.raises(AssayError, match=f"Did you mean '{SPECIFIC['name']}'"):
        project.propose(scorer=RUBRIC, guardrails=[{"check": "specifc", "floor": 0.9}])


@pytest.mark.parametrize(("floor", "status"), [(0.5, "held"), (0.7, "unknown"), (0.8, "broken")])
def test_unknown_values_neither_hold_nor_break_a_guardrail(floor, status):
    pairs = [Pair(str(n), 1, 1, value) for n, value in enumerate([1, 1, None, 0])]
    assert read_guardrail(Guardrail(check="c", floor=floor), pairs).status == status


@pytest.mark.parametrize(("draft", "verdict"), [(PROMPT + RULES, "keep"), (PROMPT, "discard")])
def test_a_shorter_prompt_is_kept_only_if_quality_holds(project, draft, verdict):
    project.commit({PROMPT_FILE: PROMPT + RULES + "Think it over with care.\n" * 40})
    project.write({f"draft/{PROMPT_FILE}": draft})
    run = project.run(decision={"objective": "cost", "loss_limit": 0.1})
    assert run.verdict == verdict, run.reason
    assert run.confirmation["saving"]["lower"] > 0.5
    assert claims(run)["claim_root"][1] == {"keep": "supported", "discard": "falsified"}[verdict]
    verify(run)
