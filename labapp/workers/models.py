from datetime import timedelta

from django.conf import settings
from django.db import models
from django.db.models import QuerySet
from django.db.models.functions import Now

SWEEP_OVERDUE_SECONDS = 20


class Worker(models.Model):
    """One `assay worker`, as it last reported."""

    name = models.CharField(max_length=300, primary_key=True, help_text="Its host and process.")
    places = models.PositiveIntegerField(help_text="How many runs it works on at once.")
    version = models.CharField(max_length=50)
    started = models.DateTimeField(auto_now_add=True)
    seen = models.DateTimeField()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen__gte=Now() - timedelta(seconds=settings.LEASE_SECONDS))


class Sweep(models.Model):
    """One row: when any `assay serve` last finished a sweep."""

    finished = models.DateTimeField()

    def __str__(self) -> str:
        return f"Swept at {self.finished}"


def is_swept() -> bool:
    lately = Now() - timedelta(seconds=SWEEP_OVERDUE_SECONDS)
    return Sweep.objects.filter(finished__gte=lately).exists()
