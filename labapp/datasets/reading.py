"""From a file's bytes to cases."""

import codecs
import gzip
import io
import math
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import PurePath
from typing import IO, Annotated, Literal, cast

from pydantic import BeforeValidator, Field

from labapp.datasets import archive
from labapp.datasets.columns import INSTRUCTION, SCRIPT, Columns, folded
from labapp.datasets.conversations import Conversations
from labapp.datasets.delimited import read_delimited
from labapp.datasets.grid import Header
from labapp.datasets.images import Images
from labapp.datasets.json_table import read_json
from labapp.datasets.logs.table import ROWS_TRIED, LogSettings, is_log, log_table, looks_logged
from labapp.datasets.marks import MARKS, read_mark
from labapp.datasets.parquet import read_parquet
from labapp.datasets.splits import Similar
from labapp.datasets.table import Narrow, Row, Table, check_size, check_unpacked
from labapp.datasets.tools import row_tools
from labapp.datasets.workbook import read_workbook
from methods.core.cases import Case, OptionalColumn
from methods.core.conversation import transcript
from methods.core.errors import AssayError
from methods.core.text_files import PIECE, decoded
from methods.core.wording import first_few

TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")
SUFFIXES = (*TABLES, ".txt", archive.ZIP)
"""In a zip, a .txt file is more likely a licence or a note than the table."""
GZIP = ".gz"


Separator = Annotated[
    str,
    Field(pattern=r'^[^"\r\n\x00]$'),
    BeforeValidator(lambda written: "\t" if written in ("tab", "\\t") else written),
]


class Reading(LogSettings, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """How to read a data file."""

    columns: Columns = Columns()
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = Field(None, ge=0)
    """Rows count from 1. With 0 there is no header, and the columns are named 1, 2 and so on."""
    separator: Separator | None = None
    system_turns: Literal["drop", "keep"] = "drop"
    similar: Similar = "group"
    """Whether cases that differ only in numbers, ids or punctuation count as one."""


class ReadingOfValues(Reading, frozen=True):
    """Takes a workbook's numbers without their formats, and refuses none."""


def check_kind(name: str) -> str:
    suffix = PurePath(name.lower().removesuffix(GZIP)).suffix
    if suffix not in SUFFIXES:
        kinds = f"{', '.join(SUFFIXES)}, or one of those with {GZIP}"
        raise AssayError(f"{name} is not of a kind that Assay reads: {kinds}.")
    return suffix


def read_table(
    name: str, data: bytes, reading: Reading, variables: Collection[str] | None = None
) -> Table:
    """Given a prompt's `variables`, its rows hold only the cells that cases are made from."""
    table = read_every_row(name, data, reading, variables)
    if not table.total_row or table.rows[-1].number != table.total_row:
        return table
    note = f"Row {table.total_row} of {name} is left out, since it looks like the table's total."
    return replace(table, rows=table.rows[:-1], notes=[*table.notes, note])


def read_every_row(
    name: str, data: bytes, reading: Reading, variables: Collection[str] | None = None
) -> Table:
    """For a stored version, in which every row is a case."""
    unread: set[str] = set()
    narrow = iter if variables is None else partial(_cells_in_use, reading, variables, unread)
    table = replace(_as_written(name, data, reading, narrow), unread=unread)
    if reading.log or (reading.log is None and is_log(table, reading.columns)):
        return log_table(table, reading)
    if reading.sample or reading.with_prompt:
        raise AssayError(f"`sample` and `with_prompt` are for logs, and {name} is not read as one.")
    return table


def _cells_in_use(
    reading: Reading, variables: Collection[str], unread: set[str], rows: Iterator[Row]
) -> Iterator[Row]:
    """The names of the other columns are added to `unread`, if they are filled."""
    first, names = list(islice(rows, ROWS_TRIED)), reading.columns.possible_names()
    names.update(map(folded, variables), MARKS)
    is_used = cache(lambda column: folded(column) in names)
    if reading.log or (reading.log is None and looks_logged(first)):
        return chain(first, rows)  # A log's cases are made from its whole records.

    def narrowed(row: Row) -> Row:
        cells = {column: cell for column, cell in row.cells.items() if is_used(column)}
        unread.update(c for c in row.cells.keys() - cells.keys() - unread if row.cells[c].strip())
        return Row(row.number, cells)

    return map(narrowed, chain(first, rows))


def _opened(name: str, data: bytes) -> IO[bytes]:
    check_size(name, len(data))
    if not name.lower().endswith(GZIP):
        return io.BytesIO(data)
    file = gzip.GzipFile(fileobj=io.BytesIO(data))
    try:
        while file.read(PIECE):  # Once through, keeping nothing.
            check_size(f"{name}, unpacked,", file.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise AssayError(f"{name} is not a whole gzip file: {error}.") from None
    file.rewind()
    return cast(IO[bytes], file)


def _as_written(name: str, data: bytes, reading: Reading, narrow: Narrow) -> Table:
    suffix, header = check_kind(name), Header(reading.columns.likeness, reading.header_row)
    file = _opened(name, data)
    if suffix in (".xlsx", ".parquet", archive.ZIP):
        # These are packed already, so a real one gains little from gzip.
        check_unpacked(name, file.seek(0, io.SEEK_END), len(data))
        file.seek(0)
        if suffix == archive.ZIP:
            return _from_zip(name, file.read(), reading)
        if suffix == ".xlsx":
            as_shown = not isinstance(reading, ReadingOfValues)
            return read_workbook(name, file.read(), reading.sheet, header, narrow, as_shown)
        return read_parquet(name, file.read(), narrow)
    advice = "Save it as UTF-8, or name its encoding with the `encoding` setting (such as cp1252)."
    # Excel's "Unicode Text" is UTF-16, and says so with its first two bytes.
    is_utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding = reading.encoding or ("UTF-16" if is_utf16 else None)
    file.seek(0)
    if all(piece.isspace() for piece in decoded(name, file, encoding, advice)):
        raise AssayError(f"{name} is empty.")
    file.seek(0)
    text = decoded(name, file, encoding, advice)
    if suffix in (".csv", ".tsv", ".txt"):
        return read_delimited(name, text, header, reading.separator, narrow)
    return read_json(name, text, narrow)


def _from_zip(name: str, data: bytes, reading: Reading) -> Table:
    files = archive.unpack(name, data)
    if not (path := archive.table_among(name, files, TABLES)):
        return archive.image_table(name, files)
    table = _as_written(f"{name}/{path}", files[path], reading, iter)
    return replace(table, name=name, files=archive.images_beside(path, files))


def table_cases(
    table: Table,
    columns: Columns,
    variables: Collection[str] = (),
    id_prefix: str = "",
    conversations: Conversations | None = None,
) -> list[Case]:
    """The table's cases, each with the columns that the prompt's variables name."""
    parts = columns.resolve(table)
    conversations = conversations or Conversations(images=Images(packed=table.files))
    named = _variable_columns(table, parts, variables)
    # The prompt may place a column itself, as text.
    if parts.get("context") in named.values() and "context" not in variables:
        del parts["context"]
    if parts.get("tools") in named.values():
        del parts["tools"]
    if parts.get("messages") in named.values():
        parts.setdefault("input", parts.pop("messages"))
    has_turns = bool(parts.keys() & {"messages", "image"})
    expects_reply = "expected" in parts and parts["expected"] == parts.get("messages")
    has_instruction = folded(parts.get("context", "")) == INSTRUCTION

    by_name = {folded(column): column for column in table.columns}
    marks = [by_name.get(name, name) for name in MARKS]

    def case(position: int, row: Row) -> Case:
        origin = f"{table.name}, row {row.number}"
        cell = {part: row.cells.get(column, "") for part, column in parts.items()}
        if has_instruction and not has_turns and not cell["input"].strip():
            cell["input"] = cell.pop("context")
        if "input" in cell and not cell["input"].strip() and SCRIPT in by_name:
            cell["input"] = row.cells.get(by_name[SCRIPT], "")
        for part in ("id",) if has_turns else ("input", "id"):
            if part in cell and not cell[part].strip():
                raise AssayError(f"{origin}: the {part} (column {parts[part]!r}) is empty.")
        if "expected" in parts and parts["expected"] not in row.cells:
            raise AssayError(f"{origin}: the column {parts['expected']!r} is missing.")
        try:
            turns, reply = conversations.read(cell, expects_reply) if has_turns else ([], "")
            tools = row_tools(cell["tools"]) if "tools" in cell else []
        except AssayError as error:
            raise AssayError(f"{origin}: {error.message}") from None
        return Case(
            id=cell.get("id", "").strip() or f"{id_prefix}{position}",
            input=transcript(turns or cell["input"]),
            expected=reply if expects_reply else cell.get("expected", ""),
            context=cell.get("context", ""),
            variables={name: row.cells.get(column, "") for name, column in named.items()},
            group=cell.get("group", "").strip(),
            weight=_weight(origin, cell.get("weight", "")),
            origin=origin,
            slice=cell.get("slice", "").strip(),
            messages=turns or (),
            tools=tools or (),
            generated=read_mark(origin, *(row.cells.get(column, "") for column in marks)),
        )

    return [case(position, row) for position, row in enumerate(table.rows, 1)]


def whole_cases(table: Table, reading: Reading) -> list[Case]:
    """The table's cases, as for a prompt that names every column which plays no other part."""
    taken = {*reading.columns.resolve(table).values(), *MARKS}
    others = [column for column in table.columns if column not in taken]
    conversations = Conversations(reading.system_turns == "keep", Images(packed=table.files))
    return table_cases(table, reading.columns, others, conversations=conversations)


def _variable_columns(
    table: Table, parts: Mapping[str, str], variables: Collection[str]
) -> dict[str, str]:
    by_name = {folded(column): column for column in table.columns}
    named = {}
    for name in sorted(variables):
        if name == "input" or (name == "context" and "context" in parts):
            continue
        column = parts.get("expected") if name == "expected" else by_name.get(folded(name))
        if column and column == parts.get("expected"):
            raise AssayError(
                f"The prompt's {{{{{name}}}}} would show the model the expected answer."
            )
        if column is None and isinstance(name, OptionalColumn):
            continue
        if column is None:
            raise AssayError(
                f"The prompt's {{{{{name}}}}} names no column of {table.name}. "
                f"Its columns are: {first_few(table.columns, 30)}."
            )
        named[name] = column
    return named


def _weight(origin: str, cell: str) -> float:
    try:
        weight = float(cell) if cell.strip() else 1.0
    except ValueError:
        weight = math.nan
    if not 0 < weight < 1e12:
        raise AssayError(f"{origin}: the weight {cell[:40]!r} is not a positive number like 1.5.")
    return weight
