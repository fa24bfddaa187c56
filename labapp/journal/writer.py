"""A run's one database thread. Writes that wait together are committed together."""

import asyncio
import json
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connection, models, transaction

from labapp.base.database import retry_on_db_outage
from labapp.fields import JsonText, Text
from labapp.journal.stopping import StopSignal
from methods.core.canonical import Json

BEAT_SECONDS = 0.25
Result = TypeVar("Result")
MOST_ROWS = 500


@dataclass(frozen=True)
class Job:
    done: "asyncio.Future[Any]"
    rows: Sequence[models.Model] = ()
    function: Callable[[], Any] | None = None


class Writer:
    """`fence` opens each transaction and raises if the lease is lost. `beat` runs several times a
    second, here rather than on the event loop, so that a busy method cannot let the lease lapse.
    """

    def __init__(self, fence: Callable[[], None], stop_signal: StopSignal) -> None:
        self.beat: Callable[[], None] = lambda: None
        self._fence = fence
        self._stop_signal = stop_signal
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._added: deque[models.Model] = deque()
        self._failure: Exception | None = None
        self._thread = threading.Thread(
            target=copy_context().run, args=[self._serve], name="journal", daemon=True
        )
        self._thread.start()

    def add(self, *rows: models.Model) -> None:
        """Save rows with the next commit or beat, without waiting for it."""
        self._added.extend(rows)

    def commit(self, *rows: models.Model) -> Awaitable[None]:
        """Save rows, in turn. Await this to know that they and all before them are durable."""
        done = self._loop.create_future()
        self._jobs.put(Job(done, rows))
        return done

    async def call(self, function: Callable[[], Result]) -> Result:
        """Run database code behind the fence. If the connection breaks, it is run again."""
        done: asyncio.Future[Result] = self._loop.create_future()
        self._jobs.put(Job(done, function=function))
        return await done

    def stop(self, cause: Exception) -> None:
        """Send the stop signal from the writer's thread."""
        self._loop.call_soon_threadsafe(self._stop_signal.send, cause)

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _serve(self) -> None:
        last_beat, closing = time.monotonic(), False
        while not closing:
            waiting = self._take()
            closing = None in waiting
            jobs = [job for job in waiting if job]
            added = [self._added.popleft() for _ in range(len(self._added))]
            try:
                if self._failure:
                    raise self._failure
                results = (
                    retry_on_db_outage(partial(self._write, added, jobs)) if jobs or added else []
                )
                self._loop.call_soon_threadsafe(_resolve, jobs, results)
                if closing or time.monotonic() - last_beat >= BEAT_SECONDS:
                    retry_on_db_outage(self.beat)
                    last_beat = time.monotonic()
            except Exception as error:
                # After one lost write the journal has a gap, so nothing may follow it.
                self._failure = error
                self.stop(error)
                self._loop.call_soon_threadsafe(_fail, jobs, error)
        connection.close()

    def _take(self) -> list[Job | None]:
        try:
            first = self._jobs.get(timeout=BEAT_SECONDS)
        except queue.Empty:
            return []
        return [first, *(self._jobs.get() for _ in range(self._jobs.qsize()))]

    def _write(self, added: Sequence[models.Model], jobs: Sequence[Job]) -> list[Any]:
        with transaction.atomic():
            self._fence()
            upsert([*added, *(row for job in jobs for row in job.rows)])
            return [job.function() if job.function else None for job in jobs]


def _resolve(jobs: Sequence[Job], results: Sequence[Any]) -> None:
    for job, result in zip(jobs, results, strict=True):
        if not job.done.done():
            job.done.set_result(result)


def _fail(jobs: Sequence[Job], error: Exception) -> None:
    for job in jobs:
        if not job.done.done():
            job.done.set_exception(error)


class Table:
    """A model whose first constraint is unique, and whose columns are text, numbers or flags.

    `bulk_create` spends more on building its SQL than on running it.
    """

    def __init__(self, model: type[models.Model]) -> None:
        fields = [field for field in model._meta.fields if not field.primary_key]
        unique = model._meta.constraints[0].fields  # type: ignore[attr-defined]
        keys = [field.attname for field in fields if field.name in unique]
        self.key = attrgetter(*keys)
        self._name, self._columns = model._meta.db_table, [field.attname for field in fields]
        self._prepared = [field for field in fields if isinstance(field, Text | JsonText)]
        self._listed = ", ".join(f'"{column}"' for column in self._columns)
        changes = ", ".join(f'"{c}" = EXCLUDED."{c}"' for c in self._columns if c not in keys)
        action = f"UPDATE SET {changes}" if changes else "NOTHING"
        self._on_conflict = f"ON CONFLICT ({', '.join(keys)}) DO {action}"

    def statement(self, rows: Sequence[models.Model]) -> tuple[str, list[Json]]:
        records = list(map(self._record, rows))
        if connection.vendor == "postgresql":
            # As one parameter, since psycopg takes a long time over each.
            source = f"SELECT {self._listed} FROM json_populate_recordset(NULL::{self._name}, %s)"
            values = [json.dumps(records, ensure_ascii=False)]
        else:
            places = f"({', '.join(['%s'] * len(self._columns))})"
            source = f"VALUES {', '.join([places] * len(rows))}"
            values = [value for record in records for value in record.values()]
        return f"INSERT INTO {self._name} ({self._listed}) {source} {self._on_conflict}", values

    def _record(self, row: models.Model) -> dict[str, Json]:
        values = vars(row)
        record = {column: values[column] for column in self._columns}
        return record | {f.attname: f.get_prep_value(record[f.attname]) for f in self._prepared}


_table = cache(Table)


def upsert(rows: Iterable[models.Model]) -> None:
    """Insert rows, or replace those that have the same unique values. The last one wins."""
    latest: dict[Table, dict[object, models.Model]] = defaultdict(dict)
    for row in rows:
        table = _table(type(row))
        latest[table][table.key(row)] = row
    with connection.cursor() as cursor:
        for table, by_key in latest.items():
            group = list(by_key.values())
            for start in range(0, len(group), MOST_ROWS):
                cursor.execute(*table.statement(group[start : start + MOST_ROWS]))
