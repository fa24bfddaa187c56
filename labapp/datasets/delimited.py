"""CSV and TSV."""

import csv
import io
from collections.abc import Iterator

from labapp.datasets.grid import (
    Header,
    Line,
    filled_lines,
    grid_table,
    header_position,
    top_lines,
    width,
)
from labapp.datasets.table import MAX_BYTES, Narrow, Table
from methods.core.errors import AssayError

SEPARATORS = ",;\t|"
csv.field_size_limit(MAX_BYTES)


def _from_header(text: str, separator: str, wanted: Header) -> list[Line]:
    start = io.StringIO(text[:100_000], newline=None)
    top = top_lines(filled_lines(csv.reader(start, delimiter=separator)), wanted)
    return top[header_position(top, wanted) :] if top else [(0, [])]


def _separator(text: str, wanted: Header) -> str:
    """The separator under which the header names the columns, or else most rows are as wide
    as it. Counting is no guide: a semicolon file may well hold more commas than semicolons."""

    def fit(separator: str) -> tuple[float, int, int, int]:
        (number, header), *rows = _from_header(text, separator, wanted)
        even = sum(len(cells) == len(header) for _, cells in rows)
        if width(header) < 2:  # One column is what a wrong separator gives.
            return wanted.likeness(header), -1, even, 0
        return wanted.likeness(header), even, -number, width(header)

    return max(SEPARATORS, key=fit)


def read_delimited(
    name: str, text: str, wanted: Header, separator: str | None, narrow: Narrow = iter
) -> Table:
    separator = separator or _separator(text, wanted)
    # Typed by hand as "input, expected": the space is then part of the separator.
    spaced = all(cell.startswith(" ") for cell in _from_header(text, separator, wanted)[0][1][1:])

    def grid() -> Iterator[list[str]]:
        source = io.StringIO(text, newline=None)
        rows_read = 0
        try:
            for cells in csv.reader(
                source, delimiter=separator, skipinitialspace=spaced, strict=True
            ):
                rows_read += 1
                yield cells
        except csv.Error as error:
            raise AssayError(
                f"{name}, row {rows_read + 1}: a cell starts with a double quote and does not end "
                f"with one ({error}). Write a quote inside a quoted cell twice."
            ) from None

    return grid_table(name, grid(), wanted, narrow)
