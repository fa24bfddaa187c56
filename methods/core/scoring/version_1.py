"""How version 1 of the scorers read replies. Runs frozen with it still verify with it."""

import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

import regex

from methods.core.scoring.patterns import captured

PATTERN_SECONDS = 2
JSON_MISMATCH = "{what} is {got}, not {right}"
LIST_MISMATCH = "{what} was {got}, not {right}"
WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W\p{Han}\p{Hiragana}\p{Katakana}]+")
FENCED = re.compile(r"```(?:json)?\s*\n(.*?)```", re.DOTALL | re.IGNORECASE)
NUMBER = re.compile(
    r"(?:(?<![\w)])(?P<sign>[-−+]))?[$€£]?"
    r"(?P<digits>(?:(?:\d{1,3}(?:,\d{3}(?!\d))+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?)"
)


def last_match(pattern: str, text: str) -> str | None:
    try:
        matches = list(regex.finditer(pattern, text, timeout=PATTERN_SECONDS))
    except TimeoutError:
        return None
    return captured(matches[-1]) if matches else None


def chosen(answer: str, labels: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(regex.findall(r"(?<!\w)\L<all>(?!\w)", answer, all=set(labels))))


def unfenced(answer: str) -> str:
    return fenced[1].strip() if (fenced := FENCED.search(answer)) else answer


def final_number(answer: str) -> tuple[str, Fraction] | None:
    found = list(NUMBER.finditer(answer))
    return (found[-1][0], _value(found[-1])) if found else None


def whole_number(text: str) -> Fraction | None:
    match = NUMBER.fullmatch(text.strip().removesuffix("%").rstrip())
    return _value(match) if match else None


def _value(match: re.Match[str]) -> Fraction:
    size = Fraction(Decimal(match["digits"].replace(",", "")))
    return -size if match["sign"] in ("-", "−") else size
