"""Heartbeats of workers and the sweeper, and the health check that reads them."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.metadata import version

from django.conf import settings
from django.db import Error, connection
from django.db.models.functions import Now

from labapp.workers.celery import broker_problem
from labapp.workers.models import Sweep, Worker, is_swept, live_workers
from labapp.workers.queue import overlooked, waiting
from methods.core.canonical import Json

logger = logging.getLogger(__name__)

# Taken before the pool forks, so that its processes work under their parent's name.
NAME = f"{socket.gethostname()}:{os.getpid()}"
REMEMBERED = timedelta(days=1)
"""How long a worker that died stays on the page."""


def report_sweep() -> None:
    Sweep.objects.update_or_create(pk=1, defaults={"finished": Now()})


@contextmanager
def reporting_alive(places: int) -> Iterator[None]:
    leaving, connected = threading.Event(), threading.Lock()
    # The pool forks again whenever a process dies, and a connection must not cross a fork.
    os.register_at_fork(
        before=connected.acquire,
        after_in_parent=connected.release,
        after_in_child=connected.release,
    )

    def write(query: Callable[[], object]) -> None:
        with connected:
            try:
                query()
            except Error as error:
                logger.warning("The worker cannot reach the database: %s", error)
            finally:
                connection.close()

    def report() -> None:
        facts = {"places": places, "version": version("assay-lab"), "seen": Now()}
        Worker.objects.update_or_create(name=NAME, defaults=facts)

    def keep_reporting() -> None:
        write(Worker.objects.filter(seen__lt=Now() - REMEMBERED).delete)
        write(report)
        while not leaving.wait(settings.LEASE_SECONDS / 4):
            write(report)

    thread = threading.Thread(target=keep_reporting, name="presence", daemon=True)
    thread.start()
    try:
        yield
    finally:
        if NAME.endswith(f":{os.getpid()}"):
            leaving.set()
            thread.join()
            write(Worker.objects.filter(name=NAME).delete)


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
