"""Parquet, with the images that Hugging Face's data sets keep in it."""

import io
import json
from collections.abc import Iterator

from labapp.datasets.table import Narrow, Row, Table, check_width, collect
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.images import data_url

BATCH = 64
"""Small, since a file stores a value once however many rows repeat it."""


def read_parquet(name: str, data: bytes, narrow: Narrow = iter) -> Table:
    try:
        import pyarrow  # type: ignore[import-untyped]
        from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped]

        from labapp.datasets.parquet_size import check_sizes
    except ImportError:
        raise AssayError(f"Reading {name} needs the extra: install assay-lab[parquet].") from None

    def with_short_floats(batch: pyarrow.RecordBatch) -> pyarrow.RecordBatch:
        """Through text, since a float32's 0.1 is 0.10000000149011612 as a Python float."""
        columns = [
            each.cast("string").cast("float64") if each.type == pyarrow.float32() else each
            for each in batch.columns
        ]
        return pyarrow.RecordBatch.from_arrays(columns, batch.schema.names)

    def rows(file: ParquetFile) -> Iterator[Row]:
        batches = map(with_short_floats, file.iter_batches(BATCH, use_threads=False))
        for number, record in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
            yield Row(number, {column: _cell(value) for column, value in record.items()})

    try:
        file = ParquetFile(io.BytesIO(data))
        check_width(name, len(columns := file.schema_arrow.names))
        check_sizes(name, data)
        return Table(name, columns, collect(name, rows(file), narrow))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise AssayError(f"{name} is not a readable Parquet file: {error}".strip()) from None


def _plain(value: object) -> Json:
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        return _plain(value["bytes"] or value["path"])
    if isinstance(value, dict):
        # A column has one type, so each row has every key that any row has.
        return {key: _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, bytes):
        return data_url(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _cell(value: object) -> str:
    if (plain := _plain(value)) is None:
        return ""
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
