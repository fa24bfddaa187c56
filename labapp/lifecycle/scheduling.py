"""Adding, changing and removing schedules, and starting the measurements that are due."""

import logging
import re
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import Error, IntegrityError, transaction
from django.utils import timezone

from labapp.accounts.roles import require
from labapp.base.audit.models import log
from labapp.base.notices import notify
from labapp.base.redacting import redact
from labapp.lifecycle.controls import Proposal, cancel, create_run, propose
from labapp.lifecycle.drafting import as_yaml, cloned_protocol
from labapp.lifecycle.drift import read_rounds
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import Sources
from labapp.runs.models import Run, Status
from labapp.schedules.models import HOURS_IN, Round, Schedule
from labapp.workers.queue import wake_a_worker
from methods.core.errors import AssayError
from methods.core.settings import read_yaml
from methods.core.spend import PICO, money

logger = logging.getLogger(__name__)


def add_schedule(
    name: str, run: Run, every: str, monthly_usd: str | None, author: User | None
) -> Schedule:
    """Repeat a measurement, which counts as the first round."""
    check_repeatable(run)
    hours = _hours(every)
    schedule = Schedule(
        name=name,
        hours=hours,
        budget=run.protocol.frozen.budget.model_dump(mode="json", exclude_none=True),
        monthly_usd=monthly_usd or None,
        author=author,
        next_at=timezone.now() + timedelta(hours=hours),
    )
    _validate(schedule)
    if Schedule.objects.filter(name=name).exists():
        raise AssayError(f"A schedule named {name} already exists.")
    try:
        with transaction.atomic():
            schedule.save()
            _begin_with(schedule, run)
            log(author, "added", f"schedule {name}", f"Run {run}, {_terms(schedule)}")
            _proposal(schedule, spent=0)  # What would stop every round stops this now.
    except IntegrityError:
        raise AssayError(f"Run {run} is on a schedule already.", "conflict") from None
    return schedule


def check_repeatable(run: Run) -> None:
    if run.kind != "measurement":
        raise AssayError(f"Only a measurement can be repeated, and run {run} is {run.method}.")
    run.refuse_if_erased()
    if "dir" in (read_yaml(run.source, "The protocol").get("baseline") or {}):
        raise AssayError(
            f"Run {run} read its prompt from a folder, whose later edits no round would see. "
            "Measure it with `baseline.repo`, or with `baseline.text` if it is meant to stay fixed."
        )


def _hours(every: str) -> int:
    if not (period := re.fullmatch(r"([1-9][0-9]{0,2})([hdw])", every)):
        raise AssayError(f"{every!r:.40} is no period. Write one such as 6h, 1d or 2w.")
    return int(period[1]) * HOURS_IN[period[2]]


def _validate(schedule: Schedule) -> None:
    try:
        schedule.clean_fields()
    except ValidationError as error:
        said = (f"{field}: {messages[0]}" for field, messages in error.message_dict.items())
        raise AssayError(" ".join(said)) from None
    if schedule.monthly_usd is not None and schedule.monthly_usd <= 0:
        raise AssayError("The most that it spends a month must be above 0.")


def _terms(schedule: Schedule) -> str:
    cap = f", within {money(schedule.monthly_usd)} a month" if schedule.monthly_usd else ""
    return f"every {schedule.every}{cap}"


@transaction.atomic
def edit_schedule(schedule: Schedule, every: str, monthly_usd: str | None, by: User | None) -> None:
    """A new period counts from now."""
    changed = ["monthly_usd"]
    if (hours := _hours(every)) != schedule.hours:
        schedule.hours, schedule.next_at = hours, timezone.now() + timedelta(hours=hours)
        changed += ["hours", "next_at"]
    schedule.monthly_usd = monthly_usd or None
    _validate(schedule)
    if schedule.monthly_usd and (last := schedule.runs.first()) and not last.is_priced:
        raise AssayError("A limit in dollars needs prices, and its model has none.")
    schedule.save(update_fields=changed)
    log(by, "changed", f"schedule {schedule}", _terms(schedule).capitalize())


@transaction.atomic
def set_paused(schedule: Schedule, paused: bool, by: User | None) -> None:
    """A round that fell due meanwhile starts once it is resumed."""
    if Schedule.objects.filter(id=schedule.id, paused=not paused).update(paused=paused):
        log(by, "paused" if paused else "resumed", f"schedule {schedule}")
    schedule.paused = paused


def run_now(schedule: Schedule, by: User | None) -> None:
    """One more round, within the same limits. The next one stays due when it was."""
    if problem := _start_round(schedule):
        raise AssayError(problem, "conflict")
    _note_problem(schedule, "")
    log(by, "started", f"schedule {schedule}")


def _begin_with(schedule: Schedule, run: Run) -> None:
    """A run of a removed schedule brings that one's spend along, whatever the new name."""
    if earlier := Round.objects.filter(run=run, schedule__removed__isnull=False).first():
        former = Schedule.with_removed.filter(name=earlier.schedule.name).exclude(removed=None)
        former.update(name=schedule.name)
        Round.objects.filter(id=earlier.id).update(schedule=schedule)
    else:
        Round.objects.create(schedule=schedule, run=run)


@transaction.atomic
def remove_schedule(schedule: Schedule, by: User | None) -> None:
    """Its runs stay, and so do the falls that it found and what it has spent."""
    if Schedule.objects.filter(id=schedule.id).update(removed=timezone.now(), author=None):
        log(by, "deleted", f"schedule {schedule}")


def tend_schedules() -> None:
    """Every sweeper calls this, so each step is taken by an update that only one can win."""
    read_rounds()
    now = timezone.now()
    for schedule in Schedule.objects.filter(next_at__lte=now, paused=False):
        period = timedelta(hours=schedule.hours)
        # Rounds that were missed while nothing ran are not made up for.
        following = now + period - (now - schedule.next_at) % period
        if Schedule.objects.filter(id=schedule.id, next_at=schedule.next_at).update(
            next_at=following
        ):
            _note_problem(schedule, _start_round(schedule))


def _start_round(schedule: Schedule) -> str:
    """Why it did not start, if it did not."""
    try:
        for run in schedule.runs.exclude(status__in=[Status.FINISHED, Status.CANCELLED]):
            if run.is_active:
                return f"The last measurement is still {run.status}."
            with suppress(AssayError):
                cancel(run)  # Resumed later, it would mix two days' replies.
        proposal = _proposal(schedule, schedule.spent_this_month)
        protocol = freeze(proposal.experiment)
        with transaction.atomic():
            # A person and a sweeper, or two people, may have got this far together.
            list(Schedule.objects.select_for_update().filter(id=schedule.id))
            if schedule.runs.filter(status__in=[Status.QUEUED, Status.RUNNING]).exists():
                return "Another measurement has just started."
            run = create_run(proposal, protocol, schedule.author)
            Round.objects.create(schedule=schedule, run=run)
    except AssayError as error:
        return redact(error.message)
    except Error:
        raise
    except Exception as error:  # One schedule must not take the sweeper down.
        logger.exception("The schedule %s crashed", schedule)
        return f"Assay crashed with {type(error).__name__}. The log has more."
    wake_a_worker()
    return ""


def _note_problem(schedule: Schedule, problem: str) -> None:
    Schedule.objects.filter(id=schedule.id).update(problem=problem)
    if problem and not schedule.problem:
        # The reason can quote a case, and more people may read a channel.
        notify(f"not measured: {schedule}", "Its page says why.", schedule.get_absolute_url())


def _proposal(schedule: Schedule, spent: int) -> Proposal:
    if schedule.author:
        require(schedule.author, "run")
    if not (last := schedule.runs.filter(erased=None).first()):
        raise AssayError("Its runs were deleted or erased, so there is nothing to repeat.")
    check_repeatable(schedule.runs.filter(erased=None).earliest("created"))
    protocol, budget = read_yaml(cloned_protocol(last), "The protocol"), dict(schedule.budget)
    if last.protocol.frozen.baseline and last.protocol.frozen.baseline.repo:
        protocol["baseline"].setdefault("ref", "HEAD")  # Someone's unsaved edit stops nothing.
    if schedule.monthly_usd is not None:
        if (left := schedule.monthly_usd - Decimal(spent) / PICO) <= 0:
            raise AssayError(f"It has used its {money(schedule.monthly_usd)} for this month.")
        budget["usd"] = float(min(left, Decimal(str(budget.get("usd", left)))))
    return propose(as_yaml(protocol | {"budget": budget}), Sources(None), schedule.author)
