"""Whether an installation can do its work."""

from django.db import Error

from labapp.workers.celery import broker_problem
from labapp.workers.models import is_swept, live_workers
from labapp.workers.queue import overlooked, waiting
from methods.core.canonical import Json


def health() -> dict[str, Json]:
    broker = "down" if broker_problem() else "up"
    try:
        workers, queued, untaken = live_workers().count(), waiting().count(), overlooked()
        sweeper = "up" if is_swept() else "down"
    except Error:
        return {"status": "down", "database": "down", "broker": broker}
    status = "ok" if workers and broker == sweeper == "up" and not untaken else "degraded"
    return {
        "status": status,
        "database": "up",
        "broker": broker,
        "sweeper": sweeper,
        "workers": workers,
        "queued": queued,
        "overlooked": untaken,
    }
