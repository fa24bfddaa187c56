"""Which instrument claims count. tests/methods/research runs the whole path in the sandbox."""

import pytest

from methods.core.errors import AssayError
from methods.core.ledger.claims import ROOT, Binding, Command, Contract
from methods.core.ledger.commissioning import admit
from methods.core.ledger.conditions import Condition
from methods.core.ledger.ledger import Ledger

FILES = {"sim.py": "source"}
SCIENCE = Command(capability="sim", program="sim.py", args=("--full",))


def terms(*aspects, bound=True):
    binding = Binding(capability="sim", program="sim.py", scientific_args=[SCIENCE.args])
    return Contract(
        observable="x",
        decision_rule="x is 1",
        supports_if=[Condition(path="x", op="==", value=1)],
        falsifies_if=[Condition(path="x", op="!=", value=1)],
        checks=[Condition(path="x", op=">", value=0, aspect=aspect) for aspect in aspects],
        bindings=[binding] if bound else [],
    )


@pytest.fixture
def ledger():
    ledger = Ledger(lambda sha: b'{"x": 1}')
    ledger.open_root("It holds.")
    ledger.add_contract(ROOT, terms(bound=False))
    return ledger


def commission(ledger, name, relation="instrument_of", parent=ROOT, status="supported", bound=True):
    ledger.register(name, "It works.", "instrument", relation, parent)
    ledger.add_contract(name, terms("grid", bound=bound))
    asked = SCIENCE.model_copy(update={"args": ()})
    command = admit(ledger, name, asked, ["grid"], FILES) if bound else None
    ledger.begin_execution(name, "run", command)
    ledger.end_execution(name, "run", True, {"r.json": "result"})
    ledger.link(name, "r.json", "result", True)
    ledger.close(name, status, "It ran.")


def test_a_supported_successor_stands_in_for_a_failed_instrument(ledger):
    commission(ledger, "first", status="weakened")
    with pytest.raises(AssayError, match="not commissioned"):
        admit(ledger, ROOT, SCIENCE, ["grid"], FILES)
    commission(ledger, "second", "succeeds", "first")
    assert admit(ledger, ROOT, SCIENCE, ["grid"], FILES).sources == FILES


def test_an_instrument_with_no_binding_or_of_another_claim_commissions_nothing(ledger):
    commission(ledger, "loose", bound=False)
    ledger.register("part", "A part holds.", "scientific", "refines", ROOT)
    commission(ledger, "theirs", parent="part")
    with pytest.raises(AssayError, match="not commissioned for claim_root"):
        admit(ledger, ROOT, SCIENCE, ["grid"], FILES)


def test_one_contract_must_check_every_aspect(ledger):
    commission(ledger, "partial")
    with pytest.raises(AssayError, match="`aspect`: edges"):
        admit(ledger, ROOT, SCIENCE, ["grid", "edges"], FILES)
