"""Nothing that a person typed is lost, and nothing is done twice."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from labapp.approvals.models import Change
from labapp.approvals.reviewing import approve
from labapp.catalog.models import Repository
from labapp.datasets.models import Version
from labapp.runs.models import Run
from tests.labapp.web.test_browser import press
from tests.support.browser import PASSWORD, sign_in
from tests.support.datasets import uploaded
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, tickets


def test_the_form_outlives_back_another_method_a_slow_redraw_and_its_session(
    project, account, page
):
    uploaded("older", tickets("a", 100))
    newer = uploaded("newer", tickets("b", 100))
    older = str(Version.objects.get(name="older"))
    sign_in(page, account("runner").username)
    page.goto("/runs/new/")
    page.get_by_text("Title and method").click()
    page.get_by_text("Limits", exact=True).click()
    page.get_by_label("Question").fill("Which is best?")
    page.get_by_label("Cases", exact=True).select_option(older)
    page.get_by_label("Prompt files").fill(PROMPT_FILE)
    page.get_by_label("Method", exact=True).select_option("race")
    page.get_by_label("Methods", exact=True).fill("ace, fewshot")

    held = []
    page.route("**/runs/new/", held.append)
    page.get_by_label("Method", exact=True).select_option("ace")
    page.get_by_label("Question").fill("Which is best of all?")
    page.get_by_label("Calls, at most", exact=True).fill("4,000")
    held[0].continue_()
    page.unroute("**/runs/new/")
    page.get_by_label("Playbook", exact=True).wait_for()
    expect(page.get_by_label("Question")).to_have_value("Which is best of all?")
    page.get_by_label("Method", exact=True).select_option("race")
    expect(page.get_by_label("Methods", exact=True)).to_have_value("ace, fewshot")

    page.get_by_label("Dollars").fill("$5")
    page.reload()
    expect(page.locator("#unsent")).to_contain_text("has been put back", use_inner_text=True)
    page.get_by_label("Dollars").fill("five")
    press(page, "Show the plan")
    page.wait_for_load_state("networkidle")  # The refusal is not drawn over by what was kept.
    expect(page.locator(".errorlist")).to_contain_text("Give a number")
    page.get_by_label("Dollars").fill("$5")
    press(page, "Show the plan")
    expect(page.get_by_text("The cases are")).to_contain_text(older)
    page.go_back()
    expect(page.get_by_label("Methods", exact=True)).to_have_value("ace, fewshot")
    expect(page.get_by_label("Cases", exact=True)).to_have_value(older)

    Session.objects.all().delete()
    press(page, "Show the plan")
    page.get_by_label("Username").fill("runner")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    press(page, "Send it now")
    page.get_by_role("button", name="Freeze and run").dblclick()
    page.wait_for_url(lambda url: "/runs/new" not in url)
    run = Run.objects.get()
    assert (run.question, str(run.dataset)) == ("Which is best of all?", older) != newer
    assert (run.protocol.frozen.budget.calls, run.protocol.frozen.budget.usd) == (4000, 5)
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    assert "Which is best" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_a_file_for_an_option_is_uploaded_beside_it(project, account, page):
    uploaded("tickets", tickets("a", 100))
    project.write({"my book.md": "- Send amber tickets to billing.\n"})
    sign_in(page, account("runner").username)
    page.goto("/runs/new/?method=mce")
    page.get_by_label("Question").fill("Does my skill help?")
    page.get_by_label("Prompt files").fill(PROMPT_FILE)
    page.locator("[name=upload-options-skill]").set_input_files(project.folder / "my book.md")
    expect(page.get_by_label("Skill", exact=True)).not_to_be_empty()
    name = page.get_by_label("Skill", exact=True).input_value()
    assert name.endswith("/my_book.md")
    expect(page.get_by_label("Question")).to_have_value("Does my skill help?")


@pytest.fixture
def reviewer(account, client):
    client.force_login(user := account("reviewer"))
    return user


def test_a_refusal_keeps_the_reason_and_the_branch(project, reviewer, client):
    change = project.run().change
    long = "Sound. " * 2000
    page = client.post(f"/changes/{change.id}/approve/", {"reason": long}, follow=True).text
    assert "Give a reason" in page and long.strip() in page
    approve(change, reviewer, "Sound.")
    taken = project.git("branch", "--show-current").strip()
    page = client.post(f"/changes/{change.id}/apply/", {"branch": f"{taken}/x"}, follow=True).text
    assert "one name is a folder of the other" in page and f'value="{taken}/x"' in page


def test_a_second_approver_is_recorded_and_a_second_click_is_not(project, reviewer, account):
    change = project.run().change
    for user, reason in [(reviewer, "Yes."), (reviewer, "Yes."), (account("admin"), "Agreed.")]:
        approve(change, user, reason)
    assert sorted(change.reviews.values_list("reason", flat=True)) == ["Agreed.", "Yes."]


def test_an_author_is_not_offered_what_needs_a_second_person(project, reviewer, client):
    Repository.objects.update(second_person=True)
    run = project.resume(project.freeze(author=reviewer))
    assert ">Approve<" not in client.get(run.change.get_absolute_url(), follow=True).text
    refused = client.post(f"/changes/{run.id}/approve/", {"reason": "Mine."}, follow=True)
    assert refused.status_code == 200 and "an approver other than" in refused.text


def test_forms_sent_twice_act_once(project, account, page):
    sign_in(page, account("reviewer").username)
    page.goto("/corrections/new/")
    page.get_by_label("File").fill(PROMPT_FILE)
    press(page, "Open the file")
    page.get_by_label("Corrected text").fill(PROMPT + "We close at five.\n")
    page.get_by_label("What was wrong").fill("The closing time was missing")
    page.get_by_label("Sources").fill("README.md")
    with page.expect_request(lambda request: request.method == "POST") as sent:
        press(page, "Send for review")
    assert page.request.fetch(sent.value).ok
    assert Change.objects.count() == 1

    rows = "".join(f"{case['input']},{case['expected']}\n" for case in tickets("t", 100))
    project.write({"tickets.csv": "input,expected\n" + rows})
    page.goto("/datasets/")
    page.get_by_label("File").set_input_files(project.folder / "tickets.csv")
    press(page, "Upload and preview")
    expect(page.locator("#sizes")).to_contain_text("40 training, 20 validation and 40 held-out")
    with page.expect_request(lambda request: request.method == "POST") as sent:
        press(page, "Split and save")
    assert page.request.fetch(sent.value).url.endswith(Version.objects.get().get_absolute_url())


def test_reloading_the_page_of_a_new_token_keeps_it(reviewer, client):
    shown = client.post("/account/", {"new_token": "1", "name": "CI"}, follow=True)
    assert shown.redirect_chain and (token := shown.context["token"]) in shown.text
    assert token not in client.get("/account/").text
    assert (
        client.get("/api/v1/runs/", headers={"Authorization": f"Token {token}"}).status_code == 200
    )
