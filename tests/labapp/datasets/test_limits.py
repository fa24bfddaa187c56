"""Small files that would be huge in memory are refused before that is built."""

import gzip
import io
import json
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labapp.datasets.reading import Reading, read_table
from methods.core import text_files
from methods.core.errors import AssayError
from methods.core.records import read_records
from methods.core.strings.codecs import read_string

MB = 2**20


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(text_files, "PIECE", 2**16)
    monkeypatch.setattr(text_files, "MAX_RECORD_CHARACTERS", MB)
    monkeypatch.setattr(text_files, "MAX_RECORD_MARKS", 10_000)
    monkeypatch.setattr(text_files, "MAX_LINES", 10_000)


@pytest.mark.parametrize(
    ("kind", "start", "repeated", "limit"),
    [
        ("jsonl", '{"input": "', "a", "1 MB a row"),
        ("jsonl", '{"input": "a"}', "\n", "10,000 rows, counting blank"),
        ("jsonl", '{"input": [' + "[]," * 10_000 + "0]}\n", "a", "10,000 values"),
        ("json", '[{"input": "', "a", "1 MB a row"),
        ("json", '[{"input": [', "0,", "10,000 values"),
        ("json", '{"data": [{"input": [', "{},", "10,000 values"),
        ("json", '{"observations": [', "{},", "10,000 values"),
        ("csv", "input\n", "a", "1 MB a row"),
        ("csv", 'input\n"', "a" * 999 + "\n", "1 MB a row"),
        ("csv", 'input\n"', "\n", "10,000 values"),
        ("csv", "input\n", "\r", "10,000 rows, counting blank"),
        ("tsv", "input\texpected\n", "\t" * 20_000 + "\n", "10,000 values"),
    ],
    ids=lambda value: value[:20],
)
def test_a_huge_row_is_refused_unbuilt(small_limits, kind, start, repeated, limit):
    packed = gzip.compress((start + repeated * (16 * MB // len(repeated))).encode(), 1)
    tracemalloc.start()
    try:
        with pytest.raises(AssayError, match=f"limit of {limit}"):
            read_table(f"a.{kind}.gz", packed, Reading())
        assert tracemalloc.get_traced_memory()[1] < 10 * MB
    finally:
        tracemalloc.stop()


def test_a_wrapped_list_may_be_larger_than_a_row(small_limits):
    rows = [{"input": f"case {n}", "expected": "a"} for n in range(8000)]
    data = json.dumps({"name": "set", "data": rows, "version": 1.5}).encode()
    assert [row.cells for row in read_table("a.json", data, Reading()).rows] == rows
    with pytest.raises(AssayError, match="an object with one such list"):
        read_table("a.json", json.dumps({"a": rows, "b": []}).encode(), Reading())


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=5,
)


@given(st.lists(st.dictionaries(st.text(), VALUES, max_size=3), max_size=4), st.integers(1, 9))
def test_records_read_the_same_wherever_the_pieces_end(records, size):
    def read(name, text):
        pieces = (text[start : start + size] for start in range(0, len(text), size))
        return [record for _, _, record in read_records(name, pieces)]

    assert read("a.json", json.dumps(records, indent=1)) == records
    assert read("a.json", json.dumps({"count": 1.25, "rows": records})) == records
    assert read("a.jsonl", "\r\n".join(map(json.dumps, records))) == records


@pytest.mark.parametrize(
    "text", ['[{"a": 1},\n {"a": tru}]', '[{"a": 1}\n {}]', "[{},]", "[{}] x", '[{},\n {"a": "b']
)
def test_an_error_is_placed_in_the_whole_file(text):
    with pytest.raises(json.JSONDecodeError) as whole:
        json.loads(text)
    with pytest.raises(AssayError, match=f"line {whole.value.lineno} column {whole.value.colno}"):
        list(read_records("a.json", iter(text)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "shift_jis"])
def test_a_character_may_lie_across_two_pieces(monkeypatch, encoding):
    monkeypatch.setattr(text_files, "PIECE", 5)
    data = '{"input": "日本語の質問"}\r\n'.encode(encoding)
    [row] = read_table("a.jsonl", data, Reading(encoding=encoding)).rows
    assert row.cells == {"input": "日本語の質問"}


def parquet(column, **options):
    table = pa.table({"input": column})
    pq.write_table(table, file := io.BytesIO(), compression="zstd", **options)
    return file.getvalue()


def shared(rows):
    return pa.DictionaryArray.from_arrays([0] * rows, ["a" * (MB // 2)])


@pytest.mark.parametrize(
    ("column", "limit"),
    [
        (shared(500), "64 MB for a file of its size"),
        (pa.StructArray.from_arrays([shared(500)], ["text"]), "64 MB for a file of its size"),
        (pa.ListArray.from_arrays([0, 1, 500], shared(500)), "row 2: .* 50 MB a row"),
        (pa.ListArray.from_arrays([0, MB], pa.repeat(0, MB)), "row 1: .* 1,000,000 values"),
        (pa.repeat(0, 500_001), "500,000 cases"),
    ],
    ids=range(5),
)
def test_parquet_is_measured_as_its_rows_would_be(column, limit):
    with pytest.raises(AssayError, match=limit):
        read_table("a.parquet", parquet(column, store_schema=False), Reading())


@pytest.mark.parametrize(
    ("value", "kind", "cell"),
    [
        ("a", pa.large_string(), "a"),
        ("a", pa.string_view(), "a"),
        ("a", pa.json_(), "a"),
        ("a", pa.dictionary(pa.int8(), pa.string()), "a"),
        ([["a"], [], None], pa.large_list(pa.list_(pa.string())), '[["a"], [], null]'),
        ([1, 2], pa.list_(pa.int8(), 2), "[1, 2]"),
        ([("k", "v")], pa.map_(pa.string(), pa.string()), '[["k", "v"]]'),
        (None, pa.null(), ""),
    ],
)
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_measuring_leaves_every_type_readable(value, kind, cell, use_dictionary):
    data = parquet(
        pa.array([value, None, value], kind), use_dictionary=use_dictionary, row_group_size=2
    )
    rows = read_table("a.parquet", data, Reading()).rows
    assert [row.cells["input"] for row in rows] == [cell, "", cell]


@pytest.mark.parametrize(
    ("address", "source", "limit"),
    [
        ("a.ts#A", "const A = " + "[" * 3000 + "]" * 3000, "2,000 levels"),
        ("a.ts#A", "const A = " + "[" * 200_000, "2,000 levels"),
        ("a.py#A", "A = " + " + ".join(['"a"'] * 20_000), "2,000 levels"),
        ("a.py#A", "A = " + '"a" ' * 2001, "2,000 pieces"),
        ("a.json#/A", json.dumps({"k" * 100_000: [0] * 1000}), "50,000,000 characters"),
        ("a.yaml#/A", f"? {'k' * 100_000}\n: {[0] * 1000}", "50,000,000 characters"),
        ("a.toml#/A", '"a".' * 50 + "a = 1", "50 parts"),
    ],
    ids=lambda value: value[:20],
)
def test_a_source_file_past_a_limit_is_refused(address, source, limit):
    with pytest.raises(AssayError, match=f"limit of {limit}"):
        read_string(address, source.encode())


def test_a_string_is_told_from_the_many_that_are_like_it():
    source = json.dumps({"same": ["same"] * 5000}, indent=0).encode()
    assert read_string("a.json#/same/4000", source).line == 4003
    assert read_string("a.toml#/same/b", b'["same"]\na = "same"\nb = "same"\n').line == 3
