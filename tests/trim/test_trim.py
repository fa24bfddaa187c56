import re

import pytest

from assay import Bundle
from labapp.approvals.actions import act_on
from labapp.console.describe import describe_run
from methods.core.errors import AssayError
from methods.trim.method import Trim
from methods.trim.parts import parts_of, without
from tests.support.project import PROMPT_FILE
from tests.support.world import tickets
from tests.trim.scripts import IDLE, KNOWN, NEEDED, PROTECTED, TWINS, route, searched, twenty


@pytest.mark.parametrize("seed", range(10))
def test_of_twenty_rules_it_keeps_the_two_one_twin_and_the_protected(seed):
    left, found, tests = searched(twenty(seed))
    kept = set(re.findall("- (.*)", left))
    [twin], [other] = kept & set(TWINS), set(TWINS) - kept
    assert kept == {PROTECTED, *NEEDED, twin} and tests < 19
    assert (found[other]["status"], found[other]["twin"]) == ("repeats", f"- {twin}\n")
    for rule in (*NEEDED, twin):
        assert (found[rule]["status"], found[rule]["worth"]["difference"]) == ("needed", 0.25)
    assert {found[rule]["status"] for rule in IDLE} == {"untested"}
    assert (found[KNOWN]["status"], found[PROTECTED]["status"]) == ("no_loss", "protected")


def test_untested_rules_can_be_kept():
    left, _, _ = searched(twenty(0), Trim(keep_untested=True))
    assert all(rule in left for rule in IDLE) and KNOWN not in left


def test_a_rule_that_only_validation_needs_is_put_back():
    train = [row for row in tickets("train", 40) if "amber" not in row["input"]]
    left, found, _ = searched(twenty(0), train=train)
    assert NEEDED[0] in left and found[NEEDED[0]]["status"] == "restored"


def test_rules_that_work_only_together_both_stay():
    def both(rules, ticket):
        return route(rules, ticket) if IDLE[0] in rules and IDLE[9] in rules else "none"

    left, _, _ = searched(twenty(1), model=both)
    assert [rule for rule in IDLE if rule in left] == [IDLE[0], IDLE[9]]


def test_what_it_has_no_tests_left_for_stays():
    left, found, tests = searched(twenty(0), Trim(tests=6))
    unsettled = [rule for rule, part in found.items() if part["status"] == "not_reached"]
    assert tests == 6 and unsettled and all(rule in left for rule in unsettled)


DOCUMENT = """\
---
name: skill
---
# Style

- One,
  wrapped.
  - Nested.
- Two.

## Commands

Run this:

```sh
# no heading

make.
```

<rules>
A sentence that is
wrapped.
Another.
</rules>

Ticket: {{input}}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_document_is_cut_into_rules_and_keeps_its_frame(newline):
    bundle = Bundle(("p.md",), {"p.md": DOCUMENT.replace("\n", newline).encode()})
    parts = parts_of(bundle)
    assert "".join(part.text for part in parts) == bundle.text("p.md")
    rules = {p.text[:5]: n for n, p in enumerate(parts) if not (p.level or p.frames)}
    assert list(rules) == ["- One", "- Two", "Run t", "A sen", "Anoth"]

    def text(*names):
        return without(bundle, parts, [rules[n] for n in names]).text("p.md").replace(newline, "\n")

    assert text("- Two") == DOCUMENT.replace("- Two.\n", "")
    assert text("A sen") == DOCUMENT.replace("A sentence that is\nwrapped.\n", "")
    assert "```" not in text("Run t")


def test_a_heading_goes_with_its_last_rule():
    left, _, _ = searched(f"# All\n\n## A\n\n{NEEDED[0]}\n\n## B\n\n{IDLE[0]}\n{IDLE[1]}\n")
    assert left == f"# All\n\n## A\n\n{NEEDED[0]}\n"


@pytest.fixture
def settings(project):
    project.commit({PROMPT_FILE: twenty(0)})
    project.provider.script = lambda seen: route(seen.system, seen.last)
    project.cases("train", tickets("train", 8))
    project.cases("validation", tickets("validation", 4))
    return {"baseline": {"repo": "app", "files": [PROMPT_FILE], "protected": [PROTECTED]}}


@pytest.mark.once
def test_the_shorter_file_is_confirmed_on_cost_shown_and_applied(
    project, settings, client, account
):
    project.cases("heldout", tickets("heldout", 80))
    run = project.run("trim", **settings)
    assert (run.verdict, run.protocol.frozen.decision.objective) == ("keep", "cost"), run.reason
    said = " ".join(describe_run(run).split())
    assert "Removed 16 of 20 rules" in said and "14 of those: they are untested" in said
    client.force_login(reviewer := account("reviewer"))
    page = client.get(run.get_absolute_url()).text
    assert page.count(">Untested<") == 14 and page.count("<del") == 16
    act_on(run.change, "approve", reviewer, "Shorter.")
    act_on(run.change, "apply", None)
    assert (project.repo / PROMPT_FILE).read_text().count("- ") == 4


@pytest.mark.once
def test_a_budget_that_ends_the_search_confirms_what_has_gone_so_far(project, settings):
    run = project.run("trim", **settings, budget={"calls": 170}, decision={"loss_limit": 0.2})
    assert run.metrics["search_stopped_by"] == "calls" and run.confirmation
    assert "The search ended before" in describe_run(run)
    with pytest.raises(AssayError, match="trim finds no rule"):
        project.propose("trim", baseline={"text": {"p.md": "# Only\n\n{{input}}\n"}})
