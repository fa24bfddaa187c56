"""The `human` scorer: people choose between two replies, and only where they differ."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from methods.core.scoring.base import Score, Scorer
from methods.core.wording import count, first_few

Preference = Literal["baseline", "candidate", "tie"]
Place = tuple[int, int]
"""A held-out case's position, and the repeat."""
LEAD: Mapping[Preference, int] = {"baseline": -1, "tie": 0, "candidate": 1}


class Human(Scorer, frozen=True):
    """People choose between the two replies, blind. It needs no expected answers."""

    recomputable = False
    pairwise = True

    def problem_with(self, expected: str) -> None:
        return None

    def compare(self, answer: str, expected: str) -> Score:
        return Score(None, answer, "")


class Label(BaseModel, frozen=True):
    position: int
    repeat: int
    author: str
    prefers: Preference
    at: str


def evident_lead(baseline: Score, candidate: Score) -> int | None:
    """The candidate's lead, where that takes no person. A score of 0 marks an unusable reply."""
    if baseline.value == 0 or candidate.value == 0:
        return (baseline.value == 0) - (candidate.value == 0)
    return 0 if baseline.extracted == candidate.extracted else None


def by_place(labels: Iterable[Label]) -> dict[Place, list[Label]]:
    found = defaultdict(list)
    for label in labels:
        found[label.position, label.repeat].append(label)
    return dict(found)


def lead_of(labels: Sequence[Label]) -> float:
    return fmean(LEAD[label.prefers] for label in labels)


def shares(lead: float) -> tuple[float, float]:
    """The baseline's and the candidate's shares of the preference, which differ by the lead."""
    return (1 - lead) / 2, (1 + lead) / 2


class Labelling(BaseModel, frozen=True):
    pairs: int
    people: dict[str, int]
    """How many labels each gave."""
    shared: int
    """The pairs with more than one label."""
    agreement: float | None
    """How often two people made the same choice on one pair."""

    @classmethod
    def of(cls, choices: Iterable[tuple[object, str, str]]) -> "Labelling":
        """From each label's pair, author and choice."""
        people, made = Counter[str](), defaultdict(list)
        for pair, author, choice in choices:
            people[author] += 1
            made[pair].append(choice)
        shared = [each for each in made.values() if len(each) > 1]
        alike = [fmean(a == b for a, b in combinations(each, 2)) for each in shared]
        agreement = fmean(alike) if alike else None
        named = dict(sorted(people.items()))
        return cls(pairs=len(made), people=named, shared=len(shared), agreement=agreement)

    @property
    def summary(self) -> str:
        if not self.pairs:
            return "No pair needed a person."
        who = first_few([f"{name} ({number:,})" for name, number in sorted(self.people.items())])
        said = f"{count(self.pairs, 'pair')} that differ had blind labels, from {who}."
        if self.agreement is None:
            return f"{said} None had a second opinion."
        return f"{said} They agreed {self.agreement:.0%} of the time on {self.shared:,} shared."


def summarise(labels: Iterable[Label]) -> Labelling:
    return Labelling.of(
        ((each.position, each.repeat), each.author, each.prefers) for each in labels
    )
