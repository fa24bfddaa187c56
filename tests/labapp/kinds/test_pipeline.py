import pytest

from labapp.evidence.run_object import run_object
from labapp.evidence.verify import verify
from labapp.protocols.models import Look
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, RULES, tickets


@pytest.mark.parametrize("method", ["compare", "fewshot", "ace"])
def test_a_real_gain_is_kept_and_supports_the_root_claim(project, method):
    run = project.run(method)
    result = run_object(run)
    assert (result["status"], result["verdict"]) == ("finished", "keep"), run.reason
    assert result["confirmation"]["baseline"] == 0.25
    assert result["confirmation"]["candidate"] == 1
    assert [(c["id"], c["status"]) for c in result["claims"]] == [("claim_root", "supported")]
    assert result["usage"]["calls"] == len(project.provider.requests)
    assert result["usage"]["input_tokens"] == project.provider.input_tokens
    assert verify(run).recomputed_scores == 80


@pytest.mark.parametrize("method", ["fewshot", "ace"])
def test_no_held_out_text_is_sent_before_the_seal(project, method):
    run = project.run(method)
    searching = run.calls.filter(key__startswith="search/").count()
    before, after = project.provider.requests[:searching], project.provider.requests[searching:]
    assert searching > 20
    assert not [seen for seen in before if "heldout" in seen.text]
    assert all("heldout" in seen.last for seen in after)
    assert not [seen for seen in before if seen.shape and "validation" in seen.text]
    assert (
        run.steps.get(key="seal").id
        < run.steps.filter(key__startswith="confirm/").earliest("id").id
    )


def test_a_worse_candidate_falsifies_the_root_claim(project):
    project.commit({PROMPT_FILE: PROMPT + RULES})
    project.write({f"draft/{PROMPT_FILE}": PROMPT})
    run = project.run()
    assert (run.verdict, run.claims.get().status) == ("discard", "falsified")


def test_dropping_protected_text_is_discarded_with_nothing_spent(project):
    project.write({f"draft/{PROMPT_FILE}": RULES})
    baseline = {"repo": "app", "files": [PROMPT_FILE], "protected": ["Never promise a refund."]}
    run = project.run(baseline=baseline)
    assert (run.verdict, run.claims.get().status) == ("discard", "unresolved")
    assert not project.provider.requests
    assert not Look.objects.exists()


def test_with_no_candidate_the_held_out_cases_stay_unused(project):
    project.commit({PROMPT_FILE: PROMPT + RULES})
    run = project.run("fewshot")
    assert (run.verdict, run.candidate, run.confirmation) == ("inconclusive", None, None)
    assert not any("heldout" in seen.text for seen in project.provider.requests)
    assert not Look.objects.exists()


def test_each_look_widens_the_interval_and_fresh_cases_start_again(project):
    first, second = project.run().confirmation, project.run(seed=2).confirmation
    assert (first["look"], second["look"]) == (1, 2)
    assert second["lower"] < first["lower"]
    project.cases("heldout", tickets("heldout", 2) + tickets("fresh", 38))
    assert project.propose().plan.power.look == 1
    project.cases("heldout", tickets("heldout", 3) + tickets("fresh", 37))
    assert project.propose().plan.power.look == 3


def test_cases_that_an_earlier_run_trained_on_count_as_looked_at(project):
    project.run()
    assert project.propose(data={"heldout": "train.jsonl"}).plan.power.look == 2


def test_an_unsealed_run_uses_the_first_level_and_still_counts(project):
    first = project.run().confirmation
    unsealed = project.run(decision={"sealed": False})
    assert (unsealed.confirmation["look"], unsealed.confirmation["lower"]) == (2, first["lower"])
    assert unsealed.change.state == "unproven"


def test_repeats_and_copies_add_no_groups(project):
    project.cases("heldout", tickets("heldout", 12) + tickets("HELDOUT", 12))
    run = project.run(decision={"repeats": 2})
    assert run.confirmation["groups"] == 12
    assert len({seen.body["seed"] for seen in project.provider.requests}) == 24 * 2 * 2


def test_both_sides_are_interleaved(project):
    project.model("scripted", concurrency=1)
    project.run()
    first_half = ["Send" in seen.system for seen in project.provider.requests[:40]]
    assert 10 < sum(first_half) < 30
