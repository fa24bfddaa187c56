"""The queue is the runs that no worker holds, longest waiting first."""

import logging
from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import Now
from kombu.exceptions import OperationalError

from labapp.runs.models import HELD, Run, Status
from labapp.workers.celery import app
from labapp.workers.lease import FREE, Lease, acquire
from labapp.workers.models import live_workers

logger = logging.getLogger(__name__)

REPLAY_SHARE = 0.1
"""The most of a turn that may go on replaying, so that a long run still gets on."""


def waiting() -> QuerySet[Run]:
    return Run.objects.filter(FREE).order_by("queued_at")


def unattended() -> bool:
    """Whether runs wait with no worker alive."""
    return waiting().exists() and not live_workers().exists()


def take_next(worker: str) -> Lease | None:
    for run_id in waiting().values_list("id", flat=True)[:100]:
        if lease := acquire(run_id, worker=worker):
            return lease
    return None


def free_places(**of_workers: object) -> int:
    workers = live_workers().filter(**of_workers)
    busy = Run.objects.filter(HELD, worker__in=workers.values("name")).count()
    return max(0, int(workers.aggregate(places=Sum("places", default=0))["places"]) - busy)


def overlooked() -> int:
    """How many runs have waited a lease's time beside a place that a live worker does not fill."""
    long_ago = Now() - timedelta(seconds=settings.LEASE_SECONDS)
    queued = Run.objects.filter(status=Status.QUEUED, queued_at__lt=long_ago).count()
    return queued and min(queued, free_places(started__lt=long_ago))


def wake_a_worker() -> bool:
    """Tell a worker to look at the queue. False if the broker did not take the message."""
    try:
        app.send_task("assay.work", retry=False)
    except (OperationalError, OSError) as error:
        logger.warning("A run is queued, but the broker took no message: %s", error)
        return False
    return True


def must_give_way(replay_seconds: float, working_seconds: float) -> bool:
    """Whether a run has had its turn, and is the one to make room for a run that waits."""
    if working_seconds < max(settings.TURN_SECONDS, replay_seconds / REPLAY_SHARE):
        return False
    unserved = Q(room_made=None) | Q(room_made__lt=Now() - timedelta(seconds=settings.TURN_SECONDS))
    queued = Run.objects.filter(unserved, status=Status.QUEUED)
    first = queued.order_by("queued_at").values_list("id", flat=True).first()
    # Marked, or every long run would stop for the same newcomer.
    return bool(first and not free_places() and queued.filter(id=first).update(room_made=Now()))
