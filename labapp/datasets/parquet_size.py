"""What a Parquet file's rows would take, found without building them.

A file stores a value once however many rows repeat it, so its own size says little.
"""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
from numpy.typing import NDArray
from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped]

from labapp.datasets.table import check_length, check_unpacked
from methods.core.text_files import MAX_RECORD_CHARACTERS, check_record, is_within_limits

VALUE_BYTES = 8
BATCH = 65_536
Sizes = NDArray[np.int64]


def check_sizes(name: str, data: bytes) -> None:
    metadata = ParquetFile(BytesIO(data)).metadata
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    check_length(name, sum(group.num_rows for group in groups))
    stated = sum(
        chunk.total_uncompressed_size
        + chunk.num_values * max(VALUE_BYTES, metadata.schema.column(number).length)
        for group in groups
        for number, chunk in enumerate(_chunks(group))
    )
    check_unpacked(name, stated, len(data))
    # These come as each different value once, with a number for each row.
    chunks = (each for group in groups for each in enumerate(_chunks(group)))
    encoded = {number for number, chunk in chunks if chunk.has_dictionary_page}
    file = ParquetFile(BytesIO(data), read_dictionary=sorted(encoded))
    size = rows = 0
    for number, group in enumerate(groups):
        for batch in file.iter_batches(_batch_size(group), [number], use_threads=False):
            sizes, values = _sum([_sizes(column) for column in batch.columns], len(batch))
            for worst in {int(sizes.argmax()), int(values.argmax())}:
                check_record(f"{name}, row {rows + worst + 1}", sizes[worst], values[worst])
            size, rows = size + int(sizes.sum()), rows + len(batch)
            check_unpacked(name, size, len(data))


def _chunks(group: Any) -> Iterator[Any]:
    return (group.column(number) for number in range(group.num_columns))


def _batch_size(group: Any) -> int:
    """With this encoding each value may repeat the one before, and is always built in full."""
    prefixed = (chunk for chunk in _chunks(group) if "DELTA_BYTE_ARRAY" in chunk.encodings)
    longest = sum(chunk.total_uncompressed_size for chunk in prefixed)
    return min(BATCH, max(1, MAX_RECORD_CHARACTERS // max(1, longest)))


def _sum(parts: list[Sizes], length: int) -> Sizes:
    return sum(parts, np.zeros((2, length), np.int64))


def _sizes(array: Any) -> Sizes:
    """Two rows of numbers: the bytes of text in each element, and the values in it."""
    if isinstance(array, pa.ExtensionArray):
        return _sizes(array.storage)
    if pa.types.is_dictionary(array.type):
        with_null = np.pad(_sizes(array.dictionary), ((0, 0), (0, 1)))
        numbers = array.indices.cast(pa.int64()).fill_null(len(array.dictionary))
        return np.asarray(with_null[:, numbers.to_numpy()])
    if pa.types.is_struct(array.type):
        return _sum([_sizes(field) for field in array.flatten()], len(array))
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(array.type.field(0).type))
    if pa.types.is_nested(array.type):
        lengths = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
        if not is_within_limits(0, lengths.max(initial=0)):
            return np.stack([np.zeros_like(lengths), lengths])  # It is refused for these alone.
        totals = np.pad(_sizes(array.flatten()), ((0, 0), (1, 0))).cumsum(axis=1)
        return np.diff(totals[:, np.pad(lengths, (1, 0)).cumsum()])
    sizes = np.ones((2, len(array)), np.int64)
    if pa.types.is_string_view(array.type) or pa.types.is_binary_view(array.type):
        array = array.cast(pa.large_binary())
    with suppress(pa.ArrowNotImplementedError):  # It is neither text nor bytes.
        sizes[0] = pc.binary_length(array).fill_null(0).to_numpy()
    return sizes
