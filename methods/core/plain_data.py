"""Python's, NumPy's, pandas' and Polars' values as JSON, with none of those libraries imported."""

import math
from collections.abc import Mapping
from datetime import datetime, time

from pydantic_core import to_jsonable_python

from methods.core.canonical import Json

EMPTY_CELLS = ("NaTType", "NAType")
"""The names of pandas' types for a missing value."""
LARGEST_EXACT_INTEGER = 2**53


class NotPlain(TypeError):
    """A value that JSON cannot hold."""


def plain_data(value: object) -> Json:
    """Lists, dicts, numbers and text. A DataFrame becomes a dict for each row."""
    try:
        return to_jsonable_python(_simplified(value), fallback=_from_array)
    except RecursionError:
        raise NotPlain("a value that contains itself") from None


def is_frame(value: object) -> bool:
    return any(kind.__name__ == "DataFrame" for kind in type(value).__mro__)


def none_if_nan(cell: Json) -> Json:
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def _simplified(value: Json) -> Json:
    if is_frame(value):
        value = _rows(value)
    if isinstance(value, Mapping):
        return {key: _simplified(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_simplified(each) for each in value]
    if type(value).__name__ in EMPTY_CELLS:
        return None
    return value.date() if _is_a_day(value) else value


def _is_a_day(value: object) -> bool:
    """pandas has no type for a date, and holds one as its midnight."""
    return isinstance(value, datetime) and not value.tzinfo and value.time() == time.min


def _from_array(unknown: Json) -> Json:
    if not hasattr(unknown, "tolist"):
        raise NotPlain(f"a {type(unknown).__name__}, which is not plain data")
    dtype = str(getattr(unknown, "dtype", ""))
    if dtype in ("float16", "float32") and hasattr(unknown, "astype"):
        # By way of its text, or 0.1 would become 0.10000000149011612.
        unknown = unknown.astype(str).astype(float)
    elif dtype.endswith("64[ns]"):  # A time in nanoseconds would become a bare integer.
        unknown = unknown.astype(dtype.replace("ns", "us"))
    return _simplified(unknown.tolist())


def _rows(frame: Json) -> list[Json]:
    if len(set(names := list(frame.columns))) < len(names):
        raise NotPlain(f"two columns named {max(names, key=names.count)!r}")
    cells_of = _polars_cells if hasattr(frame, "to_dicts") else _pandas_cells
    columns = [_with_times(cells_of(frame[name])) for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _with_times(cells: list[Json]) -> list[Json]:
    """Among other times, a midnight is a time too."""
    if all(_is_a_day(cell) for cell in cells if isinstance(cell, datetime)):
        return cells
    return [to_jsonable_python(cell) if isinstance(cell, datetime) else cell for cell in cells]


def _polars_cells(column: Json) -> list[Json]:
    is_narrow = str(column.dtype) == "Float32"
    return list((column.cast(str).cast(float) if is_narrow else column).to_list())


def _pandas_cells(column: Json) -> list[Json]:
    known, kind = column.dropna(), column.dtype.kind
    cells = column.astype(object)
    if kind == "f" and all(n.is_integer() and abs(n) <= LARGEST_EXACT_INTEGER for n in known):
        cells = column.astype("Int64").astype(object)  # One gap turns integers into floats.
    elif kind == "f" and column.dtype.itemsize < 8:
        cells = _from_array(column.to_numpy(f"f{column.dtype.itemsize}", na_value=math.nan))
    return [cell if has else None for cell, has in zip(cells, column.notna(), strict=True)]
