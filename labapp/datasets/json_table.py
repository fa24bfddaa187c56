"""JSON records as a table, with every number as it was written."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from labapp.datasets.table import Narrow, Row, Table, check_width, collect
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.records import read_records

MAX_DEPTH = 100
WHOLE = ("observations", "parent_id")
"""A file with such a key is one record: Langfuse's trace, or a span that OpenTelemetry printed."""


class Number(str):
    """A number exactly as it was written."""


def _object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} appears twice")
    return members


_DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_object
)


def _written(value: Json, depth: int = 0) -> str:
    if depth > MAX_DEPTH:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, list):
        return "[" + ", ".join(_written(item, depth + 1) for item in value) + "]"
    if isinstance(value, dict):
        members = (f"{_written(key)}: {_written(item, depth + 1)}" for key, item in value.items())
        return "{" + ", ".join(members) + "}"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def _cell(value: Json) -> str:
    text = "" if value is None else str(value) if isinstance(value, str) else _written(value)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("a \\u escape holds half of a character") from None
    return text


def write_json_lines(table: Table) -> bytes:
    """What `read_json` reads back, cell for cell."""
    rows = ({c: row.cells.get(c, "") for c in table.columns} for row in table.rows)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def read_json(name: str, text: Iterator[str], narrow: Narrow = iter) -> Table:
    # By folded name, so that records which differ in letter case share a column.
    columns: dict[str, str] = {}

    def rows() -> Iterator[Row]:
        for number, place, record in read_records(
            re.sub(r"(?i)\.gz$", "", name), text, "row", _DECODER, WHOLE
        ):
            try:
                cells = {
                    columns.setdefault(key.strip().casefold(), _cell(key).strip()): _cell(value)
                    for key, value in record.items()
                }
                if len(cells) < len(record):
                    raise ValueError("two keys differ only in letter case")
            except ValueError as error:
                raise AssayError(f"{place}: {error}.") from None
            check_width(name, len(columns))
            yield Row(number, cells)

    collected = collect(name, rows(), narrow)
    return Table(name, list(columns.values()), collected)
