"""From a file's bytes to cases."""

import math
import re
from collections.abc import Collection, Mapping
from pathlib import PurePath

from pydantic import BaseModel

from labapp.datasets.columns import Columns, folded
from labapp.datasets.delimited import read_delimited
from labapp.datasets.json_table import read_json
from labapp.datasets.table import Row, Table, check_size
from labapp.datasets.workbook import read_workbook
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.records import decode
from methods.core.wording import first_few

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx")
PART_OF_A_QUESTION = re.compile(
    r"(answer_)?(choices?|options?)(_?[a-z0-9])?|candidates|endings?[0-9]?|sol[12]|passages?"
    r"|paragraph|contexts?|documents?|premise|hypothesis"
)


class Reading(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """How to read a data file."""

    columns: Columns = Columns()
    encoding: str | None = None
    sheet: str | None = None


def check_kind(name: str) -> str:
    suffix = PurePath(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise AssayError(f"{name} is not of a kind that Assay reads: {first_few(SUFFIXES)}.")
    return suffix


def read_table(name: str, data: bytes, reading: Reading) -> Table:
    check_size(name, len(data))
    suffix = check_kind(name)
    if suffix == ".xlsx":
        return read_workbook(name, data, reading.sheet, reading.columns.is_header)
    advice = "Save it as UTF-8, or name its encoding with the `encoding` setting (such as cp1252)."
    text = decode(name, data, reading.encoding, advice)
    if not text.strip():
        raise AssayError(f"{name} is empty.")
    if suffix in (".csv", ".tsv"):
        return read_delimited(name, text, reading.columns.is_header)
    return read_json(name, text)


def table_cases(
    table: Table, columns: Columns, variables: Collection[str] = (), id_prefix: str = ""
) -> list[Case]:
    """The table's cases, each with the columns that the prompt's variables name."""
    parts = columns.resolve(table.name, table.columns)
    named = _variable_columns(table, parts, variables)
    if parts.get("context") in named.values() and "context" not in variables:
        del parts["context"]  # The prompt places that column itself, under another name.

    def case(position: int, row: Row) -> Case:
        origin = f"{table.name}, row {row.number}"
        cell = {part: row.cells.get(column, "") for part, column in parts.items()}
        for part in ("input", "id"):
            if part in cell and not cell[part].strip():
                raise AssayError(f"{origin}: the {part} (column {parts[part]!r}) is empty.")
        if not cell["expected"].strip() and parts["expected"] not in row.cells:
            raise AssayError(f"{origin}: the column {parts['expected']!r} is missing.")
        return Case(
            id=cell.get("id", "").strip() or f"{id_prefix}{position}",
            input=cell["input"],
            expected=cell["expected"],
            context=cell.get("context", ""),
            variables={name: row.cells.get(column, "") for name, column in named.items()},
            group=cell.get("group", "").strip(),
            weight=_weight(origin, cell.get("weight", "")),
            origin=origin,
            slice=cell.get("slice", "").strip(),
        )

    return [case(position, row) for position, row in enumerate(table.rows, 1)]


def unsent_columns(table: Table, columns: Columns, variables: Collection[str]) -> list[str]:
    """A warning of columns that look like part of the question, and that nothing sends."""
    parts = columns.resolve(table.name, table.columns)
    used = {*map(folded, parts.values()), *map(folded, variables)}
    unused = [column for column in table.columns if folded(column) not in used]
    lettered = [column for column in unused if folded(column) in "abcdef" and len(column) == 1]
    unsent = [column for column in unused if PART_OF_A_QUESTION.fullmatch(folded(column))]
    unsent += lettered if len(lettered) > 1 else []
    if not unsent:
        return []
    return [
        f"{table.name} has {first_few(list(map(repr, unsent)))}, which looks like part of the "
        f"question, and nothing sends it. Name it in the prompt as {{{{{unsent[0]}}}}}, beside "
        "{{input}}, or map it as `context`."
    ]


def _variable_columns(
    table: Table, parts: Mapping[str, str], variables: Collection[str]
) -> dict[str, str]:
    by_name = {folded(column): column for column in table.columns}
    named = {}
    for name in sorted(variables):
        if name == "input" or (name == "context" and "context" in parts):
            continue
        column = parts["expected"] if name == "expected" else by_name.get(folded(name))
        if column == parts["expected"]:
            raise AssayError(
                f"The prompt's {{{{{name}}}}} would show the model the expected answer."
            )
        if column is None:
            raise AssayError(
                f"The prompt's {{{{{name}}}}} names no column of {table.name}. "
                f"Its columns are: {first_few(table.columns, 30)}."
            )
        named[name] = column
    if variables and "input" not in variables and parts["input"] not in named.values():
        raise AssayError(
            "A prompt with variables becomes the user message, and this one never uses the input "
            f"(column {parts['input']!r}). Add {{{{input}}}} to it."
        )
    return named


def _weight(origin: str, cell: str) -> float:
    try:
        weight = float(cell) if cell.strip() else 1.0
    except ValueError:
        weight = math.nan
    if not 0 < weight < 1e12:
        raise AssayError(f"{origin}: the weight {cell[:40]!r} is not a positive number like 1.5.")
    return weight
