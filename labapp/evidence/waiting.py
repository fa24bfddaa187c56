"""What a run waits for, and until when. Its page, the lists, the terminal and the API say this."""

from datetime import datetime
from typing import Literal

from django.utils import timezone
from pydantic import BaseModel

from labapp.labels.labelling import Standing, open_pairs
from labapp.providers.holdups import Holdup
from labapp.runs.models import Run, Status
from labapp.schedules.models import Wait
from methods.core.canonical import Json
from methods.core.wording import count


class Waiting(BaseModel, frozen=True):
    on: Literal["rate_limit", "provider", "labels", "cases", "worker"]
    brief: str
    """For a list."""
    text: str
    until: datetime | None = None
    """The next try, or a guess at when the cases will have arrived."""


def waiting_of(run: Run) -> Waiting | None:
    if run.status == Status.QUEUED:
        text = "It starts as soon as a worker has room."
        return Waiting(on="worker", brief="Waiting for a worker", text=text)
    if run.is_held and not run.requested and (holdup := _holdup(run.progress)):
        return _for_a_model(holdup)
    if run.status == Status.PAUSED and open_pairs(run).exists():
        return _for_labels(Standing.of(run))
    if run.verdict == "inconclusive" and (wait := getattr(run, "wait", None)):
        return _for_cases(wait)
    return None


def doing(progress: Json) -> str:
    """In a line, for a progress bar."""
    return str(_holdup(progress) or progress.get("text", "Starting"))


def _holdup(progress: Json) -> Holdup | None:
    return Holdup.model_validate(progress["holdup"]) if "holdup" in progress else None


def _for_a_model(holdup: Holdup) -> Waiting:
    what = "a rate limit" if holdup.on == "rate_limit" else "a model that fails"
    at = "now" if holdup.is_over else f"at {timezone.localtime(holdup.until):%H:%M:%S %Z}"
    brief = f"Waiting for {what}, next try {at}"
    return Waiting(on=holdup.on, brief=brief, text=str(holdup), until=holdup.until)


def _for_labels(standing: Standing) -> Waiting:
    if not standing.left:
        text = "Every pair has a label. It goes on once someone asks for the verdict."
        return Waiting(on="labels", brief="Waiting for someone to finish the labelling", text=text)
    return Waiting(
        on="labels",
        brief=f"Waiting for {count(standing.left, 'label')}",
        text=f"It waits until people have labelled {standing.left:,} more of its "
        f"{count(standing.pairs, 'pair')} of replies.",
    )


def _for_cases(wait: Wait) -> Waiting:
    brief, until = f"Waiting for cases in the inbox {wait.inbox}", wait.likely_end
    if until:
        brief += f", until about {timezone.localtime(until):%-d %b %Y}"
    return Waiting(on="cases", brief=brief, text=wait.status, until=until)
