"""Limits and spend. A `model` that is text is a registered model's identity, not its name."""

import time

from django.contrib.auth.models import User
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import QuerySet, Sum
from django.db.models.functions import Coalesce

from labapp.catalog.models import LanguageModel, find_model
from labapp.runs.models import OfRun


class RunModel(OfRun):
    """Which registered model a run froze under a name, so that it can be renamed."""

    name = models.CharField(max_length=100)
    model = models.ForeignKey(LanguageModel, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="one_model_a_name")]

    def __str__(self) -> str:
        return self.name


class RateLimit(models.Model):
    """When a model, or another service, may next be called, by the database's clock."""

    model = models.CharField(max_length=100, primary_key=True)
    next_start = models.DateTimeField(null=True, blank=True)
    closed_until = models.DateTimeField(null=True, blank=True, help_text="After a 429.")

    class Meta:
        db_table = "gates_pace"

    def __str__(self) -> str:
        return self.model


class ConcurrencyShare(OfRun):
    """A run's part of a model's concurrency. It counts while the run's lease lasts."""

    model = models.CharField(max_length=100)
    held = models.PositiveIntegerField(default=0, help_text="It never has more calls in flight.")
    wanted = models.PositiveIntegerField(default=0)
    served = models.DateTimeField(null=True, blank=True, help_text="When it last got a first slot.")

    class Meta:
        db_table = "gates_seat"
        constraints = [models.UniqueConstraint(fields=["run", "model"], name="one_seat_a_model")]

    def __str__(self) -> str:
        return f"{self.held} of {self.model}"


class Charge(models.Model):
    """What a run has spent on a model in a month. Deleting the run gives no money back."""

    model = models.CharField(max_length=100)
    model_name = models.CharField(max_length=100, blank=True, help_text="For when it is deleted.")
    person = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    month = models.CharField(max_length=7, db_index=True)
    run_id = models.CharField(max_length=12, db_index=True)
    picodollars = models.BigIntegerField(default=0)
    in_flight = models.BigIntegerField(default=0, help_text="The part that is only reserved.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["model", "month", "run_id"], name="one_charge_a_month")
        ]

    def __str__(self) -> str:
        return f"{self.model} in {self.month}"


class Cap(models.Model):
    """The most that a person's runs may spend in a month or, with no person, all runs."""

    person = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="+")
    monthly_usd = models.DecimalField(
        max_digits=9, decimal_places=2, validators=[MinValueValidator(0)]
    )

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                Coalesce("person", 0, output_field=models.IntegerField()), name="one_cap_each"
            )
        ]

    def __str__(self) -> str:
        return f"${self.monthly_usd} for {self.person or 'the team'}"


def registered(run_id: str, name: str) -> LanguageModel:
    """The model that a run knows by this name. One that was removed can be added again."""
    link = RunModel.objects.filter(run_id=run_id, name=name).select_related("model").first()
    return link.model if link else find_model(name)


def this_month() -> str:
    return time.strftime("%Y-%m", time.gmtime())  # In UTC, as providers bill.


def total(charges: QuerySet[Charge], column: str = "picodollars") -> int:
    return int(charges.aggregate(total=Sum(column, default=0))["total"])
