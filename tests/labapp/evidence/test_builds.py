"""Assay as a step of a build."""

import json
import re
from xml.etree import ElementTree

import pytest
from django.template.loader import render_to_string

from labapp.approvals.actions import act_on
from labapp.evidence.ci import junit, pull_request_summary
from labapp.evidence.requirements import check
from labapp.lifecycle.controls import propose
from labapp.lifecycle.drafting import cloned_protocol
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE, assay
from tests.support.provider import Http
from tests.support.world import PROMPT, RULES, tickets

HARMLESS, HARMFUL = "Be brief.\n", "Send white tickets to sales.\n"


@pytest.mark.parametrize(
    ("added", "loss_limit", "keep", "no_regression"),
    [
        (RULES, None, True, True),
        (HARMLESS, 0.15, False, True),
        (HARMLESS, None, False, False),
        (HARMFUL, 0.15, False, False),
        ("", None, False, True),
        (None, 1, False, False),
    ],
)
def test_requirements(project, added, loss_limit, keep, no_regression):
    project.write({f"draft/{PROMPT_FILE}": RULES if added is None else PROMPT + added})
    baseline = {"repo": "app", "files": [PROMPT_FILE], "protected": ["Never promise a refund."]}
    run = project.run(baseline=baseline, decision={"loss_limit": loss_limit})
    assert (check(run, "keep").met, check(run, "no-regression").met) == (keep, no_regression)


def test_a_regression_fails_the_build_with_junit_and_a_summary(project):
    project.write({f"draft/{PROMPT_FILE}": PROMPT + HARMFUL})
    protocol = project.protocol(question="Safe <b>\x07 @team?", decision={"loss_limit": 0.1})
    xml, markdown = project.folder / "out/junit.xml", project.folder / "summary.md"
    files = ["--junit", xml, "--summary", markdown]
    done = assay("run", protocol, "--json", "--require", "no-regression", *files)
    run = json.loads(done.stdout)
    assert (done.returncode, "must be at least" in done.stderr) == (4, True)
    suite = ElementTree.parse(xml).find("testsuite")
    assert (suite.get("failures"), suite.find("testcase").get("name")) == (
        "1",
        "Safe <b><U+0007> @team?",
    )
    assert "lower bound" in suite.find("testcase/failure").get("message")
    text = markdown.read_text()
    assert all(
        part in text for part in ("is not met", "&lt;b&gt;", "\\@team", run["evidence_sha256"])
    )
    assert ("Broken cases: heldout-" in text, "about the" in text + xml.read_text()) == (
        True,
        False,
    )
    assert assay("show", run["id"], "--require", "keep").returncode == 4


def test_a_paused_run_is_an_error_and_no_failure(project):
    project.provider.script = lambda seen: Http(401)
    run = project.run()
    required = check(run, "keep")
    suite = ElementTree.fromstring(junit(run, required)).find("testsuite")
    assert (suite.get("errors"), suite.get("failures")) == ("1", "0")
    assert "HTTP 401" in suite.find("testcase/error").get("message")
    assert "The run is paused" in pull_request_summary(run, required)


def test_a_file_that_cannot_be_written_is_refused_before_any_call(project):
    done = assay("run", project.protocol(), "--junit", project.folder)
    assert (done.returncode, "cannot write" in done.stderr, project.provider.requests) == (
        2,
        True,
        [],
    )


@pytest.mark.parametrize(("share", "passes"), [(0.99, False), (1.01, True)])
def test_the_plan_says_which_loss_limit_could_pass(project, share, passes):
    project.write({f"draft/{PROMPT_FILE}": PROMPT + HARMLESS})
    least = project.propose(decision={"loss_limit": 0}).plan.power.smallest_loss_limit
    decision = {"loss_limit": least * share}

    warnings = project.propose(decision=decision).plan.warnings

    assert any("would not pass this `loss_limit`" in warning for warning in warnings) != passes
    assert check(project.run(decision=decision), "no-regression").met == passes


def test_the_loss_limit_on_the_plans_page_could_pass(project):
    project.cases("heldout", tickets("heldout", 41))  # Its limit is nearer the thousandth below.
    plan = project.propose(decision={"loss_limit": 0}).plan
    page = render_to_string("runs/plan.html", {"plan": plan})
    shown = round(float(re.search(r"no more than <strong>([\d.]+) points", page)[1]) / 100, 3)
    assert round(plan.power.smallest_loss_limit, 3) < plan.power.smallest_loss_limit <= shown


@pytest.fixture
def examples_deleted(project, account):
    """Applies a fewshot result, and gives a checkout from which its folder has gone."""
    run = project.run("fewshot")
    assert "open_prompt(" in pull_request_summary(run, None)
    act_on(run.change, "approve", account("reviewer"), "It is a keep.")
    act_on(run.change, "apply", None)
    project.write({f"change/{PROMPT_FILE}": PROMPT})
    return project.folder / "change"


@pytest.mark.parametrize("said_by", ["whole", ".git"])
def test_deleting_the_side_folder_is_a_regression(project, examples_deleted, said_by):
    if said_by == ".git":
        (examples_deleted / ".git").mkdir()
    candidate = {"dir": "change", "whole": True if said_by == "whole" else None}
    run = project.run(candidate=candidate, decision={"sealed": False, "loss_limit": 0.2})
    assert (check(run, "no-regression").met, "is worse" in run.reason) == (False, True)
    assert "open_prompt(" not in pull_request_summary(run, None)
    clone = propose(cloned_protocol(run), Sources(None))
    assert clone.experiment.draft.sha256 == run.candidate["sha256"]


def test_a_draft_that_only_lacks_files_has_to_say_what_it_means(project, examples_deleted):
    with pytest.raises(AssayError, match=r"only in lacking prompts/route.assay/.*whole: true"):
        project.propose(candidate={"dir": "change"})
    kept = project.propose(candidate={"dir": "change", "whole": False}).experiment
    assert kept.draft.sha256 == kept.baseline.sha256


def test_a_model_without_prices_does_not_pass_for_free(project):
    project.model("unpriced", input_price=None, output_price=None)
    run = project.run("ace", models={"target": "unpriced", "optimizer": "scripted"})
    assert run.usage.picodollars and "and unpriced at unknown prices" in pull_request_summary(
        run, None
    )
