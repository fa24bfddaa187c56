import json

import pytest
from pydantic import ValidationError

from methods.core.canonical import sha256
from methods.core.errors import AssayError
from methods.core.ledger.claims import ROOT, Contract
from methods.core.ledger.conditions import Condition
from methods.core.ledger.ledger import Ledger


def when(path, op, value):
    return Condition(path=path, op=op, value=value)


@pytest.mark.parametrize(
    ("document", "condition", "holds"),
    [
        ('{"a": {"b": [1, 2.5]}}', ("a.b.1", ">=", 2.5), True),
        ('{"a": 1.0}', ("a", "==", 1), True),
        ('{"a": "ok"}', ("a", "!=", "bad"), True),
        ('{"a": true}', ("a", "==", True), True),
        ('{"a": true}', ("a", "==", 1), False),
        ('{"a": true}', ("a", ">", 0), False),
        ('{"a": 1}', ("a", "==", True), False),
        ('{"a": "2"}', ("a", ">", 1), False),
        ('{"a": NaN}', ("a", "!=", 1), False),
        ('{"a": 1e999}', ("a", ">", 1), False),
        ('{"a": null}', ("a", "!=", 1), False),
        ('{"a": [1]}', ("a.-1", "==", 1), False),
        ("{}", ("a", "!=", 1), False),
    ],
)
def test_conditions(document, condition, holds):
    assert when(*condition).holds(json.loads(document)) is holds


@pytest.mark.parametrize("condition", [("a", ">", "3"), ("a", "<", True), ("a", "<", float("inf"))])
def test_a_condition_that_could_never_decide_is_refused(condition):
    with pytest.raises(ValidationError):
        when(*condition)


def close_after(*documents, checks=(), status="supported"):
    """Each document is one execution's output, under a new name. The last is linked."""
    blobs = {sha256(text.encode()): text.encode() for text in documents}
    ledger = Ledger(blobs.__getitem__)
    ledger.open_root("x is large")
    rule = {"supports_if": [when("x", ">", 10)], "falsifies_if": [when("x", "<", 5)]}
    ledger.add_contract(ROOT, Contract(observable="x", decision_rule="", checks=checks, **rule))
    for number, sha in enumerate(blobs):
        ledger.begin_execution(ROOT, str(number))
        ledger.end_execution(ROOT, str(number), True, {f"{number}.json": sha})
    ledger.link(ROOT, f"{number}.json", sha, sufficient=True)
    ledger.close(ROOT, status, "The results say so.")
    return ledger[ROOT].status


@pytest.mark.parametrize("unlucky", ['{"x": 1}', '{"x": 7}', '{"x": NaN}', '{"x": null}'])
def test_an_unlinked_result_counts(unlucky):
    with pytest.raises(AssayError, match=r"0\.json from 0"):
        close_after(unlucky, '{"x": 20}')


def test_other_outputs_do_not_count():
    assert close_after("a plot", '{"settings": 1}', '{"x": 20}') == "supported"


def test_a_check_on_the_outcome_throws_nothing_out():
    with pytest.raises(AssayError, match="meets falsifies_if"):
        close_after('{"x": 1}', '{"x": 20}', checks=[when("x", ">", 10)])


def test_a_result_that_fails_another_check_counts_neither_way():
    results, checks = ('{"x": 1, "ok": false}', '{"x": 20, "ok": true}'), [when("ok", "==", True)]
    assert close_after(*results, checks=checks) == "supported"
    with pytest.raises(AssayError, match="No evidence"):
        close_after(*results, checks=checks, status="falsified")
