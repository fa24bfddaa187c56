"""A measurement that is repeated. Each round copies the last, so a schedule holds no case."""

from django.contrib.auth.models import User
from django.db import models
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone

from labapp.fields import JsonText, Text, storable
from labapp.runs.models import Run
from methods.core.errors import AssayError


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
    def runs(self) -> models.QuerySet[Run]:
        """The newest first."""
        return Run.objects.filter(round__schedule=self).select_related("protocol", "round")

    @property
    def spent_this_month(self) -> int:
        """By its name, so that removing it and adding it again clears nothing."""
        now = timezone.now()
        rounds = Round.objects.filter(
            schedule__name=self.name, at__year=now.year, at__month=now.month
        )
        return sum(rounds.values_list(Coalesce("run__picodollars", "picodollars"), flat=True))


class Round(models.Model):
    """One of a schedule's measurements, and what it showed beside the earlier ones."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="rounds")
    run = models.OneToOneField(Run, models.SET_NULL, null=True)
    at = models.DateTimeField(auto_now_add=True)
    is_read = models.BooleanField(default=False, db_index=True)
    shift = models.CharField(max_length=4, blank=True, help_text="fell or rose, beyond chance.")
    news = Text(blank=True, help_text="What the team was told.")
    picodollars = models.BigIntegerField(default=0, help_text="So that it outlives its run.")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.schedule}, {self.at:%Y-%m-%d %H:%M}"


def find_schedule(name: str) -> Schedule:
    if not (found := Schedule.objects.filter(name=storable(name)).first()):
        raise AssayError(f"There is no schedule {name!r:.80}.", "not_found")
    return found
