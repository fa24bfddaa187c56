import secrets
from collections.abc import Iterator, Mapping
from functools import cached_property

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Sum
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone
from pydantic import BaseModel

from labapp.base.audit.models import log
from labapp.catalog.models import Repository
from labapp.datasets.models import Version
from labapp.fields import JsonText, Text, storable
from labapp.protocols.frozen import MEASURED, Kind
from labapp.protocols.models import FrozenProtocol, Look
from labapp.runs.usage import Usage
from methods.core.canonical import Json, digest
from methods.core.errors import AssayError
from methods.core.framework.measurements import Measurements
from methods.core.spend import Spend
from methods.core.stats.findings import Finding
from methods.core.stats.verdict import Confirmation


def new_id() -> str:
    return secrets.token_hex(6)


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


# By the database's clock, since the clocks of several hosts disagree.
HELD = models.Q(status=Status.RUNNING, lease_expires__gte=Now())
EXPIRED = models.Q(status=Status.RUNNING, lease_expires__lt=Now())

VERDICTS = [(name, name.title()) for name in ("keep", "discard", "inconclusive", "invalid")]


REASONS: dict[str, str] = {Status.PAUSED: "Paused on request.", Status.CANCELLED: "Cancelled."}
RECORDED = "recorded"
"""As a run's `demo`: it came with Assay, and was not run here."""
TRY = "try"
"""Stands for the method of a try, which is metered as a run is, and listed with none."""
ADAPTED, RESTARTED = "Settings changed:", "The search started again:"
"""One of these starts each notice of a run that was frozen anew."""
ERASED = "Its cases and replies have been erased."
ERASING = "Erasing it is unfinished: some of its text is still on disk."
"""One of these two ends the reason of an erased run."""
SIDES = ("baseline", "candidate")
"""The stages of held-out trials."""


class SealedCandidate(BaseModel, frozen=True):
    sha256: str
    changed_paths: list[str]
    model: str = ""
    """The one that it was tested on, if that is not the target."""

    @property
    def changes(self) -> list[str]:
        return [*self.changed_paths, *(["the model"] if self.model else [])]


class Runs(models.QuerySet["Run"]):
    def tries(self) -> "Runs":
        return self.filter(method=TRY)

    def without_tries(self) -> "Runs":
        return self.exclude(method=TRY)


class Run(models.Model):
    id = models.CharField(primary_key=True, max_length=12, default=new_id)
    protocol = models.ForeignKey(FrozenProtocol, models.PROTECT, related_name="runs")
    source = Text(help_text="The protocol as it was written, for cloning.")
    question = Text()
    method = models.CharField(max_length=30)
    plan = JsonText()
    author = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="runs")
    repository = models.ForeignKey(
        Repository, models.SET_NULL, null=True, blank=True, help_text="Its baseline's, by identity."
    )
    dataset = models.ForeignKey(
        Version, models.SET_NULL, null=True, blank=True, related_name="runs"
    )
    idempotency_key = models.CharField(max_length=200, blank=True)
    # No foreign key, since erasing a run reaches every row that refers to it.
    continues = models.CharField(
        max_length=12, blank=True, db_index=True, help_text="The run that it extends or rescores."
    )
    demo = models.CharField(max_length=30, blank=True, help_text="The example, for `assay demo`.")
    created = models.DateTimeField(auto_now_add=True, db_index=True)
    ended = models.DateTimeField(null=True, blank=True)
    erased = models.DateTimeField(null=True, blank=True)

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    requested = models.CharField(
        max_length=10, blank=True, help_text="The status that a person has asked the worker for."
    )
    reason = Text(blank=True)
    progress = JsonText(default=dict)
    metrics = JsonText(default=dict)

    verdict = models.CharField(max_length=12, choices=VERDICTS, blank=True)
    confirmation = JsonText(null=True, blank=True)
    candidate = JsonText(null=True, blank=True, help_text="Its hash and the paths that it changes.")
    evidence_sha256 = models.CharField(max_length=64, blank=True)

    # Summed from the calls whenever a worker lets go, so that lists need not sum them again.
    settled_usage = JsonText(default=dict)
    picodollars = models.BigIntegerField(default=0)
    active_milliseconds = models.BigIntegerField(default=0)

    lease_token = models.PositiveIntegerField(default=0)
    lease_expires = models.DateTimeField(null=True, blank=True)
    worker = models.CharField(max_length=300, blank=True, help_text="Empty in a terminal.")
    queued_at = models.DateTimeField(db_default=Now())
    room_made = models.DateTimeField(null=True, blank=True, help_text="When a run gave way to it.")
    stalls = models.PositiveIntegerField(default=0, help_text="Leases in a row with no new step.")
    steps_at_last_lease = models.PositiveIntegerField(default=0)

    objects = Runs.as_manager()

    class Meta:
        ordering = ["-created"]
        constraints = [
            models.UniqueConstraint(
                fields=["author", "idempotency_key"],
                condition=~models.Q(idempotency_key=""),
                name="one_run_a_key",
            ),
            models.CheckConstraint(
                condition=models.Q(verdict="") | models.Q(status=Status.FINISHED),
                name="only_finished_runs_have_verdicts",
            ),
        ]

    def __str__(self) -> str:
        return self.id

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.id])

    @property
    def kind(self) -> Kind:
        return self.protocol.frozen.kind

    @property
    def tests_a_prompt(self) -> bool:
        """Whether it is of a kind that has the held-out cases answered."""
        return self.kind in ("comparison", *MEASURED)

    @property
    def is_recorded(self) -> bool:
        return self.demo == RECORDED

    @property
    def is_try(self) -> bool:
        """Without reading its protocol, which a list does not load and which may be damaged."""
        return self.method == TRY

    def refreeze(self, changes: Mapping[str, Json], notice: str) -> None:
        """Give it a protocol with these parts changed, and say so wherever the run is shown."""
        document = self.protocol.document | changes
        protocol, _ = FrozenProtocol.objects.get_or_create(
            sha256=digest(document), defaults={"document": document}
        )
        plan = self.plan | {"warnings": [*self.plan["warnings"], notice]}
        Run.objects.filter(id=self.id).update(protocol=protocol, plan=plan)
        FrozenProtocol.objects.filter(sha256=self.protocol_id, runs=None).delete()
        log(None, "froze", self.id, f"Protocol {protocol.sha256}. {notice}")

    @property
    def notices(self) -> list[str]:
        warnings = self.plan.get("warnings", ())
        return [each for each in warnings if each.startswith((ADAPTED, RESTARTED))]

    def refuse_if_erased(self) -> None:
        if self.erased:
            evidence = self.evidence_sha256 and f", and its evidence was {self.evidence_sha256}"
            unfinished = f" {ERASING}" if self.is_being_erased else ""
            raise AssayError(
                f"Run {self} was erased on {self.erased:%Y-%m-%d}, so its cases and replies are "
                f"gone. Its verdict was {self.verdict or 'none'}{evidence}.{unfinished}",
                "conflict",
            )

    def extension(self) -> "Run | None":
        """The run that has added cases to this one, unless that came to nothing."""
        for later in Run.objects.filter(continues=self.id, erased=None).select_related("protocol"):
            earlier = later.protocol.frozen.earlier
            has_result = later.confirmation and later.verdict != "invalid"
            if earlier and earlier.adds == "cases" and (has_result or not later.is_over):
                return later
        return None

    def refuse_if_extended(self) -> None:
        """Or one batch of cases after another could be tried, and the bad ones forgotten."""
        if later := self.extension():
            raise AssayError(f"Run {self} has been extended. Go on from run {later}.", "conflict")

    @property
    def is_being_erased(self) -> bool:
        return bool(self.erased) and self.reason.endswith(ERASING)

    @property
    def is_active(self) -> bool:
        return self.status in (Status.QUEUED, Status.RUNNING)

    @property
    def is_over(self) -> bool:
        return self.status in (Status.FINISHED, Status.CANCELLED)

    @property
    def is_held(self) -> bool:
        """Whether a live worker has it."""
        expires = self.lease_expires
        return self.status == Status.RUNNING and expires is not None and expires > timezone.now()

    @property
    def outcome(self) -> str:
        """In a word. Only its lease tells that a run's worker has died."""
        is_interrupted = self.status == Status.RUNNING and not self.is_held
        return self.verdict or ("interrupted" if is_interrupted else self.status)

    @property
    def is_priced(self) -> bool:
        return bool(self.plan.get("likely_usd"))

    @property
    def result(self) -> Confirmation | None:
        return Confirmation.model_validate(self.confirmation) if self.confirmation else None

    @property
    def sealed(self) -> SealedCandidate | None:
        return SealedCandidate.model_validate(self.candidate) if self.candidate else None

    @property
    def measurements(self) -> Measurements:
        return Measurements.model_validate(self.metrics)

    @cached_property
    def reported(self) -> Mapping[str, Json]:
        """For its method's report. A search that was cut off may not have reported its latest."""
        scores = [] if self.verdict else list(self.candidates.values_list("score", flat=True))
        return {**self.metrics, "scores_so_far": scores}

    @property
    def findings(self) -> list[Finding]:
        """The weightiest first."""
        return sorted(self.measurements.warnings, key=lambda each: -each.severity)

    @property
    def has_looked(self) -> bool:
        """Whether its confirmation has begun to use the held-out cases."""
        return Look.objects.filter(run_id=self.id).exists()

    @cached_property
    def usage_by_role(self) -> Mapping[str, Usage]:
        if self.status == Status.RUNNING:
            return self.calls.usage_by_role()
        return {role: Usage(**usage) for role, usage in self.settled_usage.items()}

    @property
    def usage(self) -> Usage:
        return sum(self.usage_by_role.values(), Usage())

    @property
    def spend(self) -> Spend:
        """Against every limit of its budget."""
        tools = self.steps.aggregate(n=Sum("tool_calls", default=0))["n"]
        return self.usage.spend + Spend(tool_calls=tools, milliseconds=self.active_milliseconds)

    @property
    def unknown_calls(self) -> int:
        return self.usage.unknown_calls - (self.usage.unsettled_calls if self.is_held else 0)


class OfRun(models.Model):
    # Not indexed alone: each table's unique constraint starts with the run.
    run = models.ForeignKey("runs.Run", models.CASCADE, db_index=False, related_name="%(class)ss")

    class Meta:
        abstract = True


class Candidate(OfRun):
    """A bundle that the search scored on validation. The score guides it, and proves nothing."""

    sha256 = models.CharField(max_length=64)
    position = models.PositiveIntegerField()
    parent = models.CharField(max_length=64, blank=True)
    note = Text(blank=True)
    score = models.FloatField()

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["run", "sha256"], name="one_candidate")]

    def __str__(self) -> str:
        return self.sha256[:12]


class Trial(OfRun):
    """One bundle on one case. Its steps lie under its key."""

    key = models.CharField(max_length=500)
    stage = models.CharField(max_length=12, help_text="train, validation, baseline or candidate.")
    bundle = models.CharField(max_length=64)
    position = models.PositiveIntegerField(help_text="Of the case, among those run together.")
    repeat = models.PositiveIntegerField(default=0)
    case_id = Text()
    input = Text(blank=True)
    expected = Text(blank=True)
    answer = Text(blank=True)
    extracted = Text(blank=True)
    feedback = Text(blank=True)
    uncut = Text(blank=True, help_text="Of a held-out trial, the texts shortened above, to search.")
    score = models.FloatField(null=True)
    flaw = models.CharField(max_length=30, blank=True)
    reply_key = models.CharField(max_length=500, blank=True)
    details = JsonText(default=dict)
    tokens = models.BigIntegerField(default=0)
    picodollars = models.BigIntegerField(default=0)
    milliseconds = models.BigIntegerField(default=0)
    change = models.CharField(
        max_length=10, blank=True, help_text="For a held-out pair: fixed, broken, same or unknown."
    )
    errored = models.BooleanField(default=False, help_text="Either trial of the pair has a flaw.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_trial_a_key")]
        indexes = [
            models.Index(fields=["run", "stage", "position", "repeat"]),
            models.Index(fields=["run", "stage", "change", "position", "repeat", "errored"]),
            models.Index(fields=["run", "stage", "flaw"]),
        ]

    def __str__(self) -> str:
        return self.key


class Purge(models.Model):
    """Saved along with an erase or a delete, and kept until the bytes are gone from the disk."""

    subject = models.CharField(max_length=200, help_text="As in the audit log.")
    blobs = JsonText(default=list, help_text="Those that it named.")
    compacted = models.BooleanField(default=False, help_text="The database has been rewritten.")

    def __str__(self) -> str:
        return self.subject


def find_run(name: str) -> Run:
    """By its id, or by a beginning that no other shares."""
    runs = Run.objects.select_related("protocol", "author").filter(id__startswith=storable(name))
    found = list(runs[:2]) if len(name) >= 4 else []
    if len(found) != 1:
        raise AssayError(f"There is no run {name!r}. `assay runs` lists them.", "not_found")
    return found[0]


def heldout_details(run_id: str) -> Iterator[tuple[str, Json]]:
    trials = Trial.objects.filter(run_id=run_id, stage__in=SIDES)
    yield from trials.values_list("stage", "details").iterator()
