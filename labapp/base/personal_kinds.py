"""The kinds of personal data that can be recognised by their form."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stdnum import iban, luhn

STREETS = (
    "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|drive|dr|court|ct|way|place|terrace|close"
    "|square|crescent|parkway|highway"
)
ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")
"""In JSON and in source code. It would otherwise join the word that follows it."""


def _is_card(text: str) -> bool:
    digits = re.sub(r"\D", "", text)
    return 13 <= len(digits) <= 19 and luhn.is_valid(digits)


def _is_iban(text: str) -> bool:
    """The pattern may have run on into a word in capitals."""
    return any(iban.is_valid(each) for each in (text, text.rpartition(" ")[0]))


@dataclass(frozen=True)
class Kind:
    name: str
    plural: str
    pattern: str
    is_valid: Callable[[str], bool] = bool
    hint: str = r"\d"
    """A quick pattern that every match has a part of, so that most texts skip the slow one."""

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        if re.search(self.hint, text):
            yield from (m.span() for m in re.finditer(self.pattern, text) if self.is_valid(m[0]))


KINDS = (
    Kind(
        "email address",
        "email addresses",
        r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]+)*\.[A-Za-z]{2,}",
        hint="@",
    ),
    Kind(
        "card number",
        "card numbers",
        r"(?<![\w.])(?:[2-6]\d{12,18}|[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5})\b",
        _is_card,
        hint=r"\d{4}",
    ),
    Kind(
        "bank account",
        "bank accounts",
        r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b",
        _is_iban,
        hint=r"[A-Z][A-Z]\d\d",
    ),
    Kind(
        "social security number",
        "social security numbers",
        r"(?<![\w-])\d{3}-\d\d-\d{4}\b",
        hint=r"-\d{4}",
    ),
    Kind(
        "phone number",
        "phone numbers",
        r"(?<![\w+.-])(?:\+[1-9](?:[ ().-]{0,2}\d){7,14}"
        r"|(?:1-)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}"
        r"|\d{3} \d{3} \d{4}|0\d{2,4} \d{3,4} ?\d{3,4})\b",
    ),
    Kind(
        "street address",
        "street addresses",
        rf"\b\d{{1,5}}[A-Za-z]?,? (?:(?:[A-Z][\w'.]*|\d+(?:st|nd|rd|th)) ){{1,3}}(?i:{STREETS})\b"
        r"|\b\d{1,5} (?:[a-z]+ ){1,2}(?:street|avenue|boulevard)\b"
        r"|\b\d{1,4},? (?i:rue|avenue|calle) \w+"
        r"|\b[A-Z]\w+(?:stra(?:ss|ß)e|str\.|straat|gatan) \d+",
    ),
)
SECRET = Kind("key or password", "keys or passwords", "")
CASE = Kind("copied training case", "copied training cases", "")
