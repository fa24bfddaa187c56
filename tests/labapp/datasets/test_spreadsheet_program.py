"""Sheets that a real spreadsheet program has opened and saved: Gnumeric, through `ssconvert`."""

import os
import shutil
import subprocess
from datetime import date, datetime

import openpyxl
import pytest

from labapp.datasets.models import Version
from labapp.datasets.versions import read_version
from labapp.labels.labelling import open_pairs
from tests.labapp.labels.test_labelling import BETTER, waiting
from tests.support.services import needs
from tests.support.world import spelled

AS_SHOWN = ("--export-type=Gnumeric_stf:stf_assistant", "--export-options")
# What was typed, the cell's format, and what Assay reads from a workbook and from a CSV file.
CELLS = [
    ("00123", "@", "00123", "00123"),
    (123, "00000", "00123", "00123"),
    (12345678, "000\\-00\\-0000", "012-34-5678", "012-34-5678"),
    ("12345678901234567890", "@", "12345678901234567890", "12345678901234567890"),
    (123456789012345, "0", "123456789012345", "123456789012345"),
    (date(2026, 3, 4), "dd/mm/yyyy", "2026-03-04", "04/03/2026"),
    (datetime(2026, 3, 4, 9, 30), "yyyy-mm-dd hh:mm", "2026-03-04T09:30:00", "2026-03-04 09:30"),
    ("=0.1+0.2", "General", "0.3", "0.3"),
    ('Zoë; "so",\nthen', "General", 'Zoë; "so",\nthen', 'Zoë; "so",\nthen'),
]


@pytest.fixture
def save_as(tmp_path):
    needs(shutil.which("ssconvert"), "Gnumeric is not installed")
    env = os.environ | {"LC_ALL": "C.UTF-8", "HOME": str(tmp_path), "GSETTINGS_BACKEND": "memory"}

    def save(file, name, *options):
        command = ["ssconvert", "--recalc", *options, file, tmp_path / name]
        subprocess.run(command, check=True, capture_output=True, env=env)
        return tmp_path / name

    return save


@pytest.fixture
def runner(client, account):
    client.force_login(account("runner"))
    return client


def typed(folder, cells):
    book = openpyxl.Workbook()
    book.active.append(["input", "expected"])
    for row, (value, shown_as, *_) in enumerate(cells, 2):
        book.active.append([f"Question {spelled(row)}", value])
        book.active.cell(row, 2).number_format = shown_as
    book.save(folder / "typed.xlsx")
    return folder / "typed.xlsx"


def upload(client, file):
    with file.open("rb") as opened:
        return client.post("/datasets/", {"name": "cases", "file": opened}, follow=True)


@pytest.mark.parametrize("separator", [None, ",", ";"])
def test_cases_keep_their_dates_leading_zeros_and_long_numbers(
    save_as, runner, tmp_path, separator
):
    options = (*AS_SHOWN, f"format=preserve separator={separator}") if separator else ()
    file = save_as(typed(tmp_path, CELLS), "cases.csv" if separator else "cases.xlsx", *options)
    page = upload(runner, file)
    form = {each.name: each.value() for each in page.context["form"] if each.value() is not None}
    runner.post(page.request["PATH_INFO"], form)
    splits = read_version(Version.objects.get(), ()).splits.values()
    cases = sorted((case for split in splits for case in split), key=lambda case: int(case.id))
    assert [case.expected for case in cases] == [cell[3 if separator else 2] for cell in CELLS]


def test_a_number_whose_last_digits_the_program_has_lost_is_refused(save_as, runner, tmp_path):
    file = save_as(typed(tmp_path, [(12345678901234567890, "0")]), "cases.xlsx")
    assert "cell B2: a spreadsheet keeps only 15 digits" in upload(runner, file).text


def test_labels_come_back_from_it_as_a_workbook_and_as_csv(save_as, runner, project, tmp_path):
    run = waiting(project, 16)
    (sheet := tmp_path / "pairs.csv").write_bytes(runner.get(f"/runs/{run}/labels.csv").content)
    book = openpyxl.load_workbook(save_as(sheet, "opened.xlsx"))
    rows = list(book.active.iter_rows(min_row=2))
    assert {row[0].value for row in rows} == {pair.name for pair in open_pairs(run)}
    assert all(row[1].data_type == "s" and "=Request" in row[1].value for row in rows)

    for name, half in [("labels.xlsx", rows[:2]), ("labels.csv", rows[2:])]:
        for row in rows:
            row[4].value = ("Left" if row[2].value == BETTER else "right") if row in half else None
        book.save(tmp_path / "typed.xlsx")
        with save_as(tmp_path / "typed.xlsx", name).open("rb") as file:
            said = runner.post(f"/runs/{run}/labels/upload/", {"sheet": file}, follow=True).text
        assert "Recorded 2 labels" in said
    assert ">Resume<" not in runner.get(f"/runs/{run}/report/").text, "it would cut people off"
    result = project.resume(run).result
    assert (result.fixed, result.broken) == (4, 0)
