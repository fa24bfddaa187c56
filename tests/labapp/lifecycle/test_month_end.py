"""A schedule across the end of a month, with its notices sent to a real mail server."""

from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller

from labapp.base.notices import notify
from labapp.base.process import free_port
from labapp.lifecycle.scheduling import add_schedule, tend_schedules
from labapp.runs.models import Run
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, RULES, tickets


@pytest.fixture
def mailbox(settings):
    box = SimpleNamespace(letters=[], answer="250 OK")

    async def take(server, session, envelope):
        assert envelope.rcpt_tos == ["team@example.com"]
        box.letters.append(message_from_bytes(envelope.content, policy=policy.default))
        return box.answer

    server = Controller(SimpleNamespace(handle_DATA=take), "127.0.0.1", free_port())
    server.start()
    people = "from=assay@example.com&to=team@example.com"
    settings.NOTIFY = [f"mailto://127.0.0.1:{server.port}?{people}"]
    yield box
    server.stop()


def test_a_spent_month_ends_at_midnight_in_utc_and_the_team_gets_mail(
    project, mailbox, settings, monkeypatch
):
    settings.TIME_ZONE = "Pacific/Auckland"  # Where each of these rounds is on the next day.
    now = datetime(2025, 12, 29, 20, tzinfo=UTC)
    monkeypatch.setattr("django.utils.timezone.now", lambda: now)
    project.commit({PROMPT_FILE: PROMPT + RULES})
    project.cases("heldout", tickets("heldout", 24))
    project.model("scripted", input_price=1000, max_output_tokens=10)
    first = project.run("measure")
    schedule = add_schedule("nightly", first, "1d", f"{2.9 * first.picodollars / 1e12:.2f}", None)
    mailbox.letters.clear()

    def next_night():
        nonlocal now
        now += timedelta(days=1)
        tend_schedules()
        for run in Run.objects.filter(status="queued"):
            project.resume(run)
        tend_schedules()
        schedule.refresh_from_db()
        assert schedule.next_at == now + timedelta(days=1)
        return Run.objects.count(), bool(schedule.problem)

    assert (next_night(), next_night()) == ((2, False), (2, True))
    assert schedule.spent_this_month == 2 * first.picodollars
    project.commit({PROMPT_FILE: PROMPT})
    assert (next_night(), now.date().isoformat()) == ((3, False), "2026-01-01")
    assert schedule.spent_this_month == schedule.runs.first().picodollars > 0

    unmeasured, fell = mailbox.letters
    assert unmeasured["Subject"] == "Assay: not measured: nightly"
    assert fell["Subject"] == "Assay: a score fell: nightly" and schedule.rounds.first().told
    text = fell.get_body(["plain"]).get_content()
    assert "The score fell by 75.0 points" in text and "/schedules/#nightly" in text


def test_a_question_stays_text_in_a_letter_and_a_refused_letter_counts_as_unsent(mailbox):
    assert notify("keep: Zoë's\r\nBcc: all", "Größer", "/")
    [letter] = mailbox.letters
    assert (letter["Subject"], letter["Bcc"]) == ("Assay: keep: Zoë's Bcc: all", None)
    assert "Größer" in letter.get_body(["plain"]).get_content()
    mailbox.answer = "552 The mailbox is full"
    assert not notify("keep", "", "/")
