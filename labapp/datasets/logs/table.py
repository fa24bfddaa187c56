"""From a table of log records to a table of cases: one row for each different conversation."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from labapp.datasets.columns import Columns, folded
from labapp.datasets.images import Images
from labapp.datasets.logs import langfuse, opentelemetry, requests
from labapp.datasets.logs.calls import Call, reply_turn, request_turns
from labapp.datasets.table import Row, Table
from labapp.datasets.turns import as_answer, read_turns
from methods.core.canonical import digest
from methods.core.cases import normalise
from methods.core.conversation import transcript
from methods.core.errors import AssayError
from methods.core.images import with_urls
from methods.core.records import Record
from methods.core.wording import count, first_few, one_line, shorten
from methods.rendering.turns import split_rules

FORMATS = (opentelemetry, langfuse, requests)
COLUMNS = ("id", "messages", "reply", "group")
MOST_LABELS = 20
ROWS_TRIED = 100
MALFORMED = (LookupError, TypeError, AttributeError, RecursionError)


class LogSettings(BaseModel, frozen=True):
    log: bool | None = None
    """Whether the file holds logged requests. By default, if it looks so and has no answers."""
    with_prompt: str | None = None
    """Take only the requests whose system prompt has this text."""
    sample: int | None = Field(None, ge=1)
    """Take this many, a session at a time."""
    sample_seed: int = 0


def _record(row: Row) -> Record:
    return {name.casefold(): cell for name, cell in row.cells.items()}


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
    return any(f.recognises(_record(row)) for row in rows[:ROWS_TRIED] for f in FORMATS)


@dataclass
class _Reader:
    settings: LogSettings
    requests: int = 0
    prompts: Counter[str] = field(default_factory=Counter)
    left_out: dict[str, list[int]] = field(default_factory=dict)
    """The numbers of the rows, by the reason."""

    def rows(self, table: Table) -> Iterator[Row]:
        for row in table.rows:
            record = _record(row)
            kind = next((each for each in FORMATS if each.recognises(record)), requests)
            try:
                calls = list(kind.calls(record))
            except (*MALFORMED, ValueError):
                calls = [Call(None)]
            for call in calls:
                self.requests += 1
                try:
                    yield Row(row.number, self._cells(call))
                except (AssayError, ValueError, *MALFORMED) as error:
                    why = "it is malformed" if isinstance(error, MALFORMED) else str(error)
                    self.left_out.setdefault(why.rstrip("."), []).append(row.number)

    def _cells(self, call: Call) -> dict[str, str]:
        rules, turns = split_rules(read_turns(request_turns(call.request)))
        prompt = one_line(" ".join(rules))
        if normalise(self.settings.with_prompt or "") not in normalise(prompt):
            raise ValueError("it has another prompt")
        # Some logs keep the reply with the turns that led to it.
        reply = as_answer(turns.pop()) if turns and turns[-1]["role"] == "assistant" else ""
        if not turns or turns[-1]["role"] not in ("user", "tool"):
            raise ValueError("it has nothing to answer")
        if not (said := normalise(transcript(with_urls(turns, Images().keep)))):
            raise ValueError("it has nothing to answer")
        with suppress(AssayError, ValueError, *MALFORMED):  # The request is a case without it.
            reply = as_answer(read_turns([reply_turn(call.reply)])[0])
        cells = {
            "id": digest(said)[:12],
            "messages": json.dumps(turns, ensure_ascii=False),
            "reply": reply,
            "group": call.session,
            **{name: str(value) for name, value in call.labels.items() if value is not None},
        }
        "".join([*cells, *cells.values()]).encode()  # Refuses half of a character.
        self.prompts[prompt] += 1
        return cells


def log_table(table: Table, settings: LogSettings) -> Table:
    reader, different = _Reader(settings), dict[str, Row]()
    for row in reader.rows(table):
        different.setdefault(row.cells["id"], row)
    reasons = [
        f"{len(numbers):,} where {why} (first in row {numbers[0]})"
        for why, numbers in sorted(reader.left_out.items(), key=lambda each: -len(each[1]))
    ]
    left_out = [f"Left out: {first_few(reasons, 5, '; ')}."] if reasons else []
    if not different:
        advice = "A trace has the turns only if its instrumentation is set to capture content."
        raise AssayError(" ".join([f"{table.name} has no usable request.", *left_out, advice]))
    rows = _sampled(list(different.values()), settings)
    summary = (
        f"Read as a log of {count(reader.requests, 'request')}, of which "
        f"{reader.prompts.total() - len(different):,} repeat another. {count(len(rows), 'case')} "
        f"{'were sampled' if len(rows) < len(different) else 'remain'}, without the system prompt. "
        "A logged reply is an expected answer only if you name the column reply as that."
    )
    labels = Counter(name for row in rows for name in row.cells if name not in COLUMNS)
    columns = [*COLUMNS, *(name for name, _ in labels.most_common(MOST_LABELS))]
    notes = [summary, *left_out, *_mixed(reader.prompts)]
    return Table(table.name, columns, rows, notes, is_log=True)


def _sampled(rows: Sequence[Row], settings: LogSettings) -> list[Row]:
    """By hash, so that a log which has grown gives mostly the same sample."""

    def order(row: Row) -> str:
        return digest([settings.sample_seed, row.cells["group"] or row.cells["id"]])

    drawn = {row.cells["id"] for row in sorted(rows, key=order)[: settings.sample]}
    return [row for row in rows if row.cells["id"] in drawn]


def _mixed(prompts: Counter[str]) -> list[str]:
    common = [f"{shorten(text, 80)!r} ({n:,})" for text, n in prompts.most_common(3) if n > 1]
    if len(prompts) < 2:
        return []
    return [
        f"Its requests have {len(prompts):,} different system prompts"
        + f", most often {', '.join(common)}" * bool(common)
        + ". If they come from several places, `with_prompt` picks one by a phrase. Whatever a "
        "system prompt told the model of its case is not in the case."
    ]
