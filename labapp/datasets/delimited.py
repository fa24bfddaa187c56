"""CSV and TSV."""

import csv
import io
from collections.abc import Iterator
from itertools import chain

from labapp.datasets import grid
from labapp.datasets.table import MAX_BYTES, Narrow, Table, check_width
from methods.core import text_files
from methods.core.errors import AssayError

SEPARATORS = ",;\t|"
WIDEST_SHEET = 16_384
"""A spreadsheet may save its empty columns too."""
csv.field_size_limit(MAX_BYTES)


def _from_header(text: str, separator: str, wanted: grid.Header) -> list[grid.Line]:
    start = io.StringIO(text[:100_000], newline=None)
    top = grid.top_lines(grid.filled_lines(csv.reader(start, delimiter=separator)), wanted)
    return top[grid.header_position(top, wanted) :] if top else [(0, [])]


def _separator(text: str, wanted: grid.Header) -> str:
    """The separator under which the header names the columns, or else most rows are as wide
    as it. Counting is no guide: a semicolon file may well hold more commas than semicolons."""

    def fit(separator: str) -> tuple[float, int, int, int]:
        (number, header), *rows = _from_header(text, separator, wanted)
        even = sum(len(cells) == len(header) for _, cells in rows)
        if grid.width(header) < 2:  # One column is what a wrong separator gives.
            return wanted.likeness(header), -1, even, 0
        return wanted.likeness(header), even, -number, grid.width(header)

    return max(SEPARATORS, key=fit)


def read_delimited(
    name: str,
    text: Iterator[str],
    wanted: grid.Header,
    separator: str | None,
    narrow: Narrow = iter,
) -> Table:
    start = next(text, "")
    separator = separator or _separator(start, wanted)
    # Typed by hand as "input, expected": the space is then part of the separator.
    spaced = all(cell.startswith(" ") for cell in _from_header(start, separator, wanted)[0][1][1:])
    lines = text_files.split_lines(name, chain([start], text))
    return grid.grid_table(name, _rows(name, lines, separator, spaced), wanted, narrow)


def _rows(name: str, lines: Iterator[str], separator: str, spaced: bool) -> Iterator[list[str]]:
    number, size, marks = 1, 0, 0

    def measured(line: str) -> str:
        """Before the reader sees it, since a quoted cell may run on for any number of lines."""
        nonlocal size, marks
        size += len(line)
        marks += (
            1 + text_files.count_marks(line) + (0 if separator == "," else line.count(separator))
        )
        if not text_files.is_within_limits(size, marks):
            text_files.check_record(f"{name}, row {number}", size, marks)
        return line

    try:
        for cells in csv.reader(
            map(measured, lines), delimiter=separator, skipinitialspace=spaced, strict=True
        ):
            text_files.check_lines(name, number)
            if len(cells) > WIDEST_SHEET:
                check_width(name, len(cells))
            number, size, marks = number + 1, 0, 0
            yield cells
    except csv.Error as error:
        raise AssayError(
            f"{name}, row {number}: a cell starts with a double quote and does not end "
            f"with one ({error}). Write a quote inside a quoted cell twice."
        ) from None
