"""Outlasting a database that is restarting."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection

logger = logging.getLogger(__name__)
Result = TypeVar("Result")


def retry_on_db_outage(work: Callable[[], Result]) -> Result:
    """Try again on a new connection, for up to three leases. `work` must bear being repeated."""
    deadline = None
    while True:
        try:
            with connection.wrap_database_errors:  # Django lets a closing cursor's through.
                return work()
        except (OperationalError, InterfaceError, InternalError) as error:
            connection.close()
            if deadline is None:
                logger.warning("Waiting for the database: %s", error)
                deadline = time.monotonic() + 3 * settings.LEASE_SECONDS
            elif time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextmanager
def closing_connection() -> Iterator[None]:
    """For work on a pool's thread, which nothing else tidies."""
    try:
        yield
    finally:
        connection.close()


def compact() -> bool:
    """Rewrite the database without what was deleted. False if its log could not be emptied."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            for table in connection.introspection.django_table_names(only_existing=True):
                # The planner's statistics hold samples of each column, so they are made anew.
                cursor.execute(f"VACUUM (FULL, ANALYZE) {connection.ops.quote_name(table)}")
            return True
        cursor.execute("VACUUM")
        is_busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not is_busy
