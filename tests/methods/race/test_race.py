import json
from collections import Counter

import pytest
from playwright.sync_api import expect

from labapp.approvals.actions import act_on
from labapp.evidence.summary import Summary
from labapp.evidence.verify import verify
from labapp.protocols.models import Look
from labapp.runs.models import Run
from methods.ace.method import Ace
from methods.core.errors import AssayError
from methods.core.framework.heats import Cost, Heat
from methods.race.method import Race, Standings
from tests.methods.evolve.scripts import has_tool
from tests.support.browser import sign_in
from tests.support.everyone import every_method
from tests.support.project import assay, wait_for
from tests.support.provider import Http
from tests.support.recovery import hold_after


@pytest.fixture(autouse=True)
def scripted(project):
    project.provider.script = every_method


def race(project, methods, **changes):
    run = project.run("race", options={"methods": methods}, **changes)
    return run, {heat["method"]: heat for heat in run.metrics.get("race", {}).get("heats", ())}


def test_four_methods_share_a_budget_survive_a_kill_and_spend_one_look(project, spawn):
    pytest.importorskip("gepa")
    provider, methods = project.provider, ["fewshot", "ace", "evolve", "gepa"]
    project.model("scripted", concurrency=4)
    release = hold_after(provider, 80)
    protocol = project.protocol("race", options={"methods": methods}, budget={"calls": 290})
    process = spawn("run", protocol)
    wait_for(lambda: len(provider.requests) == 84)
    in_flight = {seen.text for seen in provider.requests[80:]}
    process.kill()
    process.wait()
    release.set()

    result = json.loads(assay("resume", Run.objects.get().id, "--json").stdout)
    heats, share = result["metrics"]["race"]["heats"], result["metrics"]["share"]["calls"]
    assert (result["verdict"], result["confirmation"]["look"], Look.objects.count()) == (
        "keep",
        1,
        1,
    )
    assert result["usage"]["calls"] == len(provider.requests) <= 290
    sent = Counter(seen.text for seen in provider.requests)
    assert {text for text, times in sent.items() if times > 1} <= in_flight
    assert [heat["method"] for heat in heats] == methods
    calls = Run.objects.get().calls
    for heat in heats:
        own = calls.filter(key__startswith=f"search/{heat['method']}/").count()
        assert 0 < own == heat["spent"]["calls"] <= share
    assert [heat["ending"] for heat in heats[:2]] == ["out_of_budget"] * 2
    assert assay("verify", result["id"]).returncode == 0


def test_the_best_on_validation_is_confirmed_and_can_be_approved(project, account):
    run, heats = race(project, [{"name": "fewshot", "k": [1], "select": ["fixed"]}, "evolve"])
    assert heats["fewshot"]["score"] < heats["evolve"]["score"] == 1
    assert (run.metrics["race"]["winner"], run.verdict) == ("evolve", "keep")
    assert Summary(run).origin == "The method evolve won the race, ahead of fewshot."
    assert run.candidate["sha256"] == heats["evolve"]["candidate"]
    assert run.trials.filter(stage="validation", bundle=run.change.before).count() == 12
    assert "approved" in act_on(run.change, "approve", account("reviewer"), "It won.")


def test_a_method_that_crashes_or_is_refused_does_not_sink_the_others(project, monkeypatch):
    async def crash(self, lab, baseline):
        raise ZeroDivisionError

    monkeypatch.setattr(Ace, "search", crash)
    no_tools = Http(400, "This model takes no tools.")
    project.provider.script = lambda s: no_tools if has_tool(s, "propose") else every_method(s)
    run, heats = race(project, {"ace": None, "evolve": {}, "fewshot": {"k": [3]}})
    assert [heat["ending"] for heat in heats.values()] == ["failed", "failed", "finished"]
    assert "takes no tools" in heats["evolve"]["reason"]
    assert (run.verdict, verify(run).recomputed_scores) == ("keep", 80)


def test_a_tie_is_stated():
    heats = [
        Heat(method=name, ending="finished", candidate="", score=score, spent=Cost(), marks=[])
        for name, score in {"gepa": 0.6, "ace": 0.9, "fewshot": 0.9}.items()
    ]
    said = str(Standings(baseline=0.5, heats=heats, winner="ace"))
    assert said.endswith("gepa 60.0%, ace 90.0% (winner), fewshot 90.0% (tied with ace).")


def test_a_failing_target_pauses_the_race_and_an_ended_heat_spends_no_more(
    project, account, client
):
    replies = iter([None] * 70 + [Http(401)])
    project.provider.script = lambda seen: next(replies, None) or every_method(seen)
    project.model("scripted", concurrency=1)
    paused, before = race(project, ["ace", "fewshot"], budget={"calls": 200})
    assert (paused.status, list(before)) == ("paused", ["ace"])
    assert paused.metrics["race"]["winner"] is None
    assert "(leading, ran out of budget), fewshot not finished." in Race.notes(paused.metrics)[0]
    client.force_login(account("viewer"))
    lanes = client.get(paused.get_absolute_url()).text.split("<figure>")[1:]
    assert ["Leading" in lanes[0], "fewshot" in lanes[1], "Not finished" in lanes[1]] == [True] * 3
    run = project.resume(paused)
    assert run.metrics["race"]["heats"][0] == before["ace"]
    assert (
        run.calls.filter(key__startswith="search/ace/").count() == before["ace"]["spent"]["calls"]
    )
    assert run.verdict == "keep"


def test_dollars_are_shared_too(project):
    project.model("scripted", max_output_tokens=200)
    methods = [{"name": "ace", "lean": False}, "evolve", "fewshot"]
    run, heats = race(project, methods, budget={"usd": 0.04})
    assert all(0 < h["spent"]["picodollars"] <= run.metrics["share"]["usd"] for h in heats.values())
    assert (heats["ace"]["ending"], run.verdict) == ("out_of_budget", "keep")


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["ace"], "at least 2"),
        (["ace", "ace"], "ace is entered twice"),
        (["ace", "fewshots"], "Did you mean 'fewshot'"),
        (["ace", "research"], "research"),
        ([{"name": "ace", "epoch": 2}, "fewshot"], "epochs"),
        ([{"ace": {"epochs": 2}}, "fewshot"], "name: METHOD"),
        ({"ace": 3, "fewshot": None}, "as a mapping"),
        ([["ace"], "fewshot"], "options.methods"),
    ],
)
def test_bad_entries_are_refused(project, methods, message):
    with pytest.raises(AssayError, match=message):
        project.propose("race", options={"methods": methods})


def test_a_budget_must_cover_a_candidate_of_each_method(project):
    methods, least = ["ace", "evolve", "fewshot"], 80 + 12 + 3 * 12
    with pytest.raises(AssayError, match=f"each of 3 methods.* need {least}"):
        project.propose("race", options={"methods": methods}, budget={"calls": least - 1})


def test_methods_that_ran_out_are_not_given_the_baselines_score(project):
    run, _ = race(project, ["ace", "evolve"], budget={"calls": 80 + 12 + 2 * 12})
    assert "(ace ran out of budget, evolve ran out of budget)" in run.reason
    assert "ace no gain (ran out of budget)" in assay("show", run.id).stdout


def test_the_page_shows_score_against_spend(project, page, account):
    run, heats = race(project, ["fewshot", "evolve"])
    account("viewer")
    sign_in(page, "viewer")
    page.goto(run.get_absolute_url())
    for name, heat in heats.items():
        label = f"{name} reached 100.0% with {heat['spent']['calls']} calls."
        expect(page.get_by_role("img", name=label)).to_be_visible()
    page.get_by_text("Attempt 1", exact=False).last.click()
    link = page.locator("a", has_text="The proposer's transcript").first.get_attribute("href")
    assert "read_file" in page.request.get(link).text()


@pytest.mark.parametrize("refusal", [Http(401), Http(429, "insufficient_quota")])
def test_an_optimiser_with_a_wrong_key_or_no_credit_pauses_it_and_spends_no_look(project, refusal):
    project.provider.script = lambda seen: refusal if seen.shape else every_method(seen)
    paused, heats = race(project, [{"name": "fewshot", "k": [3]}, "ace"])
    assert (paused.status, list(heats), paused.has_looked) == ("paused", ["fewshot"], False)
    project.provider.script = every_method
    heats = project.resume(paused).metrics["race"]["heats"]
    assert [heat["ending"] for heat in heats] == ["finished", "finished"]
