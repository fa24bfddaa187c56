"""What pages say of a run that is under way or has stopped, and that they keep saying the truth."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone
from playwright.sync_api import expect

from labapp.console.operations import reading
from labapp.console.terminal import describe_run
from labapp.lifecycle.controls import cancel, pause, resume
from labapp.runs.models import Run
from labapp.workers.lease import acquire
from methods.core.spend import money
from tests.support.browser import sign_in
from tests.support.project import wait_for
from tests.support.provider import Http
from tests.support.world import scripted_model


def paused_after(project, calls, method="compare", **changes):
    replies = iter([None] * calls + [Http(401)])
    project.provider.script = lambda seen: next(replies, None) or scripted_model(seen)
    project.model("scripted", concurrency=1)
    run = project.run(method, **changes)
    assert run.status == "paused"
    return run


@pytest.fixture
def viewer(account, client):
    client.force_login(account("runner"))
    return client


@pytest.mark.served
def test_a_page_follows_its_run_keeps_the_reader_s_place_and_says_when_it_cannot(
    project, account, page
):
    first, second = paused_after(project, 30), paused_after(project, 3, question="The second")
    sign_in(page, account("reviewer").username)
    home = page.context.new_page()
    home.goto(page.url)
    expect(home.locator("section", has_text="Under way").last).to_contain_text(first.id)
    page.goto(f"/runs/{first.id}/report/")
    page.get_by_text("As it was written").click()
    written = page.locator("details[open] pre")
    written.scroll_into_view_if_needed()
    written.select_text()
    place = written.bounding_box()["y"]
    resume(first)
    expect(page.locator("#verdict")).to_contain_text("The candidate is better")
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    assert page.evaluate("getSelection().toString()").strip() == first.source.strip()
    assert written.bounding_box()["y"] == pytest.approx(place, abs=2)
    followed = page.locator("#content").inner_text()
    page.reload()
    page.get_by_text("As it was written").click()
    assert page.locator("#content").inner_text() == followed
    expect(home.locator("section", has_text="Latest results")).to_contain_text(first.id)
    home.close()

    page.goto(second.get_absolute_url())
    warning = page.locator("#not-live")
    expect(warning).to_be_hidden()
    page.context.set_offline(True)
    expect(warning.get_by_text("Assay does not answer")).to_be_visible()
    page.context.set_offline(False)
    Session.objects.all().delete()
    expect(warning.get_by_text("Your session has ended")).to_be_visible()
    sign_in(page.context.new_page(), "reviewer")
    expect(warning).to_be_hidden()
    cancel(second)
    expect(page.locator("#verdict")).to_contain_text("Cancelled")
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)


def test_a_refresh_leaves_a_message_for_the_tab_that_caused_it(project, viewer):
    run = project.run()
    viewer.post(f"/runs/{run.id}/pause/")
    assert "cannot be paused" not in viewer.get("/", headers={"Assay-Live": "1"}).text
    assert "cannot be paused" in viewer.get("/").text


def test_watchers_share_one_drawing_but_neither_a_token_nor_a_role(project, account, monkeypatch):
    monkeypatch.setattr("labapp.web.watching.FRESH_SECONDS", 600)
    page, live = (run := project.freeze()).get_absolute_url(), {"Assay-Live": "1"}
    ann, bo, guest = (Client(enforce_csrf_checks=True) for _ in range(3))
    ann.force_login(account("runner", "annabel"))
    bo.force_login(account("runner", "bo"))
    guest.force_login(account("viewer"))
    assert ann.get(page, headers=live).templates
    seen = bo.get(page, headers=live)
    assert not seen.templates and "annabel" not in seen.text and ">Pause<" in seen.text
    assert ">Pause<" not in guest.get(page, headers=live).text
    assert Client().get(page, headers=live).status_code == 302
    token = {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', seen.text)[1]}
    assert ann.post(f"{page}pause/", token).status_code == 403
    bo.post(f"{page}pause/", token)
    assert Run.objects.get(id=run.id).status == "paused"
    assert ">Resume<" in ann.get(page, headers=live).text, "a new state is never kept waiting"


@pytest.mark.parametrize("is_the_providers", [True, False])
def test_a_run_at_a_rate_limit_says_so_and_until_when(project, viewer, is_the_providers):
    if is_the_providers:
        project.provider.script = lambda seen: Http(429, headers={"Retry-After": "60"})
    else:
        project.model("scripted", requests_per_minute=1)
    run = project.freeze()
    api, began = f"/api/v1/runs/{run.id}/", timezone.now()
    assert viewer.get(api).json()["waiting"]["on"] == "worker"
    with ThreadPoolExecutor(1) as pool:
        pool.submit(project.resume, run)
        try:
            wait_for(lambda: Run.objects.get().progress.get("holdup"))
            waiting = viewer.get(api).json()["waiting"]
            said = [viewer.get(page).text for page in ("/", "/runs/", run.get_absolute_url())]
            said += [reading.runs(None, json=False).text, describe_run(Run.objects.get())]
        finally:
            pause(Run.objects.get())
    until = datetime.fromisoformat(waiting["until"])
    assert waiting["on"] == "rate_limit" and until > began + timedelta(seconds=59)
    assert all(f"at {until:%H:%M:%S} UTC" in text for text in said)
    assert viewer.get(api).json()["waiting"] is None
    assert "next try" not in viewer.get(run.get_absolute_url()).text


def test_a_run_whose_worker_died_is_not_called_running(project, viewer):
    run = project.freeze()
    acquire(run.id)
    pages = ("/", "/runs/", run.get_absolute_url())
    assert all("</span> Running</span>" in viewer.get(page).text for page in pages)
    Run.objects.update(lease_expires=timezone.now() - timedelta(seconds=1))
    for text in (viewer.get(page).text for page in pages):
        assert "</span> Interrupted</span>" in text and "</span> Running</span>" not in text


def test_home_shows_an_old_run_that_has_just_ended(project, viewer, monkeypatch):
    monkeypatch.setattr("labapp.web.views.home.SHOWN", 1)
    old, new = project.freeze(), project.freeze()
    cancel(new)
    cancel(old)
    assert old.id in viewer.get("/").text


def test_a_paused_run_says_how_far_it_got_and_a_second_look_is_in_plain_sight(project, viewer):
    run = paused_after(project, 45)
    reached = f"Testing on the held-out cases, {run.progress['share']:.0%}"
    assert 0 < run.progress["share"] < 1
    assert all(reached in viewer.get(page).text for page in ("/", run.get_absolute_url()))
    assert "repeated-look" not in viewer.get(project.resume(run).get_absolute_url()).text
    project.write({"draft/prompts/route.md": "Send amber tickets to billing.\n"})
    verdict = viewer.get(project.run().get_absolute_url()).text.partition('id="verdict"')[2]
    assert "2nd look" in verdict.partition("<details")[0]


def test_a_model_with_no_price_never_passes_for_a_free_one(project, viewer):
    project.model("scripted", input_price=None, output_price=None)
    at, key = project.run().get_absolute_url(), "confirm/case/0/0/baseline"
    for page in ("/", "/runs/", "/spend/", at, f"{at}report/", f"{at}trial/?key={key}"):
        text = viewer.get(page).text
        assert "no price" in text and "$0.00" not in text, page


@pytest.mark.parametrize(
    ("usd", "shown"),
    [
        ("0.000000", "$0.00"),
        ("5.000000", "$5.00"),
        ("1234.561", "$1,234.57"),
        ("0.050000", "$0.05"),
        ("0.001236", "$0.0013"),
        ("0.009999", "$0.01"),
        ("0.000001", "$0.000001"),
    ],
)
def test_money_has_few_digits_and_is_never_less_than_the_bill(usd, shown):
    assert money(usd) == shown


def test_a_budget_is_shown_as_it_was_written(project, viewer):
    pause(run := project.freeze(budget={"usd": 5}))
    assert "$0.00 of $5.00<" in viewer.get(run.get_absolute_url()).text
