"""From a table of log records to a table of cases: one row for each different conversation."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from pydantic import BaseModel, Field

from labapp.datasets.columns import Columns, folded
from labapp.datasets.conversations import written_turns
from labapp.datasets.logs.bodies import NOT_LOGGED
from labapp.datasets.logs.contexts import Contexts
from labapp.datasets.logs.reader import FORMATS, Reader, record_of
from labapp.datasets.table import Row, Table
from methods.core.canonical import digest
from methods.core.cases import normalise
from methods.core.conversation import split_rules
from methods.core.errors import AssayError
from methods.core.wording import count, first_few

COLUMNS = ("id", "messages", "reply", "group")
MOST_LABELS = 20
ROWS_TRIED = 100
TO_CAPTURE = (
    "A trace has the turns only if its instrumentation is set to capture content. Some send that "
    "as log records, so put the exported logs in the same file as the spans."
)
TIME = re.compile(r"\d{1,4}[-/]\d\d?[-/]\d{1,4}|\d\d?:\d\d(:\d\d(\.\d+)?)?")


class LogSettings(BaseModel, frozen=True):
    log: bool | None = None
    """Whether the file holds logged requests. By default, if it looks so and has no answers."""
    with_prompt: str | None = None
    """Take only the requests whose system prompt has this text."""
    sample: int | None = Field(None, ge=1)
    """Take this many, a session at a time."""
    sample_seed: int = 0


class Settings(Protocol):
    """What a log's reader needs of a `Reading`."""

    @property
    def columns(self) -> Columns: ...
    @property
    def system_turns(self) -> str: ...
    @property
    def with_prompt(self) -> str | None: ...
    @property
    def sample(self) -> int | None: ...
    @property
    def sample_seed(self) -> int: ...


def is_log(table: Table, columns: Columns) -> bool:
    """One that has answers, or whose own columns are named, is a table like any other."""
    own = set(map(folded, table.columns)) - set(COLUMNS) - {"model", "name"}
    if (
        any(name and folded(name) in own for _, name in columns)
        or Columns().candidates(table)["expected"]
    ):
        return False
    return looks_logged(table.rows)


def looks_logged(rows: Sequence[Row]) -> bool:
    return any(f.recognises(record_of(row)) for row in rows[:ROWS_TRIED] for f in FORMATS)


def log_table(table: Table, settings: Settings) -> Table:
    found = settings.columns.candidates(table)
    if not (found["messages"] and _has_columns_of_its_own(table, settings.columns)):
        return _of_requests(table, settings)
    if settings.system_turns != "keep":
        context = next(iter(found["context"]), "context")
        table = with_contexts(table, found["messages"][0], context, settings.with_prompt or "")
    elif settings.with_prompt:
        raise AssayError(f"`with_prompt` cannot pick from {table.name} with `system_turns: keep`.")
    return replace(table, rows=_sampled(table.rows, settings), is_log=True)


def _has_columns_of_its_own(table: Table, columns: Columns) -> bool:
    """Such as expected answers, which reading its rows as bare requests would lose."""
    usual, named = Columns().candidates(table), columns.candidates(table)
    if usual["expected"] or set(map(folded, named["expected"])) - {"reply", "model", "name"}:
        return True
    parts = ("input", "context", "group", "image")
    return not looks_logged(table.rows) and any(usual[part] for part in parts)


def _of_requests(table: Table, settings: Settings) -> Table:
    keep, different = settings.system_turns == "keep", dict[str, Row]()
    reader = Reader(settings.with_prompt or "", keep)
    usable = list(reader.read(table))
    contexts = Contexts(table.name, () if keep else (each.prompt for each in usable))
    for each in usable:
        context = contexts.of(each.prompt)
        # A question that is asked again at another time is still a repeat.
        facts = normalise(TIME.sub("", each.prompt if keep else context))
        name = digest([each.conversation, facts] if facts else each.conversation)[:12]
        cells = {"id": name, **each.row.cells} | ({"context": context} if contexts else {})
        # Two instrumentations may log one call, and only one of them its reply.
        if name not in different or (cells["reply"] and not different[name].cells["reply"]):
            different[name] = Row(each.row.number, cells)
    reasons = [
        f"{len(numbers):,} where {why} (first in row {numbers[0]})"
        for why, numbers in sorted(reader.left_out.items(), key=lambda each: -len(each[1]))
    ]
    left_out = [f"Left out: {first_few(reasons, 5, '; ')}."] if reasons else []
    if not different:
        advice = [TO_CAPTURE] if NOT_LOGGED in reader.left_out else []
        why = [*left_out, *advice] or ["None of its records is a call to a model."]
        raise AssayError(" ".join([f"{table.name} has no usable request.", *why]))
    if unread := reader.unread_replies:
        left_out.append(
            f"The reply is empty for {count(len(unread), 'request')}, where the log has it in a "
            f"form that Assay cannot read (first in row {unread[0]})."
        )
    rows = _sampled(list(different.values()), settings)
    remain = "remains" if len(rows) == 1 else "remain"
    summary = (
        f"Read as a log of {count(reader.requests, 'request')}, of which "
        f"{len(usable) - len(different):,} repeat another. {count(len(rows), 'case')} "
        f"{'were sampled' if len(rows) < len(different) else remain}, "
        f"{'with' if keep else 'without'} the system prompt. "
        "A logged reply is an expected answer only if you name the column reply as that."
    )
    own = [*COLUMNS, "context"] if contexts else COLUMNS
    labels = Counter(name for row in rows for name in row.cells if name not in own)
    columns = [*own, *(name for name, _ in labels.most_common(MOST_LABELS))]
    notes = [summary, *left_out, *contexts.notes]
    return Table(table.name, columns, rows, notes, is_log=True)


def _sampled(rows: Sequence[Row], settings: Settings) -> list[Row]:
    """By hash, so that a log which has grown gives mostly the same sample."""

    def order(place: int) -> str:
        cells = rows[place].cells
        return digest([settings.sample_seed, cells.get("group") or cells.get("id") or cells])

    if not settings.sample:
        return list(rows)
    return [rows[n] for n in sorted(sorted(range(len(rows)), key=order)[: settings.sample])]


def with_contexts(table: Table, messages: str, context: str, phrase: str) -> Table:
    """The table with its own columns, and what differs between its system turns under `context`.

    Only the rows whose system turn has the phrase are taken.
    """
    found: list[tuple[str, Row]] = []
    for row in table.rows:
        try:
            rules, turns = split_rules(written_turns(row.cells.get(messages, "")))
        except AssayError as error:
            raise AssayError(f"{table.name}, row {row.number}: {error.message}") from None
        if normalise(phrase) in normalise(prompt := "\n".join(rules)):
            cells = {**row.cells, messages: json.dumps(turns, ensure_ascii=False)}
            found.append((prompt, Row(row.number, cells) if rules else row))
    if not found:
        raise AssayError(f"{table.name} has no system turn with {phrase!r:.80}.")
    contexts = Contexts(table.name, (prompt for prompt, _ in found))

    def filled(prompt: str, row: Row) -> Row:
        texts = filter(None, [contexts.of(prompt), row.cells.get(context, "")])
        return Row(row.number, {**row.cells, context: "\n\n".join(texts)})

    columns = list(dict.fromkeys([*table.columns, context]))
    return replace(
        table,
        columns=columns if contexts else table.columns,
        rows=[filled(prompt, row) if contexts else row for prompt, row in found],
        notes=[*table.notes, *contexts.notes],
        is_log=True,
    )
