"""A table of text cells, and the limits on one."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from methods.core.errors import AssayError
from methods.core.text_files import check_record

MAX_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_PACKING = 200
"""How many times its own size a Parquet file or a workbook may unpack to."""
ALWAYS_UNPACKED_BYTES = 64 * 2**20
MAX_ROWS = 500_000
MAX_COLUMNS = 1000


class ErrorCell(str):
    """A workbook's cell whose formula failed. It is empty as text."""

    shown = ""
    """Such as #DIV/0!."""


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet or, for JSONL, an editor counts it."""
    cells: dict[str, str]


Narrow = Callable[[Iterator[Row]], Iterator[Row]]
"""Drops, as the rows are read, the cells that nothing will use."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    """What its reader should know of how it was read."""
    header_row: int = 0
    """Of a grid that has one."""
    is_log: bool = False
    """Whether its rows were made from logged requests."""
    total_row: int = 0
    """Of a grid whose last row sums up the others."""
    unread: Collection[str] = ()
    """The filled columns whose cells were dropped, since nothing uses them."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Those that came with it in a zip, by their paths from its folder."""

    def filled(self, column: str) -> Iterator[str]:
        return (cell for row in self.rows if (cell := row.cells.get(column, "")).strip())


def check_size(name: str, size: int, most: int = MAX_BYTES) -> None:
    if size > most:
        raise AssayError(f"{name} is larger than the limit of {most // 2**20:,} MB.")


def check_unpacked(name: str, size: int, packed: int) -> None:
    most = min(MAX_UNPACKED_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_PACKING * packed))
    if size > most:
        raise AssayError(
            f"{name} unpacks to more than the limit of {most // 2**20:,} MB for a file of its size."
        )


def check_length(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise AssayError(f"{name} has more than the limit of {MAX_ROWS:,} cases.")


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise AssayError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns.")


def collect(name: str, rows: Iterable[Row], narrow: Narrow = iter) -> list[Row]:
    if not (kept := list(narrow(_within_limits(name, rows)))):
        raise AssayError(f"{name} has no cases.")
    return kept


def _within_limits(name: str, rows: Iterable[Row]) -> Iterator[Row]:
    size = 0
    for number, row in enumerate(rows, 1):
        check_length(name, number)
        check_record(f"{name}, row {row.number}", own := sum(map(len, row.cells.values())))
        if (size := size + own) > MAX_UNPACKED_BYTES:
            raise AssayError(f"{name} unpacks to more than the limit of 1 GB.")
        yield row
