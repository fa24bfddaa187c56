"""Unsent work outlives its page, and a split can be mended."""

from playwright.sync_api import expect

from labapp.datasets.models import Version
from labapp.runs.models import Run
from tests.labapp.web.test_browser import press
from tests.support.browser import sign_in
from tests.support.datasets import uploaded
from tests.support.project import PROMPT_FILE
from tests.support.world import tickets


def test_a_draft_and_answers_outlive_a_reload_another_tab_and_back(project, account, page):
    run, version = project.freeze(), uploaded("tickets", tickets("t", 40))
    sign_in(page, account("runner").username)
    page.goto(f"/workbench/?run={run.id}")
    page.get_by_label(PROMPT_FILE).fill("My draft.")
    page.reload()
    expect(page.get_by_label(PROMPT_FILE)).to_have_value("My draft.")
    press(page, "Try it")
    expect(page.locator("#unsent")).to_be_hidden()
    press(page, "Stop")
    press(page, "Resume")
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    assert Run.objects.tries().get().status == "queued"

    page.goto(f"/datasets/{version.pk}/answers/")
    box = page.locator("textarea").first
    before = box.input_value()
    box.fill("mine")
    page.get_by_role("link", name="Validation").click()
    expect(page.locator("#unsent")).to_contain_text("have not saved: 1", use_inner_text=True)
    page.get_by_role("link", name="Train").click()
    expect(box).to_have_value("mine")
    press(page, "Save as a new version")
    expect(page.locator("#unsent")).to_be_hidden()
    page.go_back()
    expect(box).to_have_value("mine")
    box.fill(before)
    press(page, "Save as a new version")
    expect(page.get_by_role("alert")).to_contain_text("Saved as")
    expect(box).to_have_value(before)
    assert Version.objects.count() == 3


def sizes(version):
    return [version.sizes[split]["cases"] for split in ("train", "validation", "heldout")]


def test_a_lopsided_split_does_not_stick_and_every_case_can_be_answered(account, client):
    cases = [case | {"expected": ""} for case in tickets("t", 100)]
    lopsided = uploaded("tickets", [case | {"group": "all"} for case in cases])
    assert sorted(sizes(lopsided)) == [0, 0, 100]
    assert sizes(uploaded("mended", cases)) == [30, 20, 50]

    client.force_login(account("runner"))
    page = f"/datasets/{lopsided.pk}/split/"
    shares = {"train": 60, "validation": 0, "heldout": 40, "seed": 1}
    assert client.get(page).context["form"]["group"].value() == "group"
    assert "far from" in client.post(page, shares | {"group": "group", "sizes": 1}).text
    assert "<strong>60</strong>" in client.post(page, shares | {"sizes": 1}).text
    client.post(page, shares)
    again = Version.objects.first()
    assert sizes(again) == [60, 0, 40]

    answers = f"/datasets/{again.pk}/answers/"
    shown = client.get(answers).context
    assert shown["unanswered"] == 60 and shown["hidden"] == shown["hidden_bare"] > 0
    opened = client.post(answers, {"open_hidden": 1}, follow=True).context
    assert (opened["page"].paginator.count, opened["hidden"]) == (60, 0)
    field = f"answer-{opened['page'][0].case.id}"
    assert "Saved as" in client.post(answers, {field: "billing"}, follow=True).text
    outdated = client.post(answers, {field: ""}, follow=True).text
    assert "Nothing was saved" in outdated and "Saved as" not in outdated


def test_ticks_and_a_quick_choice_are_kept_but_never_consent(project, account, page):
    others = (
        '<input type="radio" name="side" value="a" checked><input type="radio" name="side" id="b"'
        ' value="b"><input type="checkbox" name="accept_revert" id="consent">'
    )

    def with_others(route):
        """No page has all of these in one form."""
        response, mask = route.fetch(), '<input type="checkbox" name="mask"'
        route.fulfill(response=response, body=response.text().replace(mask, others + mask))

    sign_in(page, account("admin").username)
    page.route("**/new-inbox/", with_others)
    page.goto("/datasets/new-inbox/")
    page.locator("#id_mask").uncheck()
    page.locator("#b").check()
    page.locator("#consent").check()
    page.reload()
    expect(page.locator("#unsent")).to_contain_text("has been put back", use_inner_text=True)
    boxes = [page.locator(each).is_checked() for each in ("#id_mask", "#b", "#consent")]
    assert boxes == [False, True, False]

    held = []
    page.route("**/htmx*.js", lambda route: held.append(route))
    page.goto("/runs/new/", wait_until="commit")
    page.get_by_text("Title and method").click()
    page.get_by_label("Method", exact=True).select_option("ace")
    held[0].continue_()
    expect(page.get_by_label("Batch size")).to_be_visible()
