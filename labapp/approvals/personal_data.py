"""The personal data and secrets that a run's change would add to git, whose history keeps them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from stdnum import iban, luhn

from labapp.approvals.models import Change
from labapp.base.redacting import secret_spans
from labapp.evidence.summary import Summary
from methods.core.wording import first_few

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


KINDS = (
    Kind(
        "email address", "email addresses", r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]+)*\.[A-Za-z]{2,}"
    ),
    Kind(
        "card number",
        "card numbers",
        r"(?<![\w.])(?:[2-6]\d{12,18}|[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5})\b",
        _is_card,
    ),
    Kind(
        "bank account",
        "bank accounts",
        r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b",
        _is_iban,
    ),
    Kind("social security number", "social security numbers", r"(?<![\w-])\d{3}-\d\d-\d{4}\b"),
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


@dataclass(frozen=True)
class PersonalData:
    """All of one kind in one place. It never holds the data itself."""

    kind: str
    number: int
    place: str
    lines: list[int]

    def __str__(self) -> str:
        plural = next(each.plural for each in (*KINDS, SECRET) if each.name == self.kind)
        what = f"{self.number:,} {self.kind if self.number == 1 else plural} in {self.place}"
        if not self.lines:
            return what
        lines = first_few([str(line) for line in self.lines])
        return f"{what} ({'line' if len(self.lines) == 1 else 'lines'} {lines})"


def personal_data_in(change: Change) -> list[PersonalData]:
    """What the baseline has already does not count. Nor does a correction, which a person typed.

    A model may reword a case, so whatever is new counts, whether or not a case has those letters.
    """
    if not change.run or change.run.erased or not change.has_files:
        return []
    before, after = change.bundles
    texts = (data.decode(errors="replace") for data in before.files.values())
    known = {value for text in texts for _, value, _ in find_personal_data(text)}
    found: list[PersonalData] = []
    for path in before.changed_paths(after):
        found += _grouped(after.files.get(path, b"").decode(errors="replace"), path, known)
    # A finding can quote an answer.
    message = "\n".join([Summary(change.run).reason, *map(str, change.run.findings)])
    for each in _grouped(message, "the commit message", known):
        found.append(PersonalData(each.kind, each.number, each.place, []))
    return found


def in_words(found: Sequence[PersonalData]) -> str:
    return "; ".join(map(str, found))


def find_personal_data(text: str) -> Iterator[tuple[str, str, int]]:
    """The kind, the text and the line of each."""
    plain = ESCAPE.sub(" ", text)
    for number, line in enumerate(plain.split("\n"), 1):
        for kind in KINDS:
            for value in filter(kind.is_valid, re.findall(kind.pattern, line)):
                yield kind.name, value, number
    for start, end in secret_spans(plain):
        yield SECRET.name, plain[start:end], plain.count("\n", 0, start) + 1


def _grouped(text: str, place: str, known: set[str]) -> Iterator[PersonalData]:
    by_kind: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for kind, value, line in find_personal_data(text):
        if value not in known:
            by_kind[kind].append((value, line))
    for kind, found in by_kind.items():
        values, lines = map(set, zip(*found, strict=True))
        yield PersonalData(kind, len(values), place, sorted(lines))
