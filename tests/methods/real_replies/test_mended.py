"""Each of these is a way in which a real model could not follow."""

import json

import jsonschema
import pytest

from labapp.runs.models import Run
from methods.core.wording import as_rule
from tests.methods.evolve.scripts import findings
from tests.methods.gepa.scripts import is_reflection
from tests.methods.real_replies import recorded
from tests.support.project import PROMPT_FILE
from tests.support.world import scripted_model

REPLIES = recorded("replies")


def schema_of(seen):
    return seen.body["response_format"]["json_schema"]["schema"]


def test_a_curator_cannot_edit_a_playbook_that_is_empty(project):
    project.run("ace", options={"batch_size": 2, "lean": False})
    first, later, *_ = (schema_of(s) for s in project.provider.requests if s.shape == "curation")
    reply = json.loads(REPLIES["curator_edits_an_empty_playbook"])
    jsonschema.validate(reply, later)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(reply, first)


def test_optimisers_are_told_the_right_answer_to_a_miss_and_to_no_other(project):
    project.run("ace", options={"batch_size": 2, "lean": False})
    shown = [json.loads(s.last) for s in project.provider.requests if s.shape == "reflection"]
    assert {each.get("right answer") for each in shown} == {"billing", "shipping", "sales", None}
    assert all(("right answer" in each) == each["feedback"].startswith("Wrong") for each in shown)

    project.provider.script = lambda seen: "" if is_reflection(seen) else scripted_model(seen)
    project.run("gepa", options={"iterations": 1, "batch_size": 24})
    assert project.provider.requests[-1].last.count("## Right answer") == 18


def test_a_lean_search_asks_about_mistakes_alone_and_has_no_curator(project):
    run = project.run("ace", options={"lean": True, "batch_size": 4})
    asked = [json.loads(seen.last) for seen in project.provider.requests if seen.shape]
    assert run.verdict == "keep"
    assert [each["right answer"] != each["answer"] for each in asked] == [True] * len(asked)
    assert 3 <= len(asked) < 18


def test_a_rule_gets_the_cases_own_label_whatever_the_reflector_wrote(project):
    rule = json.dumps({"when": "Send amber tickets to billing", "then": "sales"})
    project.provider.script = lambda s: rule if s.shape and "amber" in s.last else scripted_model(s)
    text = project.run("ace").change.bundles[1].text(PROMPT_FILE)
    assert "- When Send amber tickets to billing: billing\n" in text


@pytest.mark.parametrize(
    ("when", "then", "rule"),
    [("When it is late, ", "shipping", "When it is late: shipping"), ("late", " ", "")],
)
def test_a_rule_is_one_sentence_or_nothing(when, then, rule):
    assert as_rule(when, then) == rule


def evolve(project, turns):
    def script(seen):
        if seen.shape == "policyreview":
            return json.dumps({"findings": findings(seen)})
        if "Call `propose`" not in seen.system:
            return scripted_model(seen)
        return turns[sum(m["role"] == "assistant" for m in seen.body["messages"])]

    project.provider.script = script
    project.commit({"route.md": (project.repo / PROMPT_FILE).read_text()})
    baseline = {"repo": "app", "files": ["route.md"]}
    return project.run("evolve", options={"attempts": 1}, baseline=baseline).metrics["attempts"][0]


def test_a_proposer_that_talks_about_its_calls_gets_advice(project):
    attempt = evolve(project, [REPLIES["proposer_talks_about_its_calls"]] * 3)
    assert "register it with --no-tools" in attempt["reason"]


def test_a_proposer_adds_a_rule_in_one_call_and_is_not_told_the_runs_question(project):
    project.model("scripted", tools=False)
    rule = {"path": "instructions/route.md", "when": "When a ticket is amber,", "then": "billing"}
    proposal = dict.fromkeys(["hypothesis", "expected_effect", "counterexample"], "Amber.")
    calls = {"add_rule": rule, "propose": proposal | {"weakness": "score"}}
    attempt = evolve(project, [json.dumps({"tool": t, "arguments": a}) for t, a in calls.items()])
    assert "+When a ticket is amber: billing" in attempt["diff"]
    # Asked whether the model can learn from its mistakes, it wrote "Learn from past mistakes."
    question = Run.objects.get().question
    assert not any(question in seen.text for seen in project.provider.requests)


def test_calls_in_text_are_held_to_a_schema_and_an_early_proposal_counts(project):
    project.model("scripted", tools=False)
    # It was recorded when a weakness was free text. The schema now holds it to a measured one.
    turns = list(REPLIES["proposer_proposes_before_editing"])
    as_recorded = json.loads(turns[1])
    turns[1] = turns[1].replace(as_recorded["arguments"]["weakness"], "score")
    attempt = evolve(project, turns)
    assert "+If the customer's issue is unrelated" in attempt["diff"]
    assert attempt["proposal"]["hypothesis"].startswith("The instructions lack clarity")

    asked = [seen for seen in project.provider.requests if seen.shape == "tool_call"]
    assert "evidence/failures.json is read-only" in asked[1].last
    for seen, turn in zip(asked, turns, strict=True):
        jsonschema.validate(json.loads(turn), schema_of(seen))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(as_recorded, schema_of(asked[1]))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"tool": "read_file", "parameters": {"path": "a"}}, schema_of(asked[0]))
