"""What starts runs by itself: a repeated measurement, and a verdict that waits for cases.

Each copies its last run, so neither holds a case.
"""

from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import models
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone

from labapp.fields import JsonText, Text, storable
from labapp.inboxes.models import Inbox
from labapp.inboxes.sealed import count_since
from labapp.runs.models import Run
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.spend import PICO
from methods.core.wording import count

HOURS_IN = {"h": 1, "d": 24, "w": 7 * 24}
FURTHEST_GUESS = timedelta(days=3650)


class Current(models.Manager["Schedule"]):
    def get_queryset(self) -> models.QuerySet["Schedule"]:
        return super().get_queryset().filter(removed=None)


class Schedule(models.Model):
    name = models.SlugField(max_length=60)
    hours = models.PositiveIntegerField(help_text="Between two measurements.")
    budget = JsonText(help_text="Of each measurement.")
    monthly_usd = models.DecimalField(max_digits=12, decimal_places=4, null=True, blank=True)
    author = models.ForeignKey(User, models.PROTECT, null=True, blank=True)
    next_at = models.DateTimeField(db_index=True)
    problem = Text(blank=True, help_text="Why the last that was due did not start.")
    paused = models.BooleanField(default=False, db_default=False)
    removed = models.DateTimeField(
        null=True, blank=True, help_text="It then starts nothing. Its rounds stay on record."
    )

    objects = Current()
    with_removed = models.Manager["Schedule"]()

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["name"],
                condition=models.Q(removed=None),
                name="one_schedule_a_name",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"{reverse('schedules')}#{self.name}"

    @property
    def every(self) -> str:
        """As a person writes it."""
        unit = next(unit for unit in "wdh" if self.hours % HOURS_IN[unit] == 0)
        return f"{self.hours // HOURS_IN[unit]}{unit}"

    @property
    def runs(self) -> models.QuerySet[Run]:
        """The newest first."""
        return Run.objects.filter(round__schedule=self).select_related("protocol", "round")

    @property
    def spent_this_month(self) -> int:
        """In UTC, as caps are. By its name, so that removing and adding it clears nothing."""
        began = timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        rounds = Round.objects.filter(schedule__name=self.name, at__gte=began)
        return sum(rounds.values_list(Coalesce("run__picodollars", "picodollars"), flat=True))

    @property
    def has_spent_its_month(self) -> bool:
        return self.monthly_usd is not None and self.spent_this_month >= self.monthly_usd * PICO


class Round(models.Model):
    """One of a schedule's measurements, and what it showed beside the earlier ones."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="rounds")
    run = models.OneToOneField(Run, models.SET_NULL, null=True)
    at = models.DateTimeField(auto_now_add=True)
    is_read = models.BooleanField(default=False, db_index=True)
    shift = models.CharField(max_length=4, blank=True, help_text="fell or rose, beyond chance.")
    news = Text(blank=True, help_text="What moved, for the team.")
    told = models.BooleanField(null=True, help_text="Whether the news reached every address.")
    picodollars = models.BigIntegerField(default=0, help_text="So that it outlives its run.")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.schedule}, {self.at:%Y-%m-%d %H:%M}"


class Wait(models.Model):
    """An open verdict that waits on an inbox. It moves on to each run that extends it."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="wait")
    inbox = models.ForeignKey(Inbox, models.CASCADE)
    author = models.ForeignKey(User, models.PROTECT, null=True, blank=True)
    since = models.DateTimeField(help_text="When the candidate was frozen.")
    budget = JsonText(null=True, help_text="Until its first extension, which then carries it.")
    # From the last time that enough had arrived, but too little of it was new and answered.
    read = models.DateTimeField(null=True, blank=True)
    usable = models.PositiveIntegerField(null=True, blank=True)
    read_again_at = models.PositiveIntegerField(default=0, help_text="A number of sessions.")

    def __str__(self) -> str:
        return f"{self.run_id} on {self.inbox}"

    @property
    def needed(self) -> int:
        """New sessions. Without advice, as many as were tested."""
        result = self.run.result
        return 0 if not result else result.advice.groups if result.advice else result.groups

    @property
    def left(self) -> Json:
        """Of its budget."""
        if self.budget is not None:
            return self.budget
        return self.run.protocol.frozen.budget.less(self.run.spend)

    @property
    def likely_end(self) -> datetime | None:
        """If sessions go on arriving as they have. None before the first, and after the last."""
        have = count_since(self.inbox, self.since) if self.usable is None else self.usable
        if not 0 < have < self.needed:
            return None
        each = (timezone.now() - self.since) / have
        return self.since + each * self.needed if each < FURTHEST_GUESS / self.needed else None

    @property
    def status(self) -> str:
        if not self.run.is_over:
            return (
                f"Its new cases are from the inbox {self.inbox}. If they leave it open, it waits."
            )
        said = (
            f"It waits for {count(self.needed, 'new session')} to be sealed in the inbox "
            f"{self.inbox}, and then goes on by itself. "
        )
        if end := self.likely_end:
            said += f"At the rate so far, that is on {timezone.localtime(end):%-d %b %Y}. "
        arrived = count_since(self.inbox, self.since)
        if self.usable is None:
            return f"{said}{arrived:,} have been sealed since the candidate was frozen."
        return (
            f"{said}Of {arrived:,} so far, {self.usable:,} could be used. The others repeat a case "
            "that it has, or lack an expected answer that its scorer needs."
        )


def find_schedule(name: str) -> Schedule:
    if not (found := Schedule.objects.filter(name=storable(name)).first()):
        raise AssayError(f"There is no schedule {name!r:.80}.", "not_found")
    return found
