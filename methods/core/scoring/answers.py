"""Expected values that list several acceptable answers."""

import json
import re

from methods.core.canonical import Json
from methods.core.cells import as_json

PYTHON_VALUE = re.compile(r"'|True|False|None|np\.")
PADDED = re.compile(r"(-?\d+)\.0|(\d{4}-\d\d-\d\d)[ T]00:00:00")
"""As pandas writes an integer in a column with gaps, and a date that is held as a time."""


def python_as_json(expected: str) -> str:
    """Without a sign of Python it stays, since `[1 2]` may be a matrix or a pattern."""
    return as_json(expected) if PYTHON_VALUE.search(expected) else expected


def unpadded(answer: str) -> str:
    """`1` for `1.0`, and the date for its midnight."""
    return found[1] or found[2] if (found := PADDED.fullmatch(answer)) else answer


def acceptable_answers(expected: str) -> list[str]:
    """The answers of a JSON list or of SQuAD's forms. Any other text is its own one answer.

    Blank and repeated answers are left out, so a list may give none.
    """
    entries = entries_of(expected)
    if entries == [expected]:
        return entries
    return list(dict.fromkeys(filter(None, map(str.strip, entries))))


def entries_of(text: str) -> list[str]:
    if not text.lstrip().startswith(("[", "{")):
        return [text]
    try:
        # Numbers stay as they were written: 1.50 is not 1.5 to `exact`.
        listed = _texts(json.loads(text, parse_int=str, parse_float=str))
    except (ValueError, RecursionError):
        listed = None
    if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
        return [text]
    return listed


def _texts(value: Json) -> Json:
    """SQuAD has one object of lists on Hugging Face, and a list of objects in its own files."""
    return [_text(each) for each in value] if isinstance(value, list) else _text(value)


def _text(value: Json) -> Json:
    is_squad = isinstance(value, dict) and value.keys() - {"answer_start", "answer_end"} == {"text"}
    return value["text"] if is_squad else value


def quoted_answers(expected: str) -> list[str]:
    """The same, where `[0, 1]` is itself an answer: an interval, or a class of characters."""
    return acceptable_answers(expected) if '"' in expected else [expected]
