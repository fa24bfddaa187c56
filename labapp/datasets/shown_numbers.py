"""The library gives a cell's value without its format, so codes are first rewritten as text."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from html import escape
from xml.parsers import expat
from zipfile import ZipFile

from labapp.datasets import number_formats as formats
from methods.core.errors import AssayError

NUMBER_CELL = re.compile(
    rb"(?P<tag><(?:\w+:)?c)(?P<attributes>(?:\s[^<>/]{0,200})?)"
    rb"(?P<between>>\s*(?:<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</(?:\w+:)?f>)\s*)?<(?:\w+:)?v>)\s*"
    rb"(?P<number>-?\d{1,400}(?:\.\d{1,400})?(?:[Ee][+-]?\d{1,3})?)\s*(?=<)"
)
LONG_NUMBER = re.compile(rb"v>\s*-?(?:\d{16}|\d(?:\.\d{1,400})?[Ee]\+?0?(?:1[5-9]|[2-9]\d|\d{3}))")
TYPE = re.compile(rb"""\st=["'](\w*)["']""")
STYLE = re.compile(rb"""\ss=["'](\d{1,9})["']""")
COLUMN = re.compile(rb"""\sr=["']([A-Z]+)""")
BUILT_IN = {"0": "General", "11": "0.00E+00", "48": "##0.0E+0", "49": "@"}
"""Of the formats that a file need not spell out. The others read as 0 does."""
LONGEST_FORMAT = 255
LOST = "\ufdd0"
"""Goes before a number whose last digits are gone. Unicode keeps it for such private marks."""


def rewriter(archive: ZipFile) -> Callable[[bytes], bytes] | None:
    """What to make of each file in the workbook. None if every number is as it is shown."""
    styles = _number_formats(archive)
    for_codes = {each for each in set(styles) if formats.is_for_codes(each)}
    if not for_codes and not any(LONG_NUMBER.search(archive.read(m)) for m in archive.infolist()):
        return None

    def rewrite(content: bytes) -> bytes:
        # One long number with every digit shows that a program wrote its column, and lost none.
        cells = NUMBER_CELL.finditer(content) if LONG_NUMBER.search(content) else ()
        whole = {_column(c) for c in cells if formats.has_every_digit(c["number"].decode())}

        def as_text(cell: re.Match[bytes]) -> bytes:
            kind, style = TYPE.search(cell["attributes"]), STYLE.search(cell["attributes"])
            if kind and kind[1] != b"n":
                return cell[0]
            index = int(style[1]) if style else 0
            number_format = styles[index] if index < len(styles) else "General"
            written = cell["number"].decode()
            if formats.is_long(Decimal(written)):
                text = _long(written, number_format, _column(cell) in whole)
            elif number_format in for_codes:
                text = formats.as_code(Decimal(f"{float(written):.15g}"), number_format) or ""
            else:
                text = ""
            if not text:
                return cell[0]
            start = cell["tag"] + TYPE.sub(b"", cell["attributes"]) + b' t="str"' + cell["between"]
            return start + escape(text, quote=False).encode()

        return NUMBER_CELL.sub(as_text, content)

    return rewrite


def _column(cell: re.Match[bytes]) -> bytes:
    return found[1] if (found := COLUMN.search(cell["attributes"])) else b""


def _long(written: str, number_format: str, column_is_whole: bool) -> str:
    if column_is_whole and written.removeprefix("-").isdigit():
        return formats.as_code(Decimal(written), number_format) or written
    return formats.as_quantity(Decimal(written), number_format) or LOST + written


def _number_formats(archive: ZipFile) -> list[str]:
    """That of each cell style, in order."""
    spelled, used, inside = dict(BUILT_IN), list[str](), list[str]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        inside.append(tag.rpartition(":")[2])
        if inside[-2:] == ["numFmts", "numFmt"]:
            code = attributes.get("formatCode", "")[:LONGEST_FORMAT]
            spelled[attributes.get("numFmtId", "")] = code
        elif inside[-2:] == ["cellXfs", "xf"]:
            used.append(attributes.get("numFmtId", "0"))

    if paths := [each for each in archive.namelist() if each.lower() == "xl/styles.xml"]:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = start, lambda tag: inside.pop()
        parser.Parse(archive.read(paths[0]), True)
    return [spelled.get(each, "0") for each in used]


def refusing_lost_digits(name: str, grid: Iterator[list[str]]) -> Iterator[list[str]]:
    for row, cells in enumerate(grid, 1):
        for column, cell in enumerate(cells):
            if cell.startswith(LOST):
                raise AssayError(
                    f"{name}, cell {_letters(column)}{row}: a spreadsheet keeps only "
                    f"{formats.DIGITS_KEPT} digits of a number, so the rest of this one are lost. "
                    "Format its column as text and enter the numbers again, or delete the column."
                )
        yield cells


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)
