"""Reading text a piece at a time, so that a record past the limits is never built."""

import codecs
import io
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO

from methods.core.errors import AssayError

PIECE = 2**20
MAX_RECORD_CHARACTERS = 50 * 2**20
MAX_RECORD_MARKS = 1_000_000
"""Commas and opening brackets. Each may start a value, which takes far more room than its text."""
MAX_LINES = 2_000_000
"""Of a file with a record on each, counting the blank ones. A full sheet has half as many."""
SAVE_AS_UTF8 = "Save it as UTF-8."


class RecordTooLarge(AssayError):
    """A record is past one of the limits above."""


class WrongEncoding(AssayError):
    """Some bytes are not text in the encoding that was tried."""


def count_marks(text: str) -> int:
    return text.count(",") + text.count("[") + text.count("{")


def is_within_limits(characters: int, marks: int) -> bool:
    return characters <= MAX_RECORD_CHARACTERS and marks <= MAX_RECORD_MARKS


def check_record(place: str, characters: int, marks: int = 0) -> None:
    if characters > MAX_RECORD_CHARACTERS:
        raise RecordTooLarge(
            f"{place}: it is larger than the limit of {MAX_RECORD_CHARACTERS // 2**20} MB a row."
        )
    if marks > MAX_RECORD_MARKS:
        raise RecordTooLarge(
            f"{place}: it has more than the limit of {MAX_RECORD_MARKS:,} values, separators and "
            "brackets a row."
        )


def check_lines(name: str, number: int) -> None:
    if number > MAX_LINES:
        raise AssayError(
            f"{name} has more than the limit of {MAX_LINES:,} rows, counting blank ones."
        )


@lru_cache
def _codec(encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # It refuses codecs such as zlib.
    except (LookupError, ValueError):
        raise AssayError(f"There is no text encoding named {encoding!r}.") from None
    return codecs.lookup(encoding).name


def _decoder(encoding: str, start: bytes) -> codecs.IncrementalDecoder:
    codec, marks = _codec(encoding), (codecs.BOM_LE, codecs.BOM_BE, codecs.BOM_UTF32_BE)
    if codec in ("utf-16", "utf-32") and not start.startswith(marks):
        codec += "-le"
    return codecs.getincrementaldecoder(codec)()


def decoded(
    name: str, file: IO[bytes], encoding: str | None = None, advice: str = SAVE_AS_UTF8
) -> Iterator[str]:
    """The file's text in pieces, without a byte order mark."""
    shown, data, line = encoding or "UTF-8", file.read(PIECE), 1
    decoder, mark = _decoder(shown, data), "\ufeff"
    while data:
        following = file.read(PIECE)
        try:
            text = decoder.decode(data, final=not following).removeprefix(mark)
        except UnicodeError as error:
            line += data.count(b"\n", 0, getattr(error, "start", 0))
            raise WrongEncoding(f"{name}, line {line}: not {shown} text. {advice}") from None
        if "\0" in text:
            raise AssayError(f"{name} holds NUL bytes, so it is not {shown} text. {advice}")
        if text:
            yield text
        data, mark, line = following, "", line + text.count("\n")


def pieces_of(text: str) -> Iterator[str]:
    return (text[start : start + PIECE] for start in range(0, len(text), PIECE))


def split_lines(name: str, pieces: Iterable[str]) -> Iterator[str]:
    """Any line end becomes \\n."""
    newlines, begun, size = io.IncrementalNewlineDecoder(None, translate=True), list[str](), 0
    number = 1
    for piece in pieces:
        # Not splitlines, which also breaks at U+2028 inside a string.
        *ended, rest = newlines.decode(piece).split("\n")
        if ended:
            ended[0], begun, size = "".join([*begun, ended[0]]), [], 0
        for line in ended:
            yield line + "\n"
        begun.append(rest)
        number, size = number + len(ended), size + len(rest)
        check_record(f"{name}, line {number}", size)
    if last := "".join([*begun, newlines.decode("", final=True)]):
        yield last
