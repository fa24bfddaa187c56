"""A gate on pull requests that a team can leave switched on."""

import json

import pytest

from benchmarks.guarding import RECIPE_CASES, gate_rates
from labapp.evidence.ci import pull_request_summary
from labapp.evidence.requirements import check
from labapp.evidence.verify import verify
from methods.core.errors import AssayError
from methods.core.stats.power import chance_of_passing, groups_to_pass
from tests.support.project import PROMPT_FILE
from tests.support.provider import Http
from tests.support.world import PROMPT, QUEUES, colour_of, tickets

DRAFT, UNSEALED = f"draft/{PROMPT_FILE}", {"sealed": False}


def test_the_recipe_passes_a_harmless_edit_and_stops_a_loss_of_ten_points():
    assert gate_rates(RECIPE_CASES, 0, draws=300).no_harm >= 0.95
    assert gate_rates(RECIPE_CASES, 0.1, draws=300).no_harm <= 0.1


def test_the_plan_says_how_often_a_harmless_edit_passes(project):
    simulated = gate_rates(150, 0, draws=500).no_regression
    assert chance_of_passing([1] * 150, 0.025, 0.05) == pytest.approx(simulated, abs=0.07)
    enough = groups_to_pass([1] * 40, 0.025, 0.05)
    assert gate_rates(enough, 0, draws=200).no_regression == pytest.approx(0.95, abs=0.04)
    said = project.propose(decision=UNSEALED | {"loss_limit": 0.05}).plan.power.as_a_gate
    assert f"About {enough} distinct cases" in said[1] and "no-harm" in said[2]


def test_no_harm_fails_only_on_a_loss_and_says_what_it_could_miss(project):
    project.write({DRAFT: PROMPT + "Be brief.\n"})
    run = project.run(decision=UNSEALED)
    assert (required := check(run, "no-harm")).met
    assert f"up to {-run.result.lower * 100:.1f} points could have" in pull_request_summary(
        run, required
    )
    run.confirmation["unknown"] = 40
    assert not check(run, "no-harm").met
    project.write({DRAFT: PROMPT + "Send white tickets to sales.\n"})
    assert not check(project.run(decision=UNSEALED), "no-harm").met


def test_a_person_may_add_or_drop_a_variable(project):
    rows = [row | {"tier": "gold", "notes": "None."} for row in tickets("heldout", 12)]
    project.cases("heldout", rows)
    project.commit({PROMPT_FILE: "Route {{input}} ({{notes}})"})
    project.write({DRAFT: "Route {{input}} for {{tier}}"})
    run = project.run(data={"heldout": "heldout.jsonl"})
    assert verify(run).recomputed_scores == 24 and "drops {{notes}}" in run.plan["warnings"][-1]
    endings = {seen.last.split("form ")[1] for seen in project.provider.requests}
    assert endings == {"(None.)", "for gold"}
    with pytest.raises(AssayError, match="would take it from the baseline"):
        project.propose(data={"heldout": "heldout.jsonl", "columns": {"context": "tier"}})
    project.write({DRAFT: "Route {{input}} to {{expected}}"})
    with pytest.raises(AssayError, match="would show the model the expected answer"):
        project.propose(data={"heldout": "heldout.jsonl"})


def test_two_builds_of_an_application_are_compared_whatever_its_variables(project, monkeypatch):
    def builds(seen):
        build = seen.headers["Authorization"].split()[1]
        answer = "general" if build == "new" else QUEUES[colour_of(seen.body["input"])]
        return Http(200, json.dumps({"answer": answer, "version": build}))

    project.provider.script = builds
    for name in ("old", "new"):
        monkeypatch.setenv(name.upper(), name)
        unpriced = {"input_price": None, "output_price": None}
        url = f"{project.provider.url}/{name}"
        project.model(
            name, application=True, model="", base_url=url, api_key_env=name.upper(), **unpriced
        )
    project.write({DRAFT: PROMPT + "Use {{passages}}."})
    for candidate in ({"model": "new"}, {"model": "new", "dir": "draft"}):
        run = project.run(models={"target": "old"}, candidate=candidate, decision=UNSEALED)
        assert check(run, "no-harm").why.startswith("A loss is shown") and verify(run)
