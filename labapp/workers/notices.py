"""The notice that a run has ended, has paused or awaits review."""

from django.conf import settings

from labapp.approvals.models import Change, State
from labapp.base.notices import notify
from labapp.evidence.summary import Summary
from labapp.runs.models import Run, Status


def announce(run_id: str) -> None:
    if not settings.NOTIFY:
        return
    run = Run.objects.filter(id=run_id).without_tries().first()
    if not run or run.is_active:
        return
    if run.is_over and hasattr(run, "round"):
        return  # Its schedule speaks only when something has moved.
    if Change.objects.filter(run=run, state=State.WAITING).exists():
        what = "a keep awaits review"
    else:
        what = run.verdict if run.status == Status.FINISHED and run.verdict else run.status
    # A finding's words can name a held-out answer, and more people may read a channel.
    said = [Summary(run).reason, *(f"{each.label}: {each.code}." for each in run.findings)]
    notify(f"{what}: {run.question}", " ".join(said).strip(), run.get_absolute_url())
