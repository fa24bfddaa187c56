"""The split audit: no case may be both learned from and tested on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pydantic import Field, model_validator

from labapp.datasets.sessions import find_sessions
from methods.core.cases import SPLITS, Case, Split
from methods.core.errors import AssayError
from methods.core.settings import Section
from methods.core.wording import count, first_few

Splits = Mapping[Split, Sequence[Case]]


class Ratios(Section, frozen=True):
    train: float = Field(0, ge=0, le=1)
    validation: float = Field(0, ge=0, le=1)
    heldout: float = Field(gt=0, le=1)
    seed: int = 0
    """Apart from the run's seed, so that a new run does not move cases between splits."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        total = self.train + self.validation + self.heldout
        if abs(total - 1) > 0.011:
            raise ValueError(f"the shares add up to {total:g}, not 1")
        return self


@dataclass(frozen=True)
class Audited:
    splits: Splits
    dropped: list[str]
    files: Mapping[str, bytes] = field(default_factory=dict)
    """What the cases themselves name, to be frozen with them."""
    warnings: Sequence[str] = ()
    dataset: str = ""
    """The version that they are of, if they were uploaded."""


def check_ids(cases: Sequence[Case]) -> None:
    first: dict[str, Case] = {}
    repeats = [
        f"{case.id!r} in {earlier.origin} and {case.origin}"
        for case in cases
        if (earlier := first.setdefault(case.id, case)) is not case
    ]
    if repeats:
        raise AssayError(f"Case ids are repeated: {first_few(repeats, separator='; ')}.")


def grouped(cases: Sequence[Case]) -> list[Case]:
    """The cases, with those that share an input or a group under the name of the first of them."""
    first: dict[tuple[str, str], int] = {}
    earlier, sessions = list(range(len(cases))), find_sessions(cases)

    def root(index: int) -> int:
        while earlier[index] != index:
            earlier[index] = index = earlier[earlier[index]]
        return index

    for index, case in enumerate(cases):
        for mark in _marks(case, sessions):
            one, other = sorted((root(first.setdefault(mark, index)), root(index)))
            earlier[other] = one
    leaders = (cases[root(index)] for index in range(len(cases)))
    return [
        replace(case, group=leader.group or f"case:{leader.id}")
        for case, leader in zip(cases, leaders, strict=True)
    ]


def _marks(case: Case, sessions: Mapping[str, str]) -> list[tuple[str, str]]:
    marks = {"input": case.identity, "group": case.group, "session": sessions.get(case.id)}
    return [(kind, value) for kind, value in marks.items() if value]


def audit(splits: Splits, drop: bool) -> Audited:
    check_ids(every_case := [case for cases in splits.values() for case in cases])
    sessions = find_sessions(every_case)
    taken: dict[tuple[str, str], Case] = {}
    kept: dict[Split, Sequence[Case]] = {}
    shared = []
    # The most protected split first, so that its copy is the one that stays.
    for split in reversed(SPLITS):
        own, marks = [], {}
        for case in splits.get(split, ()):
            case_marks = _marks(case, sessions)
            if clash := next((mark for mark in case_marks if mark in taken), None):
                shared.append(f"{case.origin} has the same {clash[0]} as {taken[clash].origin}")
            else:
                own.append(case)
                marks.update(dict.fromkeys(case_marks, case))
        taken.update(marks)
        kept[split] = grouped(own)
    if shared and not drop:
        raise AssayError(
            f"The splits overlap in {count(len(shared), 'case')}: "
            f"{first_few(shared, separator='; ')}. Remove the copies, or add `duplicates: drop` "
            "under `data` to keep each in the most protected split."
        )
    return Audited({split: kept[split] for split in SPLITS}, shared)


def group_count(cases: Sequence[Case]) -> int:
    return len({case.group for case in cases})
