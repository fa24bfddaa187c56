"""A workbook's codes read as a person sees them, and stored versions as they always did."""

import io
import zipfile

import openpyxl
import pytest

from labapp.datasets.models import Version
from labapp.datasets.reading import Reading, read_table
from labapp.datasets.splits import Ratios
from labapp.datasets.versions import AS_SHOWN, Source, add_version, read_version, reading_of
from labapp.lifecycle.resplitting import split_again
from methods.core.errors import AssayError
from tests.support.world import spelled

PHONE = r"[<=9999999]###\-####;\(###\)\ ###\-####"


def workbook(*cells):
    """Each cell is a number just as the file spells it, and its format."""
    book = openpyxl.Workbook()
    book.active.append(["input", "expected"])
    for row, (_, number_format, *_) in enumerate(cells, 2):
        book.active.append([f"Question {spelled(row)}", -row])
        book.active.cell(row, 2).number_format = number_format
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for path in old.namelist():
            text = old.read(path).decode()
            for row, (written, *_) in enumerate(cells, 2):
                text = text.replace(f"<v>{-row}</v>", f"<v>{written}</v>")
            new.writestr(path, text)
    return file.getvalue()


def read(*cells):
    return [row.cells["expected"] for row in read_table("a.xlsx", workbook(*cells), Reading()).rows]


def test_codes_read_as_shown_and_amounts_as_their_values():
    cells = [
        ("123", "00000", "00123"),
        ("0", "000", "000"),
        ("1234567", '"A&B-"000', "A&B-1234567"),
        ("21340001", "00000-0000", "02134-0001"),
        ("5551234", PHONE, "555-1234"),
        ("2125551234", PHONE, "(212) 555-1234"),
        ("8.1999999999999993", "000.00", "008.20"),
        ("12.5", "00000", "12.5"),
        ("1234.5", "#,##0.00", "1234.5"),
        ("0.25", "0%", "0.25"),
        ("46085", "dd/mm/yyyy", "2026-03-04"),
        ("6.0200000000000001E+23", "General", "6.02E+23"),
        ("6.02214076E+23", "0.00E+00", "6.02214076E+23"),
        ("2E+15", "#,##0", "2000000000000000"),
    ]
    assert read(*cells) == [shown for *_, shown in cells]


def test_long_numbers_are_read_whole_or_refused_by_their_cell():
    for whole in (["1234567890123456", "1234567890123450"], ["12345678901234567891"]):
        assert read(*((each, "General") for each in whole)) == whole
    for cut in ("1234567890123450", "1.23456789012345E+19", "12345678901234567168"):
        with pytest.raises(AssayError, match=r"a\.xlsx, cell B3: .* 15 digits"):
            read(("7", "0"), (cut, "0"))


def test_a_version_keeps_the_way_that_it_was_read(db):
    def answers(version):
        return {case.expected for case in read_version(version, ()).splits["heldout"]}

    source = Source("a.xlsx", workbook(*[("123", "00000")] * 4), Reading())
    version = add_version("codes", source, Ratios(heldout=1), None)
    assert answers(version) == {"00123"}

    del version.reading[AS_SHOWN]  # As an earlier release stored it.
    Version.objects.update(reading=version.reading, sha256="0" * 64)
    earlier = Version.objects.get()
    again = split_again(earlier, reading_of(earlier).columns, Ratios(heldout=1), None)
    assert again != earlier and answers(earlier) == answers(again) == {"123"}
