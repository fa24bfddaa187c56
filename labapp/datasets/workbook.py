"""XLSX."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, time

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from labapp.datasets.grid import Header, grid_table
from labapp.datasets.table import MAX_BYTES, ErrorCell, Narrow, Table, check_unpacked
from methods.core.errors import AssayError
from methods.core.wording import first_few, suggest

MAX_CELLS = 20_000_000
FILLED_CELL = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,7})["'][^<>/]{0,200}>""")
SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
SHARING_CELL = re.compile(rb"""\bt=["']s["'][^<>]{0,200}>\s{0,200}<(?:\w+:)?v>\s*0*(\d{1,9})""")
ERROR_TYPE = re.compile(rb"""(<(?:\w+:)?c\s[^<>]{0,200}?\bt=["'])e(?=["'])""")
NOT_AS_SHOWN = {
    re.compile(rb"""formatCode=["']00+["']"""): "shows some numbers with leading zeros, which are "
    "not part of their values, and are not read",
    re.compile(
        rb"<v>-?(?:\d{16}|\d(?:\.\d{1,30})?[Ee]\+?(?:1[5-9]|[2-9]\d))"
    ): "has numbers of more than 15 digits, whose last digits a spreadsheet does not keep",
}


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


def _with_errors(grid: Iterator[list[str]], data: bytes, title: str) -> Iterator[list[str]]:
    """The library reads an error as empty, so a copy that calls them text is read beside it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any(ERROR_TYPE.search(archive.read(member)) for member in archive.infolist()):
            return grid
        with zipfile.ZipFile(
            copy := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as new:
            for path in set(archive.namelist()):
                new.writestr(path, ERROR_TYPE.sub(rb"\1str", archive.read(path)))
    copy.seek(0)
    shown = _grid(CalamineWorkbook.from_filelike(copy).get_sheet_by_name(title))
    return (list(map(_marked, *rows)) for rows in zip(grid, shown, strict=False))


def _marked(cell: str, shown: str) -> str:
    if cell == shown:
        return cell
    error = ErrorCell()
    error.shown = shown
    return error


def _notes(name: str, data: bytes) -> Iterator[str]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for sign, what in NOT_AS_SHOWN.items():
            if any(sign.search(archive.read(member)) for member in archive.infolist()):
                yield f"{name} {what}. If they are codes, enter them as text."


def read_workbook(
    name: str, data: bytes, sheet: str | None, wanted: Header, narrow: Narrow = iter
) -> Table:
    try:
        _check_extent(name, data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet and sheet not in book.sheet_names:
            raise AssayError(f"{name} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(title) for title in ([sheet] if sheet else visible)]
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise AssayError(f"{name} is not a readable XLSX workbook: {error}.") from None
    filled = [each for each in sheets if each.height]
    if len(filled) > 1:
        titles = first_few([repr(each.name) for each in filled])
        raise AssayError(f"{name} has several sheets: {titles}. Name one with the `sheet` setting.")
    grid = _with_errors(_grid(filled[0]), data, filled[0].name) if filled else []
    table = grid_table(name, grid, wanted, narrow)
    return replace(table, notes=[*table.notes, *_notes(name, data)])
