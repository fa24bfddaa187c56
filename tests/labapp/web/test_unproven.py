"""In a browser: reading what speaks against a change, and shipping it all the same."""

from playwright.sync_api import expect

from tests.labapp.engine.test_findings import loses_general
from tests.support.browser import sign_in


def test_a_reviewer_opens_the_broken_cases_accepts_the_loss_and_applies_it(project, page, account):
    run = loses_general(project)
    sign_in(page, account("reviewer").username)
    page.goto(f"/runs/{run}/review/")
    expect(page.locator("[data-code=slice_worse]")).to_contain_text("Discard. A slice is worse")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    expect(page.get_by_text("about the white form")).to_have_count(0)
    page.get_by_role("button", name="Open these cases").click()
    expect(page.get_by_text("about the white form")).to_have_count(10)

    page.set_viewport_size({"width": 390, "height": 700})
    page.get_by_label("Reason").fill("The general queue is retired.")
    page.get_by_role("button", name="Accept as unproven").click()
    expect(page.get_by_role("button", name="Apply")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#decision .badge")).to_have_text(["✓ Applied", "! Unproven"])
    assert "(unproven)" in project.git("log", "-1", "--format=%s")
