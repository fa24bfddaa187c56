import json

import pytest
from playwright.sync_api import expect

from labapp.datasets.reading import Reading
from labapp.datasets.splits import Ratios
from labapp.datasets.versions import Source, add_version
from labapp.evidence.verify import verify
from labapp.lifecycle.controls import create_run
from labapp.lifecycle.tries import propose_try
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import Sources
from labapp.runs.models import Run
from methods.core.errors import AssayError
from tests.methods.tasks.conversation.shop import (
    CASES,
    FILES,
    POLICY,
    agent,
    is_user,
    playing,
    scores,
    shop,
)
from tests.support.accounts_of_a_run import assert_accounts_agree
from tests.support.browser import sign_in
from tests.support.exports import check_here, exported
from tests.support.open_verdict import extended, rescored
from tests.support.project import assay


def test_from_a_failing_prompt_to_an_applied_keep_on_the_command_line(project, account):
    account("admin", "lead")
    settings = shop(project, cases=CASES[:18])
    run = json.loads(assay("run", project.protocol(**settings), "--json").stdout)
    again = project.propose(**settings).plan.calls
    assert run["verdict"] == "keep", run["reason"]
    assert assay("approve", run["id"], "--user", "lead", "--reason", "Good.").returncode == 0
    assert assay("apply", run["id"]).returncode == 0
    assert project.git("show", "HEAD:support.md") == POLICY
    seen = project.provider.requests
    assert not any("You bought" in each.text for each in seen if not is_user(each))
    # Both sides share the user's first two messages, and its last two where they agree throughout.
    assert sum(map(is_user, seen)) == 2 * 18 + 2 * 24
    assert 0.4 < run["usage"]["calls"] / Run.objects.get().plan["calls"] <= 1
    assert 0 <= again - run["usage"]["calls"] <= 4


def test_from_the_form_to_an_applied_keep(project, account, page, settings):
    shop(project)
    settings.TOOLS = {"shop": f"{project.folder}/shop.py:Shop"}
    cases = Source("cases.json", json.dumps(CASES[:18]).encode(), Reading())
    add_version("orders", cases, Ratios(heldout=1), None)
    account("admin"), account("reviewer")
    sign_in(page, "admin")
    page.goto("/runs/new/")
    page.get_by_label("Test an agent").check()
    page.get_by_label("Cases", exact=True).select_option(index=1)
    page.get_by_label("A file of cases").wait_for(state="detached")
    page.locator("summary", has_text="Task").click()
    page.get_by_label("Tool class").fill(f"{project.folder}/shop.py:Shop")
    page.get_by_label("Prompt files").fill("support.md")
    page.get_by_label("Tools", exact=True).fill("tools.json")
    page.get_by_label("Your new version", exact=True).fill(POLICY)
    page.get_by_role("button", name="Show the plan").click()
    expect(page.get_by_text("is not registered in ASSAY_TOOLS")).to_be_visible()
    page.get_by_label("Tool class").fill("shop")
    page.get_by_role("button", name="Show the plan").click()
    expect(page.get_by_text("<the user's first message>")).to_have_count(1)
    page.get_by_role("button", name="Freeze and run").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    run = project.resume(Run.objects.get())
    assert run.verdict == "keep", run.reason

    sign_in(page, "reviewer")
    trial = run.trials.filter(stage="baseline", change="fixed").first()
    page.goto(f"/runs/{run.id}/trial/?key={trial.key}")
    expect(page.get_by_text("The two sides part here.")).to_be_visible()
    expect(page.get_by_text("Which order?")).to_have_count(1)
    expect(page.locator(".halves .talk").last).to_contain_text("look_up")
    page.goto(f"/runs/{run.id}/")
    page.get_by_label("Reason").fill("It is our policy.")
    page.get_by_role("button", name="Approve", exact=True).click()
    page.get_by_role("button", name="Apply", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("is applied by commit")
    assert project.git("show", "HEAD:support.md") == POLICY


def test_repeats_differ_give_pass_k_and_verify_without_the_tools(project, client, account):
    run = project.run(**shop(project, decision={"repeats": 2}))
    assert run.metrics["pass_k"][1] == {"k": 2, "baseline": 0.3, "candidate": 1}
    first = [s.body for s in project.provider.requests if is_user(s) and "How can I" in s.last]
    assert len(first) == len({str(body["messages"]) for body in first}) == 20
    client.force_login(account("runner"))
    assert_accounts_agree(run, client)
    assert "I have this" in client.get(f"/runs/{run.id}/cases.csv").getvalue().decode()
    (project.folder / "shop.py").unlink()
    assert verify(run).recomputed_scores == 40
    files = exported(run)
    Run.objects.get().trials.filter(position=0, stage="baseline").update(score=1)
    with pytest.raises(AssayError, match="the result of confirm/case/0/0/baseline"):
        verify(run)
    assert check_here(run, files, project.folder)


def test_a_try_gives_both_sides_one_user(project):
    project.cases("train", CASES[20:22])
    settings = shop(project, data={"train": "train.jsonl", "heldout": "heldout.jsonl"})
    proposal = propose_try(project.protocol(**settings).read_text(), Sources(project.folder))
    run = project.resume(create_run(proposal, freeze(proposal.experiment), None))
    opened = [s for s in project.provider.requests if is_user(s) and "How can I" in s.last]
    assert (run.trials.count(), len(opened)) == (4, 2)


def lenient(seen):
    """It looks first whatever its prompt says, so that the verdict stays open."""
    seen.body["messages"][0]["content"] += " look_up first"
    return agent(seen)


def test_it_goes_on_without_calling_anyone_again_and_never_with_other_tools(project):
    run, seen = project.run(**shop(project, playing(lenient))), project.provider.requests
    assert run.verdict == "inconclusive"
    seen.clear()
    stricter = rescored(project, run, {"name": "checks", "checks": [{"max_calls": 0}]})
    assert not seen and scores(stricter, "candidate") == [0.75] * 10 and verify(stricter)
    project.write({"shop.py": FILES["shop.py"].replace("is cancelled", "is gone")})
    with pytest.raises(AssayError, match=r"source of the tool class .* has changed"):
        extended(project, stricter, CASES[10:12])
    project.write({"shop.py": FILES["shop.py"]})
    later = extended(project, stricter, CASES[10:12])
    assert len(scores(later, "candidate")) == 12 and verify(later)
    assert seen and not any(f" {item}" in s.text for s in seen for item in ("broom", "helmet"))
