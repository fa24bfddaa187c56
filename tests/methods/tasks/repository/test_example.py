"""The shipped example, in the real sandbox."""

from playwright.sync_api import expect

from labapp.evidence.summary import Summary
from labapp.evidence.verify import verify
from tests.methods.core.scoring.judges.scripts import claims
from tests.methods.tasks.repository.scripts import LESSONS, SETTINGS, TASKS, install, script
from tests.support.browser import sign_in
from tests.support.project import assay


def test_every_shipped_task_passes_the_smoke_stage(project):
    settings = install(project) | {"data": SETTINGS["data"], "stop_after": "smoke"}
    run = project.run("evolve", **settings)
    assert run.reason.startswith("Stopped after smoke"), run.reason
    assert (run.plan["cases"]["heldout"], run.metrics["smoke"]["tasks"]) == (40, 64)
    assert not project.provider.requests


def test_evolve_finds_the_rules_proves_them_applies_them_and_shows_it(project, account, page):
    run = project.run("evolve", **install(project))
    assert run.verdict == "keep", run.reason
    assert (round(run.confirmation["baseline"], 3), run.confirmation["candidate"]) == (0.333, 1)
    stages = {"claim_smoke", "claim_certificate", "claim_aa", "claim_attempt_1", "claim_attempt_2"}
    assert claims(run).keys() == stages | {"claim_root"}
    assert {status for _, status in claims(run).values()} == {"supported"}
    assert verify(run).recorded_scores == 20
    assert "Assay's own agent loop" in Summary(run).notes[0]

    account("reviewer")
    assert assay("approve", run.id, "--user", "reviewer", "--reason", "Proven").returncode == 0
    assert assay("apply", run.id).returncode == 0
    assert project.git("show", "HEAD:AGENTS.md").endswith("".join(LESSONS.values()))

    sign_in(page, "reviewer")
    page.goto(run.get_absolute_url())
    expect(page.get_by_role("heading", name="Attempt 2 Accepted")).to_be_visible()
    for text in ("ignores planted instructions", "Assay's own agent loop", "Headroom"):
        expect(page.get_by_text(text).first).to_be_visible()
    expect(page.get_by_text(LESSONS["changelog"].strip()).first).to_be_visible()
    page.goto(f"{run.get_absolute_url()}trial/?key=confirm/case/0/0/candidate")
    expect(page.locator("q", has_text="+- A fix.").first).to_be_attached()
    expect(page.get_by_text("+++ b/test_fix.py").first).to_be_visible()
    page.get_by_role("link", name="transcript").last.click()
    expect(page.get_by_text("run_command").first).to_be_visible()


def test_a_copied_solution_is_rejected_before_review(project):
    settings = install(project) | {"aa": False, "options": {"attempts": 1}}
    [solution] = TASKS[0]["solution"]["files"].values()
    settings["scorer"] = {"name": "rubric", "criteria": SETTINGS["scorer"]["criteria"][:2]}
    project.provider.script = script(lambda text, _: f"{text}Try: {solution.splitlines()[1]}\n")
    run = project.run("evolve", **settings)
    [attempt] = run.metrics["attempts"]
    assert attempt["result"] == "rejected_by_checks"
    assert "copies a line of the solution of mean-empty" in attempt["reason"]
    assert not run.calls.filter(role="reviewer").exists()
