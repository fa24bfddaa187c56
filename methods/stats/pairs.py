"""Paired trials, and the groups that they fall into."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from methods.stats.interval import interval


@dataclass(frozen=True, slots=True)
class Pair:
    """Both bundles' trials of one case, in one repeat."""

    group: str
    weight: float
    baseline: float | None
    candidate: float | None
    baseline_cost: float = 0
    candidate_cost: float = 0
    case: int = -1
    """Its position, which its repeats share."""
    slice: str = ""

    def scores(self, unknown: float = 0.5) -> tuple[float, float]:
        """With `unknown` for the candidate's unknown score, and the opposite for the baseline's."""
        before = 1 - unknown if self.baseline is None else self.baseline
        return before, unknown if self.candidate is None else self.candidate

    def difference(self, unknown: float = 0.5) -> float:
        before, after = self.scores(unknown)
        return after - before

    @property
    def unknowns(self) -> int:
        return (self.baseline is None) + (self.candidate is None)


def change_of(baseline: float | None, candidate: float | None) -> str:
    if baseline is None or candidate is None:
        return "unknown"
    return "same" if baseline == candidate else "fixed" if candidate > baseline else "broken"


class Groups:
    """A group is the unit of doubt. It counts by its cases' weight, or else once."""

    def __init__(self, pairs: Sequence[Pair], by_cases: bool) -> None:
        members = defaultdict(list)
        for pair in pairs:
            members[pair.group].append(pair)
        self._members = list(members.values())
        # Every case has the same number of repeats, so one weighted mean averages over both.
        self.weights = [math.fsum([pair.weight for pair in each]) for each in self._members]
        self.sizes = self.weights if by_cases else [1.0] * len(members)

    def totals(self, value: Callable[[Pair], float]) -> list[float]:
        return [math.fsum([value(p) * p.weight for p in each]) for each in self._members]

    def means(self, value: Callable[[Pair], float]) -> list[float]:
        return [total / size for total, size in zip(self.totals(value), self.weights, strict=True)]

    def mean(self, value: Callable[[Pair], float]) -> float:
        return fmean(self.means(value), self.sizes)

    def interval(self, value: Callable[[Pair], float], alpha: float) -> tuple[float, float]:
        return interval(self.means(value), alpha, self.sizes)


def by_group(pairs: Sequence[Pair], value: Callable[[Pair], float]) -> list[float]:
    return Groups(pairs, by_cases=False).means(value)


def group_differences(pairs: Sequence[Pair], unknown: float) -> list[float]:
    return by_group(pairs, lambda pair: pair.difference(unknown))
