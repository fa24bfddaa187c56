"""Slices: a mean can rise while a rare class is lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from pydantic import BaseModel

from methods.core.cases import Case, normalise
from methods.core.wording import count, one_line, shorten
from methods.stats.pairs import Pair

MOST_SLICES = 200
MOST_ANSWERS, CASES_AN_ANSWER = 100, 4
"""Answers make slices when there are at most so many, with so many cases each on average."""
SMALLEST_TELLING, FEWEST_SEEN = 6, 3
"""Under six cases, a slice could not be shown to be worse. Under three, its trend is unknown."""


class Slice(BaseModel, frozen=True):
    name: str
    cases: int
    baseline: float | None
    candidate: float | None
    fixed: int
    broken: int
    worse: bool
    """Beyond chance, allowing for the number of slices."""

    @property
    def gain(self) -> float:
        if self.baseline is None or self.candidate is None:
            return (self.fixed - self.broken) / self.cases
        return self.candidate - self.baseline

    def __str__(self) -> str:
        if self.baseline is None:
            return (
                f"{self.name!r} was better on {self.fixed:,} and worse on {self.broken:,} "
                f"of {count(self.cases, 'case')}"
            )
        return (
            f"{self.name!r} went from {self.baseline:.1%} to {self.candidate:.1%} "
            f"on {count(self.cases, 'case')}"
        )


def slice_names(cases: Sequence[Case], by_answer: bool) -> list[str]:
    """Each case's slice: its column, or else its answer where there are few. "" is none."""
    if any(case.slice for case in cases):
        return [shorten(case.slice, 200) or "(none)" for case in cases]
    spellings: dict[str, str] = {}
    answers = [spellings.setdefault(normalise(c.expected), one_line(c.expected)) for c in cases]
    few = 2 <= len(spellings) <= min(MOST_ANSWERS, len(cases) / CASES_AN_ANSWER)
    return [shorten(answer, 200) * (few and by_answer) for answer in answers]


def chance_of_loss(broken: float, fixed: float) -> float:
    """The exact sign test: of at least so many broken, if a change were as likely either way."""
    from scipy.special import betainc  # Here, since every command loads this module.

    return float(betainc(broken, fixed + 1, 0.5)) if broken else 1.0


def read_slices(pairs: Sequence[Pair], error: float) -> list[Slice]:
    """The largest first. Holm's rule holds the chance of any false alarm to `error`."""
    members = defaultdict(list)
    for pair in pairs:
        members[pair.slice].append(pair)
    members.pop("", None)
    slices = sorted(
        (_read(name, each) for name, each in members.items()),
        key=lambda each: chance_of_loss(each.broken, each.fixed),
    )
    for place, each in enumerate(slices):
        if chance_of_loss(each.broken, each.fixed) > error / (len(slices) - place):
            break
        slices[place] = each.model_copy(update={"worse": each.gain < 0})
    return sorted(slices, key=lambda each: (-each.cases, each.name))


def _read(name: str, pairs: Sequence[Pair]) -> Slice:
    changes: dict[int, float] = defaultdict(float)  # A case's repeats count once.
    for pair in pairs:
        changes[pair.case] += 0 if pair.unknowns else pair.difference()
    before, after = zip(*(pair.scores() for pair in pairs), strict=True)
    weights = [pair.weight for pair in pairs]
    return Slice(
        name=name,
        cases=len(changes),
        baseline=fmean(before, weights),
        candidate=fmean(after, weights),
        fixed=sum(change > 1e-9 for change in changes.values()),
        broken=sum(change < -1e-9 for change in changes.values()),
        worse=False,
    )


def any_in_doubt(seen: Sequence[Slice], sizes: Mapping[str, int], error: float) -> bool:
    """Whether the untested cases could yet show a slice to be worse, if it went on as it began."""
    so_far = {each.name: each for each in seen}
    for name, size in sizes.items():
        if size < SMALLEST_TELLING:
            continue
        if not (each := so_far.get(name)) or each.cases < FEWEST_SEEN:
            return True
        scale = size / each.cases
        at_the_end = chance_of_loss(each.broken * scale, each.fixed * scale)
        if not each.worse and at_the_end <= error / len(sizes):
            return True
    return False
