"""Another model in the target's place: what is called, what is chosen, and what is ruled."""

from collections import Counter

import pytest

from labapp.evidence.verify import verify
from labapp.lifecycle.controls import propose
from labapp.lifecycle.drafting import cloned_protocol
from labapp.protocols.sources import Sources
from methods.compare.conditions import most_promising
from methods.compare.method import Compare
from methods.core.errors import AssayError
from methods.core.framework.lab import Validation
from methods.core.spend import Spend
from methods.core.stats.decision import Decision
from tests.labapp.protocols.targets.scripts import LENIENT, by_model
from tests.support.project import PROMPT_FILE
from tests.support.provider import Http, Say


def calls(shop):
    return Counter(seen.body["model"] for seen in shop.provider.requests)


def test_a_cheaper_model_is_kept_on_its_own_prices_after_an_outage_of_its_own(shop):
    shop.provider.script = lambda s: Http(401) if s.body["model"] == "able" else by_model(s)
    run = shop.run(candidate={"model": "able"}, decision=LENIENT, budget={"usd": 0.02})
    assert (run.status, run.reason.startswith("able did not accept")) == ("paused", True)
    shop.provider.script = by_model
    run = shop.resume(run)
    assert (run.verdict, verify(run).recomputed_scores) == ("keep", 80)
    assert run.result.saving.mean == pytest.approx(0.8)
    assert (run.sealed.model, run.sealed.changed_paths, calls(shop)["scripted"]) == ("able", [], 40)
    spent = run.usage_by_role
    assert spent["target:able"].picodollars * 5 == spent["target"].picodollars


@pytest.mark.parametrize(("model", "words"), [("tiny", "too much quality"), ("dear", "not save")])
def test_a_worse_or_a_dearer_model_is_discarded(shop, model, words):
    run = shop.run(candidate={"model": model}, decision=LENIENT)
    assert (run.verdict, words in run.reason) == ("discard", True)


def test_a_target_that_reports_no_usage_does_not_make_a_dearer_model_look_cheap(shop):
    shop.provider.script = lambda s: Say(by_model(s), usage=s.body["model"] == "dear" or None)
    run = shop.run(candidate={"model": "dear"}, decision=LENIENT)
    assert (run.verdict, "40 of 80 held-out trials gave no" in run.reason) == ("inconclusive", True)
    verify(run)


def test_files_and_model_change_together_and_a_clone_keeps_both(shop):
    run = shop.run(candidate={"model": "tiny", "dir": "draft"}, decision=LENIENT)
    assert (run.verdict, run.sealed.changed_paths) == ("keep", [PROMPT_FILE])
    sent = {(s.body["model"], "Send amber" in s.system) for s in shop.provider.requests}
    assert sent == {("scripted", False), ("tiny", True)}
    clone = propose(cloned_protocol(run), Sources(None))
    assert clone.experiment.draft.sha256 == run.sealed.sha256


def test_of_several_the_cheapest_good_one_alone_meets_the_held_out_cases(shop):
    run = shop.run(candidate={"model": ["dear", "tiny", "able"]}, decision=LENIENT)
    assert (run.verdict, run.sealed.model, run.confirmation["look"]) == ("keep", "able", 1)
    assert calls(shop) == {"scripted": 52, "able": 52, "dear": 12, "tiny": 12}
    assert run.plan["calls"] == 128
    rows = {row.model: row for row in run.measurements.variants}
    assert [rows[name].score for name in ("scripted", "able", "dear", "tiny")] == [1, 1, 1, 0.25]
    assert rows["dear"].picodollars == pytest.approx(5 * rows["scripted"].picodollars)
    verify(run)


@pytest.mark.parametrize(
    ("objective", "scores", "chosen"),
    [
        ("cost", (1, 0.95, 0.94), "middle"),
        ("cost", (1, 0.5, 0.6), "slow"),
        ("cost", (1, 1, 1), "slow"),
        ("latency", (1, 1, 1), "middle"),
        ("quality", (1, 1, 0.9), "middle"),
    ],
)
def test_the_choice_follows_the_objective(objective, scores, chosen):
    def scored(score, price, time):
        return Validation(None, score, {}, cost=Spend(picodollars=price, milliseconds=time))

    costs = {"dear": (20, 9), "middle": (5, 5), "slow": (1, 30)}
    others = {name: scored(s, *costs[name]) for name, s in zip(costs, scores, strict=True)}
    decision = Decision(objective=objective, loss_limit=0.1)
    assert most_promising(scored(1, 10, 10), others, decision) == chosen


def test_a_migration_tunes_on_the_cheap_model_and_is_confirmed_against_todays(shop):
    refusals = [Http(401)]
    shop.provider.script = lambda s: refusals.pop() if s.shape and refusals else by_model(s)
    run = shop.run("ace", candidate={"model": "tiny"}, options={"checkpoints": 1}, decision=LENIENT)
    assert run.status == "paused"
    run = shop.resume(run)
    assert (run.verdict, run.sealed.model, run.result.candidate) == ("keep", "tiny", 1)
    trials = [seen for seen in shop.provider.requests if not seen.shape]
    tried = {(seen.body["model"], "Send amber" in seen.text) for seen in trials}
    assert tried == {("scripted", False), ("tiny", False), ("tiny", True)}
    assert run.usage_by_role["target"].calls == 12 + 40
    rows = [(row.model, row.score) for row in run.measurements.variants]
    assert rows == [("scripted", 1), ("tiny", 0.25), ("tiny", 1)]
    verify(run)


@pytest.mark.parametrize(
    ("method", "options"),
    [("evolve", {"attempts": 1}), ("race", {"methods": ["fewshot", "ace"]})],
)
def test_a_migration_that_needs_no_new_prompt_can_still_be_approved(shop, method, options):
    run = shop.run(method, candidate={"model": "able"}, options=options, decision=LENIENT)
    assert (run.verdict, run.sealed.changed_paths, run.change.state) == ("keep", [], "waiting")
    assert run.usage_by_role["target"].calls == 12 + 40


def test_a_cap_that_eats_the_other_models_replies_pauses(shop):
    shop.provider.script = lambda s: Say("", "length") if s.body["model"] == "tiny" else by_model(s)
    assert "The output cap of tiny" in shop.run(candidate={"model": "tiny"}).reason


def test_what_cannot_be_compared_is_refused_with_nothing_spent(shop):
    shop.model("unpriced", input_price=None)
    shop.model("free", input_price=0, output_price=0)
    shop.model("served", application=True)
    for method, changes, words in [
        ("compare", {"candidate": {"model": "abel"}}, "Did you mean 'able'"),
        ("compare", {"candidate": {"model": "scripted"}}, "target already"),
        ("compare", {"candidate": {"model": "unpriced"}}, "unpriced has no prices"),
        ("compare", {"candidate": {"model": "served"}}, "an application"),
        ("compare", {"candidate": {"model": "able"}, "models": {"target": "free"}}, "is free"),
        ("compare", {"candidate": {"model": ["able", "tiny"], "dir": "draft"}}, "name one model"),
        ("compare", {"candidate": {"model": []}}, "exactly one"),
        ("ace", {"candidate": {"model": ["able", "tiny"]}}, "searches on one model"),
        ("ace", {"candidate": {"model": "able", "dir": "draft"}}, "only a `model`"),
    ]:
        with pytest.raises(AssayError, match=words):
            shop.propose(method, **changes)
    assert shop.propose(candidate={"model": "unpriced"}, decision={"objective": "quality"})


def test_conditions_without_a_model_freeze_as_they_did():
    frozen = Compare(conditions={"short": {"dir": "short"}}).model_dump()
    assert frozen["conditions"] == {"short": {"dir": "short", "text": None}}
