"""Taking the values of a JSON document one at a time, each within the limits on a record."""

import json
import re
from collections.abc import Iterator

from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.text_files import check_record, count_marks, is_within_limits

SPACE = re.compile(r"[ \t\n\r]*")
LONGEST_TOKEN = 16
"""Such as `-Infinity`. An error this near the end of what was read may be only where it was cut."""


def not_json(place: str, error: Exception | str) -> AssayError:
    why = "it is nested too many levels deep" if isinstance(error, RecursionError) else error
    return AssayError(f"{place}: not valid JSON: {why}.")


class JsonStream:
    def __init__(self, name: str, pieces: Iterator[str], decoder: json.JSONDecoder) -> None:
        self._name, self._pieces, self._decoder = name, pieces, decoder
        self._text, self._at = "", 0
        self._lines_before = self._columns_before = 0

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
                raise not_json(self._name, error) from None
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
        if not is_within_limits(size := end - self._at, size):
            check_record(place, size)
            check_record(place, size, count_marks(self._text[self._at : end]))

    def _read_more(self) -> bool:
        """Drop what was taken, and read until the rest has doubled or passed a limit."""
        if not (piece := next(self._pieces, "")):
            return False
        self._lines_before, self._columns_before = self._position(self._at)
        self._text, self._at = self._text[self._at :], 0
        parts, size, marks = [self._text], len(self._text), count_marks(self._text)
        while piece:
            parts.append(piece)
            size, marks = size + len(piece), marks + count_marks(piece)
            goes_on = size < 2 * len(self._text) and is_within_limits(size, marks)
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
        return not_json(self._name, f"{message}: line {line + 1} column {column + 1}")
