"""The personal data and secrets that a run's change would add to git, whose history keeps them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labapp.approvals.models import Change
from labapp.base.personal_kinds import CASE, ESCAPE, KINDS, SECRET
from labapp.base.redacting import secret_spans
from labapp.evidence.summary import Summary
from methods.core.wording import first_few


@dataclass(frozen=True)
class PersonalData:
    """All of one kind in one place. It never holds the data itself."""

    kind: str
    number: int
    place: str
    lines: list[int]

    def __str__(self) -> str:
        plural = next(each.plural for each in (*KINDS, SECRET, CASE) if each.name == self.kind)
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
    if copied := change.run.measurements.copied_cases:  # No pattern finds a name in them.
        found.append(PersonalData(CASE.name, copied, "the change", []))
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
            for start, end in kind.spans(line):
                yield kind.name, line[start:end], number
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
