"""The one reader of record files: JSON Lines, a JSON list, or a YAML list."""

import io
import json
import re
from collections.abc import Collection, Iterator, Mapping

from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.settings import Settings, read_yaml, validate

MAX_YAML_CHARACTERS = 5_000_000
"""YAML is slow to read, and JSON Lines is not."""
JSON_LINES = (".jsonl", ".ndjson")
PLAIN_JSON = json.JSONDecoder()

Record = Mapping[str, Json]


def decode(
    name: str, data: bytes, encoding: str | None = None, advice: str = "Save it as UTF-8."
) -> str:
    shown = encoding or "UTF-8"
    try:
        text = data.decode(shown).removeprefix("\ufeff")
    except LookupError:
        raise AssayError(f"There is no text encoding named {encoding!r}.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise AssayError(f"{name}, line {line}: not {shown} text. {advice}") from None
    if "\0" in text:
        raise AssayError(f"{name} holds NUL bytes, so it is not {shown} text. {advice}")
    return text


def read_record(place: str, text: str, decoder: json.JSONDecoder = PLAIN_JSON) -> Record:
    return _as_record(place, _parse(place, text, decoder))


def read_records(
    name: str,
    text: str,
    unit: str = "",
    decoder: json.JSONDecoder = PLAIN_JSON,
    record_keys: Collection[str] = (),
) -> Iterator[tuple[int, str, Record]]:
    """Each record's number, its place in words such as "cases.jsonl, line 3", and its fields.

    A JSON file may wrap its list in an object, or be one record that has any of `record_keys`.
    """
    if name.lower().endswith(JSON_LINES):
        if re.match(r"\s*\[\s*\{", text):
            raise AssayError(
                f"{name} holds one JSON list, not an object a line. End its name in .json."
            )
        # Not splitlines, which also breaks at U+2028 inside a string.
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            if line.strip():
                place = f"{name}, {unit or 'line'} {number}"
                yield number, place, read_record(place, line, decoder)
        return
    if name.lower().endswith(".json"):
        document = _parse(name, text, decoder)
    elif len(text) > MAX_YAML_CHARACTERS:
        raise AssayError(f"{name} is over {MAX_YAML_CHARACTERS:,} characters. Use JSON Lines.")
    else:
        document = read_yaml(text, name)
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        is_record = document.keys() & set(record_keys)
        document = [document] if is_record else lists[0] if len(lists) == 1 else None
    if not isinstance(document, list):
        raise AssayError(f"{name} must hold a list, or an object with one such list.")
    for number, value in enumerate(document, 1):
        place = f"{name}, {unit or 'record'} {number}"
        yield number, place, _as_record(place, value)


def read_as(model: type[Settings], name: str, text: str, unit: str = "") -> list[Settings]:
    return [validate(model, record, place) for _, place, record in read_records(name, text, unit)]


def read_entries(name: str, data: bytes, model: type[Settings]) -> list[Settings]:
    """Of a file that must have some."""
    if not (entries := read_as(model, name, decode(name, data), "entry")):
        raise AssayError(f"{name} must be a list of entries, in YAML, JSON or JSON Lines.")
    return entries


def _parse(place: str, text: str, decoder: json.JSONDecoder) -> Json:
    try:
        return decoder.decode(text)
    except RecursionError:
        raise AssayError(f"{place}: not valid JSON: it is nested too many levels deep.") from None
    except ValueError as error:
        raise AssayError(f"{place}: not valid JSON: {error}.") from None


def _as_record(place: str, value: Json) -> Record:
    if not isinstance(value, dict):
        raise AssayError(f"{place}: a record must be a JSON object.")
    return value
