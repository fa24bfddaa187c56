"""Personal data reaches git only with a reviewer's consent."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from labapp.approvals.actions import act_on
from labapp.approvals.models import Review
from labapp.approvals.personal_data import find_personal_data
from methods.core.errors import AssayError
from tests.support.browser import sign_in
from tests.support.project import PROMPT_FILE, assay
from tests.support.world import PROMPT, RULES, tickets

CARD, MAIL = "4111 1111 1111 1111", "kim@example.com"


@pytest.fixture
def change(project):
    """Examples that are copied from training rows with a card number and an address."""
    rows = [case | {"input": f"{case['input']}\n{CARD}, {MAIL}"} for case in tickets("train", 8)]
    project.cases("train", rows)
    return project.run("fewshot", options={"k": [4], "select": ["fixed"]}).change


def test_the_command_names_the_kinds_and_places_and_commits_only_with_consent(
    project, change, reviewer
):
    approve = ("approve", change.id, "--user", "reviewer", "--reason", "Good.")
    refused = assay(*approve, "--accept-unproven")
    assert refused.returncode and "1 card number in prompts/" in refused.stderr
    assert "1 email address" in refused.stderr and "(lines 1, 2, 3, 4)" in refused.stderr
    assert CARD not in refused.stderr and not Review.objects.exists()
    assert assay(*approve, "--accept-personal-data").returncode == 0
    act_on(change, "apply", None)
    assert "Assay-Personal-Data-Accepted: 1 email address" in project.git("log", "-1")


def test_a_patch_needs_the_same_consent(change, reviewer, signed_in):
    page, download = change.get_absolute_url(), reverse("patch", args=[change.id])
    refused = assay("patch", change.id)
    assert refused.returncode and "1 card number" in refused.stderr and not refused.stdout
    assert download not in signed_in.get(page).text
    assert "into git, whose history" in signed_in.get(download, follow=True).text
    assert signed_in.get(f"/api/v1/changes/{change.id}/patch/").status_code == 409

    act_on(change, "approve", reviewer, "Good.", accept_personal_data=True)
    assert download in signed_in.get(page).text
    assert b"Assay-Personal-Data-Accepted" in signed_in.get(download).content


def test_the_api_asks_too_and_an_earlier_approval_is_no_consent(project, change, signed_in):
    def post(action, **body):
        path = f"/api/v1/changes/{change.id}/{action}/"
        return signed_in.post(path, body, "application/json").status_code

    listed = signed_in.get(f"/api/v1/changes/{change.id}/diff/").json()["personal_data"]
    assert [each["kind"] for each in listed] == ["email address", "card number"]
    assert post("approve", reason="Good.") == 409
    assert post("approve", reason="Good.", accept_personal_data=True) == 200
    Review.objects.update(personal_data="")  # As a release recorded it.
    assert post("apply") == 409
    assert 'name="accept_personal_data"' in signed_in.get(change.get_absolute_url()).text
    assert post("approve", reason="Good.", accept_personal_data=True) == post("apply") == 200


def test_the_page_asks_too(change, reviewer, page):
    sign_in(page, "reviewer")
    page.goto(change.get_absolute_url())
    expect(page.locator("#personal-data")).to_contain_text("1 card number in prompts/")
    page.get_by_label("Reason").fill("Good.")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("would put personal data")).to_be_visible()
    page.get_by_label("I accept that").check()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("button", name="Apply")).to_be_visible()


def test_any_method_s_additions_count_and_what_the_baseline_has_does_not(project, approved):
    project.commit({PROMPT_FILE: f"{PROMPT}Write to {MAIL}.\n"})
    project.write({f"draft/{PROMPT_FILE}": f"{PROMPT}{RULES}Ask {MAIL} about {CARD}.\n"})
    with pytest.raises(AssayError, match=r"them: 1 card number in prompts/route.md \(line 7\)\."):
        approved()


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("paid with\\n5555555555554444.", "card number"),
        ("3782 822463 10005", "card number"),
        ("to GB82 WEST 1234 5698 7654 32 NOW", "bank account"),
        ("ssn 078-05-1120", "social security number"),
        ("call (415) 555-0132", "phone number"),
        ("+44 20 7946 0958", "phone number"),
        ("ship to 221B Baker Street", "street address"),
        ("an Hauptstraße 5", "street address"),
        ("my password: tr0ub4dor3", "key or password"),
        ("Order 4111111111111112 of 2024-03-15 10:30, $1,299.00, version 1.2.3", None),
        ("It took 3 days to find a way, @support. Score 0.4111111111111111", None),
    ],
)
def test_what_is_recognised(text, kind):
    assert [found[0] for found in find_personal_data(text)] == ([kind] if kind else [])
