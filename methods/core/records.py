"""The one reader of record files: JSON Lines, a JSON list, or a YAML list."""

import io
import json
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain

from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.json_stream import JsonStream, not_json
from methods.core.settings import Settings, read_yaml, validate
from methods.core.text_files import (
    SAVE_AS_UTF8,
    RecordTooLarge,
    check_lines,
    check_record,
    count_marks,
    decoded,
    pieces_of,
    split_lines,
)

MAX_YAML_CHARACTERS = 5_000_000
"""YAML is slow to read, and JSON Lines is not."""
MAX_WRAPPER_KEYS = 1000
JSON_LINES = (".jsonl", ".ndjson")
PLAIN_JSON = json.JSONDecoder()

Record = Mapping[str, Json]


def decode(name: str, data: bytes, encoding: str | None = None, advice: str = SAVE_AS_UTF8) -> str:
    return "".join(decoded(name, io.BytesIO(data), encoding, advice))


def read_record(place: str, text: str, decoder: json.JSONDecoder = PLAIN_JSON) -> Record:
    check_record(place, len(text), count_marks(text))
    try:
        return _as_record(place, decoder.decode(text))
    except (ValueError, RecursionError) as error:
        raise not_json(place, error) from None


def read_records(
    name: str,
    text: str | Iterator[str],
    unit: str = "",
    decoder: json.JSONDecoder = PLAIN_JSON,
    record_keys: Collection[str] = (),
) -> Iterator[tuple[int, str, Record]]:
    """Each record's number, its place in words such as "cases.jsonl, line 3", and its fields.

    The text comes whole or in pieces. A JSON file may wrap its list in an object, or be one record
    that has any of `record_keys`.
    """
    pieces = pieces_of(text) if isinstance(text, str) else text
    if name.lower().endswith(JSON_LINES):
        yield from _json_lines(name, pieces, f"{name}, {unit or 'line'}", decoder)
        return
    where = f"{name}, {unit or 'record'}"
    if name.lower().endswith(".json"):
        values = _json_values(name, JsonStream(name, pieces, decoder), where, record_keys)
    elif len(text := "".join(pieces)) > MAX_YAML_CHARACTERS:
        raise AssayError(f"{name} is over {MAX_YAML_CHARACTERS:,} characters. Use JSON Lines.")
    else:
        values = _listed(name, read_yaml(text, name), record_keys)
    for number, value in enumerate(values, 1):
        yield number, f"{where} {number}", _as_record(f"{where} {number}", value)


def _json_lines(
    name: str, pieces: Iterator[str], where: str, decoder: json.JSONDecoder
) -> Iterator[tuple[int, str, Record]]:
    if re.match(r"\s*\[\s*\{", first := next(pieces, "")):
        raise AssayError(
            f"{name} holds one JSON list, not an object a line. End its name in .json."
        )
    for number, line in enumerate(split_lines(name, chain([first], pieces)), 1):
        check_lines(name, number)
        if not line.isspace():
            place = f"{where} {number}"
            yield number, place, read_record(place, line, decoder)


def _json_values(
    name: str, stream: JsonStream, where: str, record_keys: Collection[str]
) -> Iterator[Json]:
    def items() -> Iterator[Json]:
        return (stream.value(f"{where} {number}") for number in stream.members("[]"))

    if stream.peek() == "[":
        yield from items()
        stream.take("")
        return
    try:
        document = stream.value(name)
    except RecordTooLarge as error:
        too_large = RecordTooLarge(error.message)  # Without the traceback, which holds the value.
    else:
        stream.take("")
        yield from _listed(name, document, record_keys)
        return
    # So large an object can only be a wrapper, whose one list is taken a record at a time.
    if stream.peek() != "{":
        raise too_large
    has_list = False
    for number in stream.members("{}"):
        key = stream.value(name)
        if not isinstance(key, str) or key in record_keys or number > MAX_WRAPPER_KEYS:
            raise too_large
        stream.take(":")
        if stream.peek() != "[":
            stream.value(name)
        elif has_list:
            raise _no_list(name)
        else:
            has_list = True
            yield from items()
    stream.take("")
    if not has_list:
        raise _no_list(name)


def _listed(name: str, document: Json, record_keys: Collection[str]) -> Iterator[Json]:
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        is_record = document.keys() & set(record_keys)
        document = [document] if is_record else lists[0] if len(lists) == 1 else None
    if not isinstance(document, list):
        raise _no_list(name)
    return iter(document)


def _no_list(name: str) -> AssayError:
    return AssayError(f"{name} must hold a list, or an object with one such list.")


def read_as(model: type[Settings], name: str, text: str, unit: str = "") -> list[Settings]:
    return [validate(model, record, place) for _, place, record in read_records(name, text, unit)]


def read_entries(name: str, data: bytes, model: type[Settings]) -> list[Settings]:
    """Of a file that must have some."""
    if not (entries := read_as(model, name, decode(name, data), "entry")):
        raise AssayError(f"{name} must be a list of entries, in YAML, JSON or JSON Lines.")
    return entries


def _as_record(place: str, value: Json) -> Record:
    if not isinstance(value, dict):
        raise AssayError(f"{place}: a record must be a JSON object.")
    return value
