"""XLSX."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from datetime import date, time
from functools import partial
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from labapp.datasets.grid import Header, grid_table
from labapp.datasets.shown_numbers import refusing_lost_digits, rewriter
from labapp.datasets.table import MAX_BYTES, ErrorCell, Narrow, Table, check_unpacked
from methods.core.errors import AssayError
from methods.core.wording import first_few, suggest

MAX_CELLS = 20_000_000
FILLED_CELL = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,7})["'][^<>/]{0,200}>""")
SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
SHARING_CELL = re.compile(rb"""\bt=["']s["'][^<>]{0,200}>\s{0,200}<(?:\w+:)?v>\s*0*(\d{1,9})""")
ERROR_TYPE = re.compile(rb"""(<(?:\w+:)?c\s[^<>]{0,200}?\bt=["'])e(?=["'])""")


def _check_shared_text(name: str, archive: zipfile.ZipFile, packed: int) -> None:
    """A text that many cells share is stored once, and the reader copies it into each."""
    tables = [each for each in archive.namelist() if each.lower().endswith("sharedstrings.xml")]
    if not tables:
        return
    sizes = [len(entry) for entry in SHARED_STRING.split(archive.read(tables[0]))[1:]]
    contents = map(archive.read, archive.infolist())
    used = (int(cell[1]) for content in contents for cell in SHARING_CELL.finditer(content))
    if (size := sum(sizes[number] for number in used if number < len(sizes))) > 2 * MAX_BYTES:
        raise AssayError(
            f"The cells of {name} hold {size / 2**20:,.0f} MB of text, "
            f"past the limit of {2 * MAX_BYTES // 2**20} MB."
        )
    check_unpacked(name, size, packed)


def _check_extent(name: str, data: bytes) -> None:
    """The reader lays a sheet out in full, so one far-off cell in a small file can fill memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked(name, sum(member.file_size for member in archive.infolist()), len(data))
        _check_shared_text(name, archive, len(data))
        for member in archive.infolist():
            letters, rows = {b"A"}, 0
            for cell in FILLED_CELL.finditer(archive.read(member)):
                letters.add(cell[1])
                rows = max(rows, int(cell[2]))
            last = max(letters, key=lambda column: (len(column), column))
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
            if rows * columns > MAX_CELLS:
                raise AssayError(
                    f"{name} reaches column {last.decode()} and row {rows:,}, "
                    f"past the limit of {MAX_CELLS:,} cells."
                )


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        # A spreadsheet shows 15 digits; what lies beyond is binary noise.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(cell).replace("\r\n", "\n")


def _grid(sheet: CalamineSheet) -> Iterator[list[str]]:
    """A row at a time. The library leaves out the empty columns on the left, but not empty rows."""
    margin = [""] * (sheet.start or (0, 0))[1]
    return ([*margin, *map(_text, row)] for row in sheet.iter_rows())


def _rewritten(archive: zipfile.ZipFile, rewrite: Callable[[bytes], bytes]) -> bytes:
    with zipfile.ZipFile(copy := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for path in set(archive.namelist()):
            new.writestr(path, rewrite(archive.read(path)))
    return copy.getvalue()


def _as_shown(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return _rewritten(archive, rewrite) if (rewrite := rewriter(archive)) else data


def _with_errors(grid: Iterator[list[str]], data: bytes, title: str) -> Iterator[list[str]]:
    """The library reads an error as empty, so a copy that calls them text is read beside it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any(ERROR_TYPE.search(archive.read(member)) for member in archive.infolist()):
            return grid
        copy = _rewritten(archive, partial(ERROR_TYPE.sub, rb"\1str"))
    shown = _grid(CalamineWorkbook.from_filelike(io.BytesIO(copy)).get_sheet_by_name(title))
    return (list(map(_marked, *rows)) for rows in zip(grid, shown, strict=False))


def _marked(cell: str, shown: str) -> str:
    if cell == shown:
        return cell
    error = ErrorCell()
    error.shown = shown
    return error


def read_workbook(
    name: str, data: bytes, sheet: str | None, wanted: Header, narrow: Narrow, as_shown: bool
) -> Table:
    try:
        _check_extent(name, data)
        data = _as_shown(data) if as_shown else data
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet and sheet not in book.sheet_names:
            raise AssayError(f"{name} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(title) for title in ([sheet] if sheet else visible)]
    except (CalamineError, zipfile.BadZipFile, zlib.error, ExpatError, RuntimeError) as error:
        raise AssayError(f"{name} is not a readable XLSX workbook: {error}.") from None
    filled = [each for each in sheets if each.height]
    if len(filled) > 1:
        titles = first_few([repr(each.name) for each in filled])
        raise AssayError(f"{name} has several sheets: {titles}. Name one with the `sheet` setting.")
    grid = _with_errors(_grid(filled[0]), data, filled[0].name) if filled else iter(())
    return grid_table(name, refusing_lost_digits(name, grid) if as_shown else grid, wanted, narrow)
