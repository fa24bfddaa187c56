import json

import pytest

import assay
from labapp.evidence.verify import verify
from labapp.runs.models import Run
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.scoring.default_scorer import choose_scorer
from tests.support import project as commands

CALL = '{"name": "stock", "arguments": {"sku": "a"}}'
LABEL = "asks for a refund of a late order"


def cases(*answers):
    return [Case(str(n), f"Q{n}", text, origin=f"row {n}") for n, text in enumerate(answers, 1)]


@pytest.mark.parametrize(
    ("answers", "has_tools", "name"),
    [
        (["billing", "Yes.", "New York City", "St. Louis", "12", ""], False, "exact"),
        (["退款", "技术支持"], False, "exact"),
        ([LABEL, LABEL, "other"], False, "exact"),
        (["007", "12"], False, "exact"),
        (["2025-03-02", "3/4"], False, "exact"),
        ([*"abcdefghi", "The Hunchback of Notre Dame"], False, "exact"),
        (['{"text": ["Paris", "in Paris"], "answer_start": [3, 0]}'], False, "exact"),
        (["18", "-0.5", "1,200", "$3", "0"], False, "numeric"),
        ([CALL, "[]", f"[{CALL}, {CALL}]", '{"name": "stock"}'], True, "tool_call"),
        (['{"name": "Ada"}', '{"text": "Hi"}', '[{"id": 1}]', "[]"], False, "json"),
        (['[{"contains": "refund"}]', "- max_words: 5", '{"regex": "a+"}'], False, "checks"),
    ],
)
def test_the_cases_choose(answers, has_tools, name):
    assert choose_scorer(cases(*answers), has_tools).name == name


@pytest.mark.parametrize(
    ("answers", "has_tools", "said"),
    [
        (["ok", "You can send it back within a month"], False, r"free text \(as in row 2\).*`f1`"),
        (["We are open.", "We are open."], False, "free text"),
        (["您可以在三十天内退货并获得全额退款"], False, "free text"),
        (["x = 1\ny = 2"], False, "free text"),
        (['["billing", "urgent"]', "billing"], False, "lists.*`exact`.*`json`.*`list`"),
        (["['billing', 'urgent']"], False, "lists"),
        ([CALL], False, "`baseline.tools`"),
        ([CALL, "Hello"], True, "tool calls .* and short answers"),
        (['{"a": 1}', "3"], False, "JSON objects .* and numbers"),
        (["", " "], False, "no expected answers.*`rubric`"),
    ],
)
def test_a_real_choice_is_left_to_the_user(answers, has_tools, said):
    with pytest.raises(AssayError, match=said) as refusal:
        choose_scorer(cases(*answers), has_tools)
    assert "billing" not in refusal.value.message


def write_cases(project, expected):
    for split, size in {"train": 4, "validation": 4, "heldout": 12}.items():
        rows = [{"input": f"{split} sum {n}", "expected": expected(n)} for n in range(size)]
        project.cases(split, rows)


def test_the_chosen_scorer_is_planned_frozen_and_used(project):
    write_cases(project, lambda n: n)
    project.provider.script = lambda seen: f"The answer is {seen.last.split()[-1]}."
    assert "`numeric` was chosen" in commands.assay("validate", project.protocol()).stdout
    run = project.run()
    assert run.protocol.frozen.scorer["name"] == "numeric" and run.result.baseline == 1
    assert verify(run).recomputed_scores == 24
    assert "was chosen" not in str(project.propose(scorer="numeric").plan.warnings)


def test_free_text_is_refused_by_every_way_in(project, client, account):
    write_cases(project, lambda n: f"You can send it back within {n} days.")
    for command in ("run", "try"):
        assert "scorer: name one" in commands.assay(command, project.protocol()).stderr
    with pytest.raises(AssayError, match="scorer: name one"):
        assay.run(project.protocol())
    assert not Run.objects.exists() and not project.provider.requests

    earlier = project.freeze(scorer="f1").protocol_id
    source = project.protocol(data={"protocol": earlier}, candidate={"model": "other"})
    project.model("other")
    client.force_login(account("runner"))
    body = json.dumps({"protocol": source.read_text()})
    refused = client.post("/api/v1/runs/", body, "application/json")
    assert refused.status_code == 400 and "scorer: name one" in refused.text
