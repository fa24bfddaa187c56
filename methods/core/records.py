"""Reading JSON Lines, a JSON list or a YAML list, a record at a time."""

import io
import json
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain

from methods.core import text_files
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.settings import Settings, read_yaml, validate

SPACE = re.compile(r"[ \t\n\r]*")
LONGEST_TOKEN = 16
"""Such as `-Infinity`. An error this near the end of what was read may be only where it was cut."""
MAX_YAML_CHARACTERS = 5_000_000
"""YAML is slow to read, and JSON Lines is not."""
MAX_WRAPPER_KEYS = 1000
JSON_LINES = (".jsonl", ".ndjson")
PLAIN_JSON = json.JSONDecoder()

Record = Mapping[str, Json]


def not_json(place: str, error: Exception | str) -> AssayError:
    why = "it is nested too many levels deep" if isinstance(error, RecursionError) else error
    return AssayError(f"{place}: not valid JSON: {why}.")


class JsonStream:
    def __init__(
        self, name: str, pieces: Iterator[str], decoder: json.JSONDecoder, first_line: int = 1
    ) -> None:
        self.name, self._pieces, self._decoder = name, pieces, decoder
        self._text, self._at = "", 0
        self._lines_before, self._columns_before = first_line - 1, 0

    @property
    def line(self) -> int:
        return self._position(self._at)[0] + 1

    def peek(self) -> str:
        """The next character that is no space. Empty at the end."""
        while True:
            space = SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, wanted: str) -> None:
        if self.peek() != wanted:
            raise self._error(f"Expecting {wanted!r}" if wanted else "Extra data", self._at)
        self._at += len(wanted)

    def members(self, brackets: str) -> Iterator[int]:
        """The number of each member of the list or object that is next. The caller takes each."""
        self.take(brackets[0])
        number = 0
        while self.peek() != brackets[1]:
            if number:
                self.take(",")
            yield (number := number + 1)
        self.take(brackets[1])

    def value(self, place: str) -> Json:
        """If this raises RecordTooLarge, nothing has been taken."""
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                message, end = error.msg, error.pos
            except (ValueError, RecursionError) as error:
                raise not_json(self.name, error) from None
            else:
                self._check(place, end)
                if isinstance(value, dict | list) or not self._is_cut(end) or not self._read_more():
                    self._at = end
                    return value
                continue
            if not (message.startswith("Unterminated string") or self._is_cut(end)):
                raise self._error(message, end)
            self._check(place, len(self._text))
            if not self._read_more():
                raise self._error(message, end)

    def _is_cut(self, position: int) -> bool:
        return position > len(self._text) - LONGEST_TOKEN

    def _check(self, place: str, end: int) -> None:
        if not text_files.is_within_limits(size := end - self._at, size):
            text_files.check_record(place, size)
            text_files.check_record(place, size, text_files.count_marks(self._text[self._at : end]))

    def _read_more(self) -> bool:
        """Drop what was taken, and read until the rest has doubled or passed a limit."""
        if not (piece := next(self._pieces, "")):
            return False
        self._lines_before, self._columns_before = self._position(self._at)
        self._text, self._at = self._text[self._at :], 0
        parts, size, marks = [self._text], len(self._text), text_files.count_marks(self._text)
        while piece:
            parts.append(piece)
            size, marks = size + len(piece), marks + text_files.count_marks(piece)
            goes_on = size < 2 * len(self._text) and text_files.is_within_limits(size, marks)
            piece = next(self._pieces, "") if goes_on else ""
        self._text = "".join(parts)
        return True

    def _position(self, index: int) -> tuple[int, int]:
        """Its line and column in the whole document, from 0."""
        lines = self._text.count("\n", 0, index)
        column = index - self._text.rfind("\n", 0, index) - 1
        return self._lines_before + lines, column if lines else column + self._columns_before

    def _error(self, message: str, index: int) -> AssayError:
        line, column = self._position(index)
        return not_json(self.name, f"{message}: line {line + 1} column {column + 1}")


def decode(
    name: str, data: bytes, encoding: str | None = None, advice: str = text_files.SAVE_AS_UTF8
) -> str:
    return "".join(text_files.decoded(name, io.BytesIO(data), encoding, advice))


def read_record(place: str, text: str, decoder: json.JSONDecoder = PLAIN_JSON) -> Record:
    text_files.check_record(place, len(text), text_files.count_marks(text))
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
    that has any of `record_keys`. Either kind of JSON file may hold one record after another,
    on any number of lines each.
    """
    pieces = text_files.pieces_of(text) if isinstance(text, str) else text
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
    lines = text_files.split_lines(name, chain([first], pieces))
    for number, line in enumerate(lines, 1):
        text_files.check_lines(name, number)
        if line.isspace():
            continue
        place = f"{where} {number}"
        try:
            record = read_record(place, line, decoder)
        except text_files.RecordTooLarge:
            raise
        except AssayError:
            # A record may span lines or share one. If it is broken, the stream says so too.
            rest = JsonStream(place, chain([line], lines), decoder, number)
            yield from _back_to_back(rest, where)
            return
        yield number, place, record


def _back_to_back(stream: JsonStream, where: str) -> Iterator[tuple[int, str, Record]]:
    """Each record is numbered by the line that it starts on."""
    while stream.peek():
        number = stream.line
        stream.name = place = f"{where} {number}"
        yield number, place, _as_record(place, stream.value(place))


def _json_values(
    name: str, stream: JsonStream, where: str, record_keys: Collection[str]
) -> Iterator[Json]:
    def items() -> Iterator[Json]:
        return (stream.value(f"{where} {number}") for number in stream.members("[]"))

    if stream.peek() == "[":
        while stream.peek() == "[":
            yield from items()
        stream.take("")
        return
    try:
        document = stream.value(name)
    except text_files.RecordTooLarge as error:
        # Without the traceback, which holds the value.
        too_large = text_files.RecordTooLarge(error.message)
    else:
        yield from [document] if stream.peek() == "{" else _listed(name, document, record_keys)
        number = 1
        while stream.peek() == "{":
            yield stream.value(f"{where} {(number := number + 1)}")
        stream.take("")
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
