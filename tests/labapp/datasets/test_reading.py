import csv
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labapp.datasets import table
from labapp.datasets.columns import Columns
from labapp.datasets.reading import Reading, read_table, table_cases
from labapp.datasets.table_checks import check_cells
from methods.core.errors import AssayError

CLEAN = [("Größe, bitte", "1,5"), ("007", "NA")]
RECORDS = [{"input": i, "expected": e} for i, e in CLEAN]


def read(name, data, **settings):
    reading = Reading(**settings)
    data = data if isinstance(data, bytes) else data.encode()
    table = read_table(name, data, reading)
    reading.columns.resolve(table, needs_answers=True)
    check_cells(table, reading.columns)
    cases = table_cases(table, reading.columns)
    return [(case.input, case.expected) for case in cases]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", 'input,expected\n"Größe, bitte","1,5"\n007,NA'),
        ("a.CSV", "\ufeff Question ;ANSWER\r\nGröße, bitte;1,5\r\n\r\n;\r\n007;NA\r\n"),
        ("a.csv", "sep=;\rquery;Expected Output;\rGröße, bitte;1,5;\r007;NA;\r"),
        ("a.csv", 'Cases, March, all\n,\n\nprompt,label\n"Größe, bitte","1,5"\n007,NA\n'),
        ("a.csv", ',context,target\n0,"Größe, bitte","1,5"\n1,007,NA\n'),
        ("a.csv", 'input, expected\n"Größe, bitte", "1,5"\n007, NA'),
        ("a.txt", "Cases; May\r\ninput\texpected\r\nGröße, bitte\t1,5\r\n007\tNA\r\n"),
        ("a.txt", "input\texpected\r\nGröße, bitte\t1,5\r\n007\tNA\r\n".encode("utf-16")),
        ("a.csv", "input;expected\nGröße, bitte;1,5\n007;NA\n\nTotal:;2\n"),
        ("a.xlsx", workbook(A=[["n", "input", "expected"], *(("#REF!", *c) for c in CLEAN)])),
        ("a.tsv", "input\texpected\nGröße, bitte\t1,5\n007\tNA\n"),
        (
            "a.jsonl",
            '\ufeff{"input": "Größe, bitte", "label": "1,5"}\r\n\n{"Input": "007", "LABEL": "NA"}',
        ),
        ("a.json", json.dumps({"cases": [{"input": i, "expected": e} for i, e in CLEAN]})),
        ("a.xlsx", workbook(Cases=[["Title"], [], ["Input", "Expected"], *CLEAN], Empty=[])),
    ],
    ids=range(14),
)
def test_files_as_people_save_them_read_like_a_clean_one(name, data):
    assert read(name, data) == CLEAN


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(("indent", "between"), [(None, "\n"), (None, ""), (4, "\n"), (4, "")])
def test_json_records_may_follow_one_another(name, indent, between):
    text = between.join(json.dumps(record, indent=indent) for record in RECORDS)
    assert read(name, text) == CLEAN
    with pytest.raises(AssayError, match=rf"not valid JSON.*line {text.count(chr(10)) + 2} col"):
        read(name, text + '\n{"input": oops}')


def test_values_stay_as_they_were_written():
    line = '{"input": 9007199254740993, "expected": %s}\n'
    values = ["0", "false", "1.50", "1e3", '{"a": [1.0, "é", null]}']
    assert read("a.jsonl", "".join(line % v for v in values)) == [
        ("9007199254740993", v) for v in values
    ]
    sheet = workbook(Cases=[["input", "expected"], [7, 0.1 + 0.2], ["x", False]])
    assert read("a.xlsx", sheet) == [("7", "0.3"), ("x", "false")]


def test_an_error_in_a_column_that_is_not_used_is_noted():
    sheet = workbook(Cases=[["input", "expected", "share"], ["a", "b", 1], ["c", "d", "#DIV/0!"]])
    assert "#DIV/0! in row 3" in read_table("a.xlsx", sheet, Reading(), ()).notes[0]


def test_long_and_multi_line_cells():
    long = "word " * 40_000
    assert read("a.csv", f'input,expected\r\n"a\r\n""b""",{long}\r\n') == [('a\n"b"', long)]
    assert read("a.jsonl", '{"input": "a\u2028b", "expected": "c"}') == [("a\u2028b", "c")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_needs_its_setting(encoding):
    data = "input;expected\nGröße, bitte;1,5\n007;NA".encode(encoding)
    with pytest.raises(AssayError, match=r"a\.csv, line \d: not UTF-8.*`encoding`"):
        read("a.csv", data)
    assert read("a.csv", data, encoding=encoding) == CLEAN


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "input", "x"
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "input,expected\n", "no cases"),
        (
            "a.csv",
            "question,prompt,answer\na,b,c",
            r"(?s)question and prompt.*columns: \{input: question",
        ),
        ("a.csv", "question,notes\na,b", "Its columns are: question, notes"),
        ("a.csv", "input,Input,expected\na,b,c", "two columns are named"),
        ("a.csv", "input,expected\na,b\nc, d,e", "row 3: it has 3 cells"),
        ("a.csv", 'input,expected\na,b\n"c,d\ne,f', "row 3: a cell starts with a double quote"),
        ("a.csv", "input,expected\na,b\nc", "row 3: the column 'expected' is missing"),
        ("a.csv", "input,expected\n,b", "row 2: the input"),
        ("a.csv", "input,expected\na,b\ninput,expected", "row 3: the header is repeated"),
        ("a.jsonl", '{"input": "a", "expected": "b"}\n{"input": ', "row 2: not valid JSON"),
        ("a.jsonl", '{"input": "a", "input": "b"}', "appears twice"),
        ("a.jsonl", '["a", "b"]', "must be a JSON object"),
        ("a.jsonl", '{"input": "\\ud83d", "expected": "b"}', "half of a character"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.json", '{"train": [], "test": []}', "one such list"),
        ("a.xlsx", "input,expected", "not a readable XLSX"),
        ("a.xlsx", workbook(One=[["a"]], Two=[["b"]]), "several sheets: 'One', 'Two'"),
        ("a.xlsx", far_cell(), "past the limit"),
        ("a.xlsx", workbook(A=[["input", "label"], ["a", "#N/A"]]), "row 2: .*'label'.* #N/A"),
        ("a.pdf", "x", "not of a kind"),
    ],
    ids=range(21),
)
def test_a_message_names_file_row_and_cause(name, data, message):
    with pytest.raises(AssayError, match=message) as refusal:
        read(name, data)
    assert name in refusal.value.message


def test_named_columns_settle_an_ambiguity():
    assert read("a.csv", "question,prompt,answer\na,b,c", columns=Columns(input="Prompt")) == [
        ("b", "c")
    ]


OWN_NAMES = [("Ticket text", "Queue"), ("Reset it, please", "account"), ("Late", "shipping")]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", "Tickets, March\n" + "".join(f"{a};{b}\n" for a, b in OWN_NAMES)),
        ("a.csv", "Tickets\tMarch\n" + "".join(f"{a}\t{b}\tx{b}\n" for a, b in OWN_NAMES)),
        ("a.xlsx", workbook(Cases=[["Tickets", "March"], [], *OWN_NAMES])),
        ("a.csv", "Tickets;;March\n" + "".join(f"{a};{b};x{b}\n" for a, b in OWN_NAMES)),
    ],
    ids=range(4),
)
def test_a_title_is_passed_over_whatever_the_columns_are_called(name, data):
    with pytest.raises(AssayError, match="Its columns are: Ticket text, Queue"):
        read(name, data)
    assert read(name, data, columns=Columns(input="ticket text", expected="queue")) == OWN_NAMES[1:]


def test_the_header_row_and_the_separator_can_be_chosen():
    text, numbered = "a,x\nb,y\nc,x\n", Columns(input="1", expected="2")
    with pytest.raises(AssayError, match=r"no header.*header_row: 0"):
        read("a.csv", text)
    assert "looks like a case" in read_table("a.csv", text.encode(), Reading()).notes[0]
    assert read("a.csv", text, header_row=0, columns=numbered) == [*zip("abc", "xyx", strict=True)]
    assert read("a.csv", text, header_row=2, columns=Columns(input="b", expected="y")) == [
        ("c", "x")
    ]
    assert read("a.csv", "input:label\na, b:c", separator=":") == [("a, b", "c")]
    with pytest.raises(AssayError, match="row 9: it is empty"):
        read("a.csv", text, header_row=9)


def test_too_many_rows_are_refused():
    with pytest.raises(AssayError, match="limit of 500,000"):
        read("a.csv", "input,expected\n" + "a,b\n" * (table.MAX_ROWS + 1))


CELLS = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1).filter(
    str.strip
)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_wrote_reads_back(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("input", "expected"), *rows])
    assert read("a.csv", text.getvalue()) == rows


def test_a_small_workbook_whose_cells_share_one_long_text_is_refused():
    rows = "".join(f'<row><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(1, 20_000))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", f"<sheetData>{rows}</sheetData>")
    with pytest.raises(AssayError, match="hold 573 MB of text, past the limit of 400 MB"):
        read_table("cases.xlsx", file.getvalue(), Reading())


def written_as(suffix, rows):
    if suffix == "xlsx":
        return workbook(Cases=[list(rows[0]), *(list(row.values()) for row in rows)])
    if suffix == "parquet":
        table, file = pytest.importorskip("pyarrow").Table.from_pylist(rows), io.BytesIO()
        pytest.importorskip("pyarrow.parquet").write_table(table, file)
        return file.getvalue()
    if suffix == "jsonl":
        return "\n".join(map(json.dumps, rows)).encode()
    csv.writer(text := io.StringIO()).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().encode()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_only_the_columns_in_use_are_held(suffix):
    used = [{"Text": f"t{n}", "Answer": "a", "group": "g", "Plan Name": "p"} for n in range(150)]
    data = written_as(suffix, [row | {"choices": "unused"} for row in used])
    reading, variables = Reading(columns=Columns(input="text")), {"input", "plan_name"}
    narrow, whole = (read_table(f"a.{suffix}", data, reading, v) for v in (variables, None))
    assert [row.cells for row in narrow.rows] == used
    assert whole.rows[-1].cells["choices"] == "unused" and narrow.columns == whole.columns
    cases = [table_cases(each, reading.columns, variables) for each in (narrow, whole)]
    assert cases[0] == cases[1]


def test_a_sheet_that_starts_away_from_its_corner_keeps_its_row_and_column_numbers():
    data = workbook(Cases=[[], [], [None, None, "a", "x"], [], [None, None, "b", "y"]])
    found = read_table("a.xlsx", data, Reading(header_row=0))
    assert [(row.number, row.cells["3"]) for row in found.rows] == [(3, "a"), (5, "b")]
