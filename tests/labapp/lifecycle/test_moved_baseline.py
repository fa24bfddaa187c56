"""A draft is tested against today's prompt, and undoes nothing that others have committed."""

import yaml
from playwright.sync_api import expect

from labapp.lifecycle.drafting import clone
from labapp.lifecycle.rebasing import rebased
from labapp.runs.models import Run
from tests.support.browser import sign_in
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, RULES

POLITE, BRIEF = "Be polite.\n", "Be brief.\n"


def test_an_older_run_on_a_ref_opens_on_todays_prompt(project, account, page):
    project.git("tag", "v1")
    run = project.freeze(baseline={"repo": "app", "ref": "v1", "files": [PROMPT_FILE]})
    project.commit({PROMPT_FILE: POLITE + PROMPT})
    account("runner")
    sign_in(page, "runner")
    editor = page.get_by_label(PROMPT_FILE)
    page.goto(f"/workbench/?run={run.id}&afresh")
    expect(editor).to_have_value(POLITE + PROMPT)
    page.goto(f"/workbench/?run={run.id}")
    expect(editor).to_have_value(POLITE + PROMPT + RULES)
    expect(page.locator(".added").first).to_be_visible()
    expect(page.locator(".removed")).to_have_count(0)

    project.commit({PROMPT_FILE: BRIEF + POLITE + PROMPT})
    freeze_it = page.get_by_role("button", name="Freeze and run")
    freeze_it.click()
    expect(editor).to_have_value(BRIEF + POLITE + PROMPT + RULES)
    expect(page.locator(".removed")).to_have_count(0)
    assert Run.objects.count() == 1
    freeze_it.click()
    page.wait_for_url("**/runs/*/")
    started = yaml.safe_load(Run.objects.first().source)
    assert started["baseline"] == {"repo": "app", "files": [PROMPT_FILE]}
    assert started["candidate"] == {"text": {PROMPT_FILE: BRIEF + POLITE + PROMPT + RULES}}


def test_a_clone_keeps_later_lines_too(project):
    run = project.freeze()
    project.commit({PROMPT_FILE: POLITE + PROMPT})
    assert yaml.safe_load(clone(run))["candidate"]["text"] == {PROMPT_FILE: POLITE + PROMPT + RULES}


def test_a_draft_that_was_applied_does_not_collide_with_what_followed_it():
    now = {"p": PROMPT + RULES + POLITE}
    assert rebased({"p": PROMPT + RULES}, {"p": PROMPT}, now) == now
