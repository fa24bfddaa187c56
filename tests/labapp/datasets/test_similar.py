"""What counts as one case."""

import json

import pytest

from labapp.datasets.models import Version
from labapp.datasets.reading import Reading, read_table, table_cases
from labapp.datasets.splits import Ratios, audit, group_count, grouped
from labapp.datasets.versions import Source, add_version
from methods.core.errors import AssayError
from tests.support.world import spelled, tickets


def cases_of(rows, **reading):
    rows = [{"input": row} if isinstance(row, str) else row for row in rows]
    reading = Reading(**reading)
    table = read_table("a.json", json.dumps(rows).encode(), reading)
    return table_cases(table, reading.columns)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Where's my order?", "where’s my order", True),
        ("Café closed…", "Cafe\u0301 closed.", True),
        ("Where is order 1234?", "Where is order #98?", True),
        ("Refund ORD-7731 of $12.50", "Refund ORD-12 of $3", True),
        ("Trace 3fa29c01-d2e4", "Trace b77e10aa-0c19", True),
        ("订单1234在哪里？", "订单77在哪里", True),
        ("Is the PS4 in stock?", "Is the PS5 in stock?", False),
        ("Where is order 1234?", "Cancel order 1234", False),
        (":)", ":(", False),
    ],
)
def test_which_inputs_are_one_question(one, other, same):
    first, second, _ = grouped(cases_of([one, other, "Something else"]))
    assert (first.group == second.group) == same


def test_arithmetic_has_independent_cases():
    sums = [f"What is {n} {sign} {m}?" for n in (3, -3) for sign in "+-*/" for m in (2, 2.5)]
    assert group_count(grouped(cases_of(sums))) == 16


def test_a_full_stop_does_not_let_a_case_into_two_splits():
    one, other = cases_of(["Reset my password", "Reset my password."])
    with pytest.raises(AssayError, match="has the same input"):
        audit({"train": [one], "heldout": [other]}, drop=False)
    assert audit({"train": [one], "heldout": [other]}, False, "separate").splits["train"]


@pytest.mark.parametrize("column", ["conversation_id", "Session ID", "threadId"])
def test_a_column_of_sessions_is_the_group(column):
    rows = [{"input": spelled(n), column: n // 4} for n in range(12)]
    assert group_count(grouped(cases_of(rows))) == 3


def test_a_column_weighs_cases_only_when_it_is_named():
    rows = [{"input": "a", "weight": "12 kg"}]
    assert cases_of(rows)[0].weight == 1
    with pytest.raises(AssayError, match="row 1: the weight '12 kg'"):
        cases_of(rows, columns={"weight": "weight"})


def test_the_plan_says_what_it_grouped_and_how_to_say_otherwise(project):
    rows = [c | {"input": f"{c['input']} no. {n}"} for c in tickets("q", 12) for n in range(20)]
    project.cases("heldout", rows)
    plan = project.propose().plan
    assert plan.power.groups == 12 and "240 held-out cases are 12 questions" in str(plan.warnings)
    plan = project.propose(data={"heldout": "heldout.jsonl", "similar": "separate"}).plan
    assert plan.power.groups == 240 and "12 questions" not in str(plan.warnings)
    project.cases("heldout", rows[:100])
    with pytest.raises(AssayError, match=r"make 5 groups.*similar: separate"):
        project.propose()


def test_a_version_whose_weights_were_guessed_is_saved_again_first(project):
    project.cases("all", [case | {"weight": 2} for case in tickets("row", 40)])
    named = Reading(columns={"weight": "weight"})
    source = Source("all.jsonl", (project.folder / "all.jsonl").read_bytes(), named)
    add_version("parcels", source, Ratios(heldout=1), None)
    Version.objects.update(weights_guessed=True)
    with pytest.raises(AssayError, match="chosen by its name alone"):
        project.propose(data={"dataset": "parcels"})
    add_version("parcels", source, Ratios(heldout=1), None)
    assert project.propose(data={"dataset": "parcels"}).experiment.cases("heldout")[0].weight == 2
