"""Moving an installation from SQLite to PostgreSQL. The artifacts stay where they are.

The rows are copied and verified in one transaction, while SQLite is locked against writers. The
move takes effect when the store is given to the new database. Until then it can be repeated.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import environ
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, DataError, connection, connections, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.utils import load_backend

from labapp.base.artifacts import owner
from labapp.base.audit.models import Entry, log
from labapp.base.database import only_process
from labapp.evidence.verify import differences
from labapp.runs.models import HELD, Run, Status, find_run
from labapp.workers.housekeeping.store_owner import UNSETTLED, settle_owner
from labapp.workers.models import live_workers
from methods.core.errors import AssayError
from methods.core.wording import count, first_few, one_line

MIGRATIONS = "django_migrations"
FILLED_BY_MIGRATING = {"django_content_type", "auth_permission", "auth_group"}
FILLED_BY_MIGRATING |= {"auth_group_permissions", MIGRATIONS}
BATCH = 500


def move(url: str, say: Callable[[str], None]) -> None:
    if connection.vendor != "sqlite":
        raise AssayError(
            "DATABASE_URL is set. Unset it to move the SQLite database in ASSAY_HOME. Between two "
            "PostgreSQL servers, use pg_dump and pg_restore."
        )
    source, target = connections[DEFAULT_DB_ALIAS], _connect(url)
    with only_process("purge"), transaction.atomic():  # On SQLite, that shuts out every writer.
        _check_source()
        identity, damaged = owner.database_identity(), _unverified()
        with _as_default(target), only_process("move"):
            _check_target(identity)
            call_command("migrate", verbosity=0, skip_checks=True)
            with transaction.atomic():
                say(f"Copied {count(_copy(source), 'row')}.")
                _verify(damaged, say)
                log(None, "moved", _subject(identity))
            owner.take_store(moved_from=identity)
        _refuse_writes()


def _connect(url: str) -> BaseDatabaseWrapper:
    """No message quotes the URL, which may hold a password."""
    settings: dict[str, Any] = {}
    with suppress(ValueError, ImproperlyConfigured):
        settings = environ.Env.db_url_config(url) if url.startswith(("postgres", "psql")) else {}
    if settings.get("ENGINE") != "django.db.backends.postgresql" or not settings.get("NAME"):
        raise AssayError("Give the database as postgres://USER:PASSWORD@HOST/NAME.")
    try:
        backend = load_backend(settings["ENGINE"])
    except ImproperlyConfigured:
        raise AssayError("In Assay's folder, run `uv tool install '.[postgres]'` first.") from None
    complete = connections.configure_settings({DEFAULT_DB_ALIAS: settings})[DEFAULT_DB_ALIAS]
    target: BaseDatabaseWrapper = backend.DatabaseWrapper(complete, DEFAULT_DB_ALIAS)
    target.ensure_connection()
    return target


@contextmanager
def _as_default(database: BaseDatabaseWrapper) -> Iterator[None]:
    """Migrations and verifying know only the default database."""
    usual = connections[DEFAULT_DB_ALIAS]
    connections[DEFAULT_DB_ALIAS] = database
    try:
        yield
    finally:
        connections[DEFAULT_DB_ALIAS] = usual
        database.close()


def _tables() -> dict[str, type[models.Model]]:
    every = apps.get_models(include_auto_created=True)
    stored = [model for model in every if model._meta.managed and not model._meta.proxy]
    return {model._meta.db_table: model for model in stored}


def _tables_with_rows() -> Iterator[str]:
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
            if cursor.fetchone():
                yield table


def _check_source() -> None:
    if not settle_owner():
        raise AssayError(f"Nothing was moved, since {UNSETTLED}.", "conflict")
    if held := list(Run.objects.filter(HELD).values_list("id", flat=True)):
        raise AssayError(
            f"Run {first_few(held)} is under way. Pause it or let it finish, and stop Assay.",
            "conflict",
        )
    if workers := [worker.name for worker in live_workers()]:
        raise AssayError(f"Stop Assay first: the worker {first_few(workers)} is up.", "conflict")
    if unknown := sorted(set(_tables_with_rows()) - _tables().keys() - {MIGRATIONS}):
        raise AssayError(
            f"The table {first_few(unknown)} would be left behind. Install the extension that "
            "made it, or drop it.",
            "conflict",
        )


def _subject(identity: str) -> str:
    return f"database of {identity}"


def _check_target(identity: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SHOW server_encoding")
        if (encoding := cursor.fetchone()[0]) != "UTF8":
            raise AssayError(f"That database's encoding is {encoding}. Create one with UTF8.")
    filled = sorted(set(_tables_with_rows()) - FILLED_BY_MIGRATING)
    if Entry._meta.db_table in filled:
        last = Entry.objects.values_list("action", "subject").first()
        if last == ("moved", _subject(identity)):
            return  # This same move, cut short at its last step. Nothing has used the copy since.
    if filled:
        raise AssayError(
            f"That database is not empty: it has rows in {first_few(filled)}. Give an empty one.",
            "conflict",
        )


def _copy(source: BaseDatabaseWrapper) -> int:
    """As stored, since saving a model would set its times anew."""
    total, quote = 0, connection.ops.quote_name
    with connection.cursor() as cursor:
        cursor.execute(f"TRUNCATE {', '.join(map(quote, _tables()))}")
        for table, model in _tables().items():
            fields = model._meta.concrete_fields
            columns = ", ".join(quote(field.column) for field in fields)
            places = ", ".join(["%s"] * len(fields))
            query = model._base_manager.order_by("pk").values_list(*(f.attname for f in fields))
            rows = query.query.get_compiler(connection=source).results_iter(chunked_fetch=True)
            try:
                while batch := list(islice(rows, BATCH)):
                    cursor.executemany(
                        f"INSERT INTO {quote(table)} ({columns}) VALUES ({places})",
                        [list(map(_for_postgresql, fields, row)) for row in batch],
                    )
                    total += len(batch)
            except (DataError, ValueError) as error:
                why = one_line(str(error))
                raise AssayError(
                    f"Nothing was moved: a row of {table} is refused ({why})."
                ) from None
        # From SQLite's own counters, so that not even a deleted row's id is given out again.
        with source.cursor() as counters:
            for table, last in counters.execute("SELECT name, seq FROM sqlite_sequence").fetchall():
                if last and table in _tables():
                    key = _tables()[table]._meta.pk.column
                    setval = "SELECT setval(pg_get_serial_sequence(%s, %s), %s)"
                    cursor.execute(setval, [table, key, last])
    return total


def _for_postgresql(field: "models.Field[Any, Any]", value: object) -> Any:
    return field.get_db_prep_save(value, connections[DEFAULT_DB_ALIAS])


def _verifiable() -> list[str]:
    runs = Run.objects.filter(status=Status.FINISHED, erased=None).exclude(evidence_sha256="")
    return list(runs.values_list("id", flat=True))


def _unverified() -> dict[str, list[str]]:
    return {name: found for name in _verifiable() if (found := differences(find_run(name)))}


def _verify(damaged: dict[str, list[str]], say: Callable[[str], None]) -> None:
    """A run that was damaged already moves as it is."""
    for name, problems in (unverified := _unverified()).items():
        listed = first_few(problems, separator="; ")
        if name not in damaged:
            raise AssayError(
                f"Nothing was moved: the copy of run {name} does not verify: {listed}.", "conflict"
            )
        say(f"Run {name} did not verify before the move either: {listed}.")
    total = len(_verifiable())
    say(f"{total - len(unverified):,} of {count(total, 'finished run')} verified on PostgreSQL.")


def _refuse_writes() -> None:
    """For a process that still has the old file open, and for earlier releases."""
    with connection.cursor() as cursor:
        for table in _tables():
            for verb in ("INSERT", "UPDATE", "DELETE"):
                cursor.execute(
                    f'CREATE TRIGGER IF NOT EXISTS "moved_{table}_{verb}" BEFORE {verb} ON '
                    f"\"{table}\" BEGIN SELECT RAISE(ABORT, 'Assay has moved to PostgreSQL.'); END"
                )
