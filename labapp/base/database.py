"""Database helpers: retrying through an outage, locks, and compaction."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection
from filelock import FileLock, Timeout

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

LOCK_MILLISECONDS = 200
"""How long compacting waits for a lock. Every other query waits behind it meanwhile."""
ATTEMPTS = 5
LOCK_NOT_AVAILABLE = "55P03"
# Autovacuum has no user, and holds no rows back.
OLDER_TRANSACTIONS = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
    AND greatest(age(backend_xmin), age(backend_xid)) > age(%s::text::xid)
"""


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


@contextmanager
def only_process(name: str, wait: bool = True) -> Iterator[bool]:
    """A lock that holds on every host. Without `wait`, it gives False if another process has it."""
    if connection.vendor != "postgresql":
        try:
            held = FileLock(settings.HOME / f"{name}.lock").acquire(blocking=wait)
        except Timeout:
            yield False
            return
        with held:
            yield True
        return
    # Asked for again and again: a query that waits would be an old transaction to `compact`.
    while not _first("SELECT pg_try_advisory_lock(hashtext(%s))", f"assay {name}"):
        if not wait:
            yield False
            return
        time.sleep(0.1)
    try:
        yield True
    finally:
        with suppress(OperationalError, InterfaceError):  # A lost connection has let go of it.
            _first("SELECT pg_advisory_unlock(hashtext(%s))", f"assay {name}")


def _first(query: str, *values: object) -> object:
    with connection.cursor() as cursor:
        cursor.execute(query, values or None)  # type: ignore[arg-type]
        row = cursor.fetchone() if cursor.description else None
    return row[0] if row else None


def compact() -> bool:
    """Rewrite the database without what was deleted. False if a long reader prevents that."""
    return _compact_postgresql() if connection.vendor == "postgresql" else _compact_sqlite()


def _soon(attempt: Callable[[], object]) -> bool:
    for _ in range(ATTEMPTS):
        if attempt():
            return True
        time.sleep(LOCK_MILLISECONDS / 1000)
    return False


def _compact_sqlite() -> bool:
    def empty_log() -> bool:
        usual = _first("PRAGMA busy_timeout")
        _first(f"PRAGMA busy_timeout = {LOCK_MILLISECONDS}")
        try:
            return not _first("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            _first(f"PRAGMA busy_timeout = {usual}")

    # Emptied first too, or each attempt beside a reader would add a whole database to the log.
    if not _soon(empty_log):
        return False
    _first("VACUUM")
    return _soon(empty_log)


def _compact_postgresql() -> bool:
    # A rewrite keeps every deleted row that an older transaction, such as a dump's, can still see.
    now = _first("SELECT txid_current() % 4294967296")
    if not _soon(lambda: not _first(OLDER_TRANSACTIONS, now)):
        return False
    _first(f"SET lock_timeout = {LOCK_MILLISECONDS}")
    try:
        tables = connection.introspection.django_table_names(only_existing=True)
        return all(_soon(partial(_rewrite, table)) for table in tables)
    finally:
        _first("RESET lock_timeout")


def _rewrite(table: str) -> bool:
    try:
        # The planner's statistics hold samples of each column, so they are made anew.
        _first(f"VACUUM (FULL, ANALYZE) {connection.ops.quote_name(table)}")
    except OperationalError as error:
        if getattr(error.__cause__, "sqlstate", "") != LOCK_NOT_AVAILABLE:
            raise
        return False
    return True
