"""An application of several steps, with several prompts and outputs."""

import json
import re

import pytest

from labapp.approvals.actions import act_on
from labapp.evidence.requirements import check
from labapp.evidence.verify import verify
from labapp.lifecycle.controls import propose
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError
from methods.core.outputs import Outputs
from methods.core.settings import validate
from tests.methods.core.scoring.judges.scripts import fenced_part, rating
from tests.support.project import PROMPT_FILE
from tests.support.provider import Http
from tests.support.world import colour_of, scripted_model, tickets

REPLY_FILE, MODELS = "prompts/reply.md", {"target": "desk", "optimizer": "scripted"}
BASELINE = {"repo": "app", "files": [REPLY_FILE, PROMPT_FILE]}
POLITE = {"name": "checks", "checks": [{"contains": "Thank"}]}
KIND = {"name": "kind", "question": "Is it kind?", "anchors": {0: "No", 0.5: "Half", 1: "Yes"}}
RUBRIC = {"name": "rubric", "criteria": [KIND]}
GUARDED = [{"check": "reply", "no_worse": True}]


def scorer(reply=POLITE, name="reply", label="exact"):
    outputs = [{"name": "label", "scorer": label}, {"name": name, "scorer": reply, "weight": 0}]
    return {"name": "outputs", "outputs": outputs}


def judged(seen):
    return rating(seen, int("Thank" in fenced_part(seen, "work")))


@pytest.fixture(autouse=True)
def desk(project):
    def script(seen):
        if "files" not in seen.body:
            return judged(seen) if "Is it kind?" in seen.text else scripted_model(seen)
        files, colour = seen.body["files"], colour_of(seen.body["input"])
        rule = re.search(rf"Send {colour} tickets to (\w+)", files[PROMPT_FILE])
        label = rule[1] if rule else "general"
        reply = "You <b>fool</b>." if "Insult" in files[REPLY_FILE] else "Thank you."
        steps = [{"name": "route", "file": PROMPT_FILE, "output": label, "items": [1]}, "Replied."]
        return Http(200, json.dumps({"outputs": {"label": label, "reply": reply}, "steps": steps}))

    project.provider.script = script
    project.commit({REPLY_FILE: "Reply kindly.\n"})
    project.cases("heldout", tickets("heldout", 20))
    project.model("desk", application=True, model="", base_url=f"{project.provider.url}/desk")


def insulting(project, models=MODELS, **changes):
    candidate = {"text": {REPLY_FILE: "Insult the customer.\n"}}
    return project.run(models=models, baseline=BASELINE, candidate=candidate, **changes)


def test_an_insult_in_the_second_prompt_fails_the_gate(project, client, account):
    run = insulting(project, scorer=scorer(), guardrails=GUARDED)
    assert (run.result.difference, run.verdict) == (0, "discard")
    assert check(run, "no-harm").why == "The guardrail on reply is broken."
    assert verify(run).recomputed_scores == 40
    client.force_login(account("viewer"))
    page = client.get(f"/runs/{run}/trial/", {"key": "confirm/case/0/0/candidate"}).text
    assert all(text in page for text in ("You &lt;b&gt;fool", "1. route", "Replied.", "[1]"))


def test_a_misspelt_output_passes_no_gate(project):
    guardrails = [{"check": "replay", "no_worse": True}]
    run = insulting(project, scorer=scorer(name="replay"), guardrails=guardrails)
    assert check(run, "no-harm").why == "The guardrail on replay is unknown."


def test_a_judge_and_a_function_can_each_score_an_output(project):
    project.write({"mine.py": "def same(answer, expected):\n    return answer == expected\n"})
    both = scorer(RUBRIC, label={"name": "python", "function": "mine.py:same"})
    run = insulting(project, MODELS | {"judge": "scripted"}, scorer=both, guardrails=GUARDED)
    scores = {each.name: (each.baseline, each.candidate) for each in run.measurements.checks}
    assert scores == {"label": (0.25, 0.25), "reply": (1, 0)}
    assert "no certificate" in str(run.findings) and verify(run)
    with pytest.raises(AssayError, match="not registered in ASSAY_SCORERS"):
        propose(run.source, Sources(None))


def test_each_output_can_expect_its_own_value():
    both = [{"name": "label", "scorer": "exact", "weight": 3}, {"name": "n", "scorer": "numeric"}]
    made = validate(Outputs, {"name": "outputs", "outputs": both})
    assert made.score('{"label": "a", "n": "2.0"}', '{"label": "b", "n": 2}').value == 0.25
    assert made.problem_with("b").startswith("for n, ")


def test_the_user_chooses_the_file_and_the_reflector_sees_the_pipeline(project, account):
    settings = {"models": MODELS, "scorer": scorer()}
    plan = project.propose("ace", baseline=BASELINE, **settings).plan
    assert plan.changes == [REPLY_FILE] and "under baseline.change" in str(plan.warnings)
    with pytest.raises(AssayError, match=r"baseline\.change"):
        project.propose("ace", baseline=BASELINE | {"change": ["route.md"]}, **settings)
    chosen = BASELINE | {"change": [PROMPT_FILE]}
    for method in ("gepa", "evolve", "trim"):
        assert project.propose(
            method, baseline=chosen, decision={"objective": "quality"}, **settings
        ).plan.changes == [PROMPT_FILE]
    run = project.run("ace", baseline=chosen, **settings)
    assert (run.verdict, run.sealed.changed_paths) == ("keep", [PROMPT_FILE])
    asked = next(seen for seen in project.provider.requests if seen.shape == "reflection")
    assert f'<file name="{REPLY_FILE}">\nReply kindly.' in asked.system
    assert "Its output reply: Thank you." in asked.last and "name: route" in asked.last
    act_on(run.change, "approve", account("reviewer"), "It is a keep.")
    act_on(run.change, "apply", None)
    assert "Send amber" in (project.repo / PROMPT_FILE).read_text()


@pytest.mark.parametrize("name", ["asked.csv", "asked.jsonl"])
def test_inputs_alone_are_enough_for_a_rubric(project, name):
    inputs = [row["input"] for row in tickets("asked", 10)]
    rows = "\n".join(json.dumps({"input": each}) for each in inputs)
    project.write({"asked.csv": "\n".join(["input", *inputs]), "asked.jsonl": rows})
    models = MODELS | {"judge": "scripted"}
    run = project.run(
        "measure", models=models, baseline=BASELINE, data={"heldout": name}, scorer=RUBRIC
    )
    assert (run.measurements.measurement.score, verify(run).recomputed_scores) == (1, 10)
