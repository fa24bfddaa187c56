"""From a grid of cells, as CSV and spreadsheets give it, to a table with a header."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from labapp.datasets.table import ErrorCell, Narrow, Row, Table, check_width, collect
from methods.core.errors import AssayError

Line = tuple[int, Sequence[str]]
TOP_ROWS = 30
"""How far down a header is looked for."""
NO_HEADER = "If the file has no header, set the header row to 0 (`header_row: 0` under `data`)."
TOTAL = re.compile(
    r"(?i)((grand |sub)?totals?|total général|summe|gesamt(ergebnis)?|[合总]计|合計) ?:?"
)


@dataclass(frozen=True)
class Header:
    """How to find it."""

    likeness: Callable[[Sequence[str]], float]
    """The share of the wanted columns that these cells name."""
    row: int | None = None
    """Its number, if that is known. 0 when there is none."""


def filled_lines(grid: Iterable[Sequence[str]]) -> Iterator[Line]:
    return ((number, row) for number, row in enumerate(grid, 1) if any(map(str.strip, row)))


def width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def top_lines(lines: Iterator[Line], wanted: Header) -> list[Line]:
    return list(islice((line for line in lines if line[0] >= (wanted.row or 0)), TOP_ROWS))


def header_position(top: Sequence[Line], wanted: Header) -> int:
    """The first line that names the columns, or else the first that is not a title."""
    if wanted.row is not None:
        return 0
    likeness = [wanted.likeness(cells) for _, cells in top]
    named = (index for index, share in enumerate(likeness) if share == 1)
    others = (index for index, share in enumerate(likeness) if share or not _is_title(top[index:]))
    return next(chain(named, others), 0)


def _extent(cells: Sequence[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _is_title(lines: Sequence[Line]) -> bool:
    """A lone cell, or a line that is narrower than the table below it or set apart from it."""
    (number, cells), *below = lines
    if width(cells) == 1 or len(below) < 2:
        return width(cells) == 1
    (first, upper), (second, lower) = below[:2]
    apart = first > number + 1 and second == first + 1
    # Such as a name in the first column and a date in the last.
    at_both_ends = width(cells) == 2 < min(width(upper), width(lower)) and bool(cells[0].strip())
    return apart or at_both_ends or _extent(cells) < min(_extent(upper), _extent(lower))


def _is_total(cells: Sequence[str]) -> bool:
    """A label such as "Total", with nothing but figures beside it."""
    worded = [cell.strip() for cell in cells if any(map(str.isalpha, cell))]
    return len(worded) == 1 and bool(TOTAL.fullmatch(worded[0]))


def grid_table(
    name: str, grid: Iterable[Sequence[str]], wanted: Header, narrow: Narrow = iter
) -> Table:
    lines = filled_lines(grid)
    top = top_lines(lines, wanted)
    if wanted.row and (not top or top[0][0] != wanted.row):
        raise AssayError(f"{name}, row {wanted.row}: it is empty, so it is not the header.")
    if not top:
        raise AssayError(f"{name} is empty.")
    position = header_position(top, wanted)
    header, body = [cell.strip() for cell in top[position][1]], top[position + 1 :]
    if wanted.row == 0:
        header, body = [str(n + 1) for n in range(max(_extent(cells) for _, cells in top))], top
    while not header[-1]:
        header.pop()
    check_width(name, len(header))
    columns = [column for column in header if column]
    if repeated := [c for c, times in Counter(map(str.casefold, columns)).items() if times > 1]:
        raise AssayError(
            f"{name}, row {top[position][0]}: two columns are named {repeated[0]!r}. " + NO_HEADER
        )

    is_named = wanted.row != 0 and wanted.likeness(header) == 1

    last: Line = (0, ())
    notes: list[str] = []

    def row(number: int, cells: Sequence[str]) -> Row:
        nonlocal last
        last = number, cells
        if not notes and (errors := [cell for cell in cells if isinstance(cell, ErrorCell)]):
            notes.append(
                f"{name} has cells with errors, such as {errors[0].shown} in row {number}."
            )
        if width(cells[len(header) :]):
            raise AssayError(
                f"{name}, row {number}: it has {len(cells)} cells and the header {len(header)}. "
                "A cell that holds the separator must be in double quotes."
            )
        if [cell.strip() for cell in cells[: len(header)]] == header and is_named:
            raise AssayError(f"{name}, row {number}: the header is repeated.")
        return Row(number, {c: cell for c, cell in zip(header, cells, strict=False) if c})

    rows = collect(name, (row(*line) for line in chain(body, lines)), narrow)
    # A label in the header's place is also among the labels below it.
    recurs = (c for c in columns for row in rows[:1000] if row.cells.get(c, "").strip() == c)
    number = 0 if wanted.row == 0 else top[position][0]
    if wanted.row is None and not wanted.likeness(header) and next(recurs, None):
        notes.append(f"Row {number} of {name} looks like a case, yet is the header. {NO_HEADER}")
    total_row = last[0] if len(rows) > 1 and _is_total(last[1]) else 0
    return Table(name, columns, rows, notes, number, total_row=total_row)
