"""The new-run form and its YAML are two views of one protocol."""

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile
from django.template.loader import render_to_string

from labapp.protocols.schema import Baseline, Data, Draft, Protocol, parse_protocol
from labapp.web.forms.from_yaml import form_of
from labapp.web.forms.goals import SHARES_TO_SEARCH
from labapp.web.forms.new_run import NewRunForm
from labapp.web.forms.run_fields import key_of
from methods.core.registry import METHODS, SCORERS
from tests.support.forms import Shown, lines
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, tickets


@pytest.fixture
def runner(project, account, client):
    client.force_login(account("runner"))
    return client


def test_every_method_and_scorer_has_a_form_with_its_options(db):
    for name, method in METHODS.items():
        fields = NewRunForm({"method": name}).fields
        assert all(f"options-{option}" in fields for option in method.model_fields)
    for name in SCORERS:
        assert "scorer-pattern" in NewRunForm({"scorer": name}).fields
    offered = dict(NewRunForm({}).fields["scorer"].widget.choices)
    assert offered["f1"].startswith("Shared words (f1) – The overlap of words")
    methods = dict(NewRunForm({}).fields["method"].widget.choices)
    assert methods["ace"].startswith("Learn from the cases (ace)")


def test_every_key_has_a_field_but_those_that_need_a_shell(db):
    forms = [NewRunForm({"goal": "edit", "repo": repo}) for repo in ("", "app")]
    keys = {key_of(name) for form in [*forms, NewRunForm({})] for name in form.settings}
    sections = {"": Protocol, "baseline.": Baseline, "candidate.": Draft, "data.": Data}
    every = {at + name for at, model in sections.items() for name in model.model_fields}
    lacking = {key for key in every if not any(f"{k}.".startswith(f"{key}.") for k in keys)}
    of_the_host = {"baseline.dir", "candidate.dir", "data.train", "data.validation", "data.heldout"}
    assert lacking == {*of_the_host, "not_carried_over"}


def test_the_form_writes_only_what_was_filled_in(project):
    values = {
        "question": "007",
        "method": "fewshot",
        "target": "scripted",
        "text": "Route it.\r\n",
        "scorer": "numeric",
        "scorer-pattern": "[0-9]+",
        "scorer-relative": "true",
        "options-k": "[1, 2]",
        "decision-minimum_effect": "0",
    }
    form = NewRunForm(values)
    assert form.is_valid(), form.errors
    protocol = parse_protocol(form.protocol())
    assert (protocol.question, protocol.options) == ("007", {"k": [1, 2]})
    assert protocol.scorer == {"name": "numeric", "pattern": "[0-9]+", "relative": True}
    assert protocol.baseline.text == {"prompt.md": "Route it.\n"}
    form = NewRunForm({"target": "scripted", "text": "Go."})
    assert form.is_valid() and not {"method", "scorer"} & set(form.document())


USUAL = """
question: Q
models: {target: scripted, optimizer: scripted}
budget: {calls: 900}
"""
PROTOCOLS = {
    r"""
method: fewshot
options: {k: [1, 2]}
baseline:
  repo: app
  ref: v1
  files: [a.md, b.py#B]
  tools: tools.json
  values: {shop: "Acme: the best", code: "007"}
  protected: [Never refund.]
candidate: {model: cheap}
request: {temperature: 0.5, stop: ["\n"], response_format: {type: json_object}}
data: {dataset: gone@12345678, unanswered: drop}
scorer: {name: rubric, criteria: [{name: kind, text: "Is it kind?\nSay why."}]}
decision: {objective: cost, loss_limit: 0.02, sealed: true}
guardrails: [{check: score, floor: 0.5}, {check: kind, no_worse: true}]
aa: false
seed: 7
""": [],
    r"""
baseline:  # Two files.
  text: {system.md: "\n#1 rule\n", t.json: "[]", ask.md: "{{input}}\r\n"}
  tools: t.json
candidate: {text: {system.md: New, ask.md: Ask}}
request: {reasoning_effort: "\ud800"}
task: {name: conversation, max_turns: 3}
data: {protocol: abcdef12}
not_carried_over: [{what: A hook, acknowledged: true}]
""": ["baseline.text", "candidate.text", "request.reasoning_effort", "not_carried_over"],
    r"""
method: nonesuch
options: {depth: 2}
baseline: {dir: here, protected: ["two\nlines"]}
scorer: {name: exact, lenient: [1], extra: 1}
guardrails: [{check: score, flor: 1}]
data: 5
sed: null
""": [
        *("options.depth", "baseline.dir", "baseline.protected", "scorer.extra"),
        *("guardrails", "data", "sed"),
    ],
    "method: research\noptions: {instruction: Look.}": ["models.target"],
}


@pytest.mark.parametrize(("written", "carried"), PROTOCOLS.items(), ids=range(len(PROTOCOLS)))
def test_yaml_comes_back_whole_from_the_form(runner, written, carried):
    page = runner.post("/runs/new/", {"protocol": USUAL + written})
    assert page.context["form"].carried() == carried
    assert ('id="carried"' in page.text) == bool(carried)
    source = runner.post("/runs/new/", Shown(page).values | {"as_yaml": ""}).context["source"]
    assert yaml.safe_load(source) == yaml.safe_load(USUAL + written)
    assert source.startswith("# Two files.\nquestion") == ("# Two" in written)


@pytest.mark.parametrize(
    ("given", "field", "said"),
    [
        ({"decision-confidence": "95"}, "decision-confidence", "Give 0.9999 or less."),
        ({"request-temperature": "3"}, "request-temperature", "Give 2 or less."),
        ({"scorer": "choice", "scorer-labels": "a"}, "scorer-labels", "Give at least 2."),
        ({"data-split-heldout": "0.5"}, "data-split-train", "The shares add up to 0.5, not 1."),
        ({"decision-objective": "cost"}, "decision-objective", "needs a “Loss limit”"),
        ({"budget-calls": "3"}, "budget-calls", "“Calls, at most” is 3, but"),
        ({"data-columns-input": "nope"}, "data-file", "has no column 'nope'"),
        ({"target": "openai/x"}, "target", "An admin can add one."),
        ({"seed": "1", "rest": "seed: 2"}, "rest", "also sets seed"),
    ],
)
def test_a_refusal_is_a_plain_sentence_beside_its_field(runner, given, field, said):
    file = SimpleUploadedFile("cases.jsonl", lines(tickets("t", 40)))
    usual = {"goal": "score", "text": PROMPT, "target": "scripted", "upload-data-file": file}
    page = runner.post("/runs/new/", usual | given)
    assert list(errors := page.context["form"].errors) == [field] and said in errors[field][0]
    assert field in Shown(page).unfolded or field == "data-file"
    assert Shown(page).values["data-file"].endswith("/cases.jsonl")


def test_a_refused_protocol_is_shown_again_with_the_cause(project, runner):
    source = project.protocol().read_text()
    page = runner.post("/runs/new/yaml/", {"protocol": source}).content.decode()
    assert "path on the host" in page
    assert "Does it route better?" in page
    assert runner.post("/runs/new/", {"protocol": "a: ["}).context["source"] == "a: ["


def test_shares_that_the_goal_gave_follow_another_goal_after_the_yaml(project):
    form = NewRunForm({"goal": "edit", "text": "Go.", "draft": "Run.", "data-file": "a.csv"})
    assert form.is_valid() and form.document()["data"]["split"] == {"heldout": 1}
    form = NewRunForm(form_of(form.protocol()).values | {"goal": "improve"})
    assert form.is_valid() and form.document()["data"]["split"] == SHARES_TO_SEARCH


def test_the_plan_counts_only_the_cases_that_it_will_test(project, runner):
    runner.get(f"/runs/{project.run()}/cases.csv")
    project.cases("heldout", tickets("heldout", 40) + tickets("fresh", 20))
    plan = project.propose(candidate={"text": {PROMPT_FILE: PROMPT + "Be sure.\n"}}).plan
    page = render_to_string("runs/plan.html", {"plan": plan, "question": "Q"})
    assert "20 held-out cases, which" in page and "are alike" not in page


def test_an_edit_can_start_from_todays_prompt_and_is_never_overwritten(runner):
    def draft(**typed):
        page = runner.post("/runs/new/", {"goal": "edit", "redraw": "copy", **typed})
        return page.context["form"]["draft"].value()

    assert draft(repo="app", paths=PROMPT_FILE) == draft(text=PROMPT) == PROMPT
    assert draft(text=PROMPT, draft="Mine.") == "Mine."
    assert not draft(repo="app", paths="missing.md")
