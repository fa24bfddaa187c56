"""The lease: one worker at a time holds a run, and a stale holder can write nothing."""

from dataclasses import asdict, dataclass
from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, Q, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now

from labapp.claims.models import leave_unresolved
from labapp.journal.models import Call, Step
from labapp.journal.stopping import LeaseLost
from labapp.limits.models import Charge, ConcurrencyShare
from labapp.runs.models import EXPIRED, Run, Status

FREE = Q(status=Status.QUEUED) | EXPIRED
# Written out, because it opens every commit of the journal.
FENCE = "UPDATE runs_run SET stalls = stalls WHERE id = %s AND lease_token = %s AND status = %s"


def _expiry() -> Combinable:
    return Now() + timedelta(seconds=settings.LEASE_SECONDS)


@dataclass(frozen=True)
class Lease:
    run_id: str
    token: int
    worker: str = ""

    @property
    def run(self) -> QuerySet[Run]:
        return Run.objects.filter(id=self.run_id, lease_token=self.token, status=Status.RUNNING)

    def fence(self) -> None:
        """Raise if the lease is lost, or else hold off a takeover until the transaction ends."""
        with connection.cursor() as cursor:
            cursor.execute(FENCE, [self.run_id, self.token, Status.RUNNING.value])
            if not cursor.rowcount:
                raise LeaseLost

    def renew(self, **changes: object) -> None:
        if not self.run.update(lease_expires=_expiry(), **changes):
            raise LeaseLost

    @transaction.atomic
    def release(self, status: str, reason: str, **changes: object) -> None:
        self.fence()
        if status == Status.CANCELLED:
            leave_unresolved(self.run_id, "The run was cancelled.")
        usage = Call.objects.filter(run_id=self.run_id).usage_by_role()
        self.run.update(
            status=status,
            reason=reason,
            # A stop that was asked for at the last moment is for the next holder to make.
            requested=F("requested") if status == Status.QUEUED else "",
            lease_expires=None,
            worker="",
            queued_at=Now(),
            room_made=None,
            stalls=0,
            ended=None if status in (Status.QUEUED, Status.PAUSED) else Now(),
            settled_usage={role: asdict(each) for role, each in usage.items()},
            picodollars=sum(each.picodollars for each in usage.values()),
            **changes,
        )


@transaction.atomic
def acquire(run_id: str, available: Q = FREE, worker: str = "") -> Lease | None:
    run = Run.objects.select_for_update().filter(available, id=run_id).first()
    if run is None:
        return None
    steps = Step.objects.filter(run=run).count()
    stalled = run.status == Status.RUNNING and steps == run.steps_at_last_lease
    Run.objects.filter(id=run_id).update(
        status=Status.RUNNING,
        reason="",
        ended=None,
        lease_token=run.lease_token + 1,
        lease_expires=_expiry(),
        worker=worker,
        stalls=run.stalls + 1 if stalled else 0,
        steps_at_last_lease=steps,
    )
    Call.objects.filter(run=run, state=Call.State.RESERVED).update(
        state=Call.State.UNKNOWN, error="Its worker stopped before the reply was recorded."
    )
    ConcurrencyShare.objects.filter(run=run).delete()
    Charge.objects.filter(run_id=run_id).update(in_flight=0)
    return Lease(run_id, run.lease_token + 1, worker)
