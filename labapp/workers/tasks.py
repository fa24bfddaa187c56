"""The Celery task. A message may be lost or come twice: the lease decides who works."""

import multiprocessing

from celery.signals import worker_shutting_down
from django.conf import settings
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from labapp.base.database import retry_on_db_outage
from labapp.journal.stopping import Halt
from labapp.workers.celery import app
from labapp.workers.execute import execute
from labapp.workers.heartbeats import NAME
from labapp.workers.queue import take_next

# Made before the pool forks: only the parent is told of a shutdown, and it waits for its tasks.
# It has no lock, since it is set in a signal handler, which a second signal can interrupt.
_shutting_down = multiprocessing.RawValue("b", False)


@worker_shutting_down.connect  # type: ignore[untyped-decorator]
def _tell_the_pool(**_: object) -> None:
    _shutting_down.value = True


def _hand_over() -> Halt | None:
    return Halt("queued", "Its worker shut down.") if _shutting_down.value else None


@receiver(connection_created)
def _bound_locks(connection: BaseDatabaseWrapper, **_: object) -> None:
    """A worker that freezes inside a transaction loses its locks along with its lease."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            limit = str(int(settings.LEASE_SECONDS * 1000))
            cursor.execute(
                "SELECT set_config('idle_in_transaction_session_timeout', %s, false)", [limit]
            )


@app.task(name="assay.work")  # type: ignore[untyped-decorator]
def work() -> None:
    try:
        while not _shutting_down.value and (lease := retry_on_db_outage(lambda: take_next(NAME))):
            execute(lease, _hand_over)
    finally:
        connection.close()
