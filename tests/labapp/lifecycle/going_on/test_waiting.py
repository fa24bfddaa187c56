import os

import pytest
from playwright.sync_api import expect

from labapp.datasets.table import Row
from labapp.evidence.next_steps import inbox_status
from labapp.evidence.verify import verify
from labapp.evidence.waiting import waiting_of
from labapp.inboxes.managing import add_inbox
from labapp.inboxes.receiving import receive_plain
from labapp.lifecycle.erasing import erase_runs
from labapp.lifecycle.going_on.waiting import tend_waits, wait_on
from labapp.runs.models import Run
from labapp.schedules.models import Wait
from methods.core.errors import AssayError
from tests.support.browser import assay_serve, sign_in
from tests.support.channel import told
from tests.support.open_verdict import first_run, is_each_call_new, messages
from tests.support.project import assay, wait_for
from tests.support.traffic import send_traffic

ALL_SEALED = {"sealed_share": 1}


def arrive(inbox, cases):
    receive_plain(inbox, [Row(n, case) for n, case in enumerate(cases, 1)], False)


def sweep(project):
    tend_waits()
    for run in Run.objects.filter(status="queued"):
        project.resume(run)
    tend_waits()
    return Run.objects.first()


def invoices(start, number):
    return [case for case in messages(start, 2 * number) if "invoice" in case["input"]][:number]


def test_real_traffic_settles_an_open_verdict_and_the_team_is_told(
    project,
    spawn,
    browser,
    account,
    channel,
    settings,
    monkeypatch,
):
    run, (inbox, token) = first_run(project), add_inbox("tickets", ALL_SEALED, None)
    monkeypatch.setitem(os.environ, "ASSAY_NOTIFY", settings.NOTIFY[0])
    channel.requests.clear()
    with assay_serve(spawn) as site:
        page = browser.new_context(base_url=site).new_page()
        sign_in(page, account("runner").username)
        page.goto(run.get_absolute_url())
        page.get_by_role("link", name="Wait on an inbox").click()
        page.get_by_role("button", name="Wait for cases").click()
        expect(page.locator("#next-steps")).to_contain_text("It waits for 90 new sessions")

        send_traffic(site + inbox.path, token, messages(28, 120))

        page.get_by_role("link", name="Open it").click()
        expect(page.locator("#verdict")).to_contain_text("The candidate is better")
        [notice] = wait_for(lambda: told(channel))
        wait_for(lambda: not Wait.objects.exists())
    later = run.extension()
    assert "a keep awaits review" in notice and later.get_absolute_url() in notice
    assert (later.result.cases, later.usage.calls) == (118, 180) and verify(later)
    assert is_each_call_new(project.provider)


def test_only_new_and_answered_traffic_from_after_the_freeze_counts(project):
    inbox, _ = add_inbox("tickets", ALL_SEALED, None)
    arrive(inbox, messages(1000, 100))  # The edit may have been written with these in view.
    run = first_run(project)
    assert "It waits for 90 new sessions" in assay("extend", run, "--inbox", "tickets").stdout
    arrive(inbox, messages(0, 80) + [{"input": case["input"]} for case in messages(200, 30)])
    assert sweep(project) == run and "Of 110 so far, 52 could be used" in inbox_status(run)
    waiting = waiting_of(Run.objects.get(id=run.id))
    assert waiting.on == "cases" and f"{waiting.until:%-d %b %Y}" in waiting.text
    arrive(inbox, messages(80, 38))
    assert (sweep(project).verdict, run.extension().result.cases) == ("keep", 118)


def test_it_goes_on_within_one_budget_and_says_once_that_it_gave_up(project, channel):
    run, (inbox, _) = first_run(project), add_inbox("tickets", ALL_SEALED, None)
    with pytest.raises(AssayError, match="likely need 180"):
        wait_on(run, inbox, {"calls": 100}, None)
    wait_on(run, inbox, {"calls": 400}, None)
    with pytest.raises(AssayError, match="waits on an inbox already"):
        wait_on(run, inbox, {}, None)
    channel.requests.clear()
    arrive(inbox, invoices(28, 90))
    later = sweep(project)
    assert (later.verdict, later.wait.left["calls"], told(channel)) == ("inconclusive", 220, [])
    arrive(inbox, invoices(1000, later.wait.needed))
    assert sweep(project) == later and not Wait.objects.exists()
    assert "budget.calls is 220" in inbox_status(later)
    [notice] = told(channel)
    assert "still inconclusive" in notice


def test_a_wait_ends_when_it_is_stopped_or_its_run_is_erased(project, client, account):
    run, (inbox, _) = first_run(project), add_inbox("tickets", ALL_SEALED, None)
    client.force_login(account("runner"))
    path = f"/api/v1/runs/{run}"
    assert (
        "It waits"
        in client.post(f"{path}/wait/", {"inbox": "tickets"}, "application/json").json()["waiting"]
    )
    assert client.post(f"{path}/stop-waiting/").json()["steps"]
    wait_on(run, inbox, {}, None)
    erase_runs([run], None)
    assert not Wait.objects.exists()
