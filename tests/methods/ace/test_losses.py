import pytest

from methods.ace.losses import culprit
from methods.ace.playbook import Playbook
from methods.core.cases import Case
from methods.core.framework.harness import Outcome

BROAD, MEND = "When a price is wrong: technical", "When a card is declined: billing"


@pytest.mark.parametrize(("extracted", "blamed"), [("technical", BROAD), ("", None)])
def test_the_rule_that_was_written_to_mend_a_case_is_not_blamed_for_it(extracted, blamed):
    rules = Playbook().add("others", BROAD).add("others", MEND).bullets
    case, outcome = (
        Case("1", "My card got declined.", "billing"),
        Outcome(0, "route to technical", extracted),
    )
    found = culprit(rules, case, outcome)
    assert (found and found.text) == blamed
