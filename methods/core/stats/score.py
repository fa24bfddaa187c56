"""One version's score on held-out cases, and whether it has moved beyond chance over time."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from methods.core.stats.decision import Decision
from methods.core.stats.guardrails import Guardrail, GuardrailReading, read_guardrail
from methods.core.stats.interval import interval
from methods.core.stats.pairs import Groups, Pair, lacks_scores, with_estimates
from methods.core.stats.slices import read_slices
from methods.core.wording import count

HOURS_A_YEAR = 365 * 24
MOST_ERROR = 0.025
REFERENCES = 7
"""The first measurements since the last shift. They stay the mark, so a slow slide shows too."""

Shift = Literal["fell", "rose", ""]


class Part(BaseModel, frozen=True):
    name: str
    cases: int
    score: float | None

    def __str__(self) -> str:
        if self.score is None:
            return f"{self.name!r} has no known score on its {count(self.cases, 'case')}"
        return f"{self.name!r} scores {self.score:.1%} on {count(self.cases, 'case')}"


class Measurement(BaseModel, frozen=True):
    score: float | None
    """Of the trials whose score is known. None if there are none."""
    lower: float
    upper: float
    cases: int
    groups: int
    unknown: int
    """Scores that are unknown. Each widens the interval on both sides."""
    slices: list[Part] = []
    checks: list[Part] = []
    answered_as: str = ""
    """The name that the target gave in its replies, or an application's version."""

    def __str__(self) -> str:
        cases = count(self.cases, "held-out case")
        if self.score is None:
            return f"It has no score: none of the replies to its {cases} could be rated."
        bounds = f"between {self.lower:.1%} and {self.upper:.1%}"
        said = f"It scores {self.score:.1%} on {cases} ({bounds})."
        if self.unknown:
            said += f" That leaves out {count(self.unknown, 'trial')} whose score is unknown."
        return said


def part_of(name: str, trials: Sequence[Pair], decision: Decision) -> Part:
    shown, score = with_estimates(trials, decision), None
    if not lacks_scores(shown, decision):
        score = Groups(shown, decision.by_cases).mean(lambda trial: trial.scores()[1])
    return Part(name=name, cases=len(trials) // decision.repeats, score=score)


def measure_alone(trials: Sequence[Pair], decision: Decision) -> Measurement:
    groups, whole = Groups(trials, decision.by_cases), part_of("", trials, decision)
    lower, upper = groups.interval(Pair.stretched_score, decision, decision.alpha(1))
    return Measurement(
        score=whole.score,
        lower=(lower + 1) / 2,
        upper=(upper + 1) / 2,
        cases=whole.cases,
        groups=len(groups.sizes),
        unknown=sum(trial.candidate is None for trial in trials),
        slices=[
            Part(name=each.name, cases=each.cases, score=each.candidate)
            for each in read_slices(trials, decision)
        ],
    )


def read_floor(
    guardrail: Guardrail, trials: Sequence[Pair], decision: Decision
) -> GuardrailReading:
    floor = Guardrail(check=guardrail.check, floor=guardrail.floor, slice=guardrail.slice)
    reading = read_guardrail(floor, trials, decision)
    return reading.model_copy(update={"unknown": reading.unknown // 2})


def shift_of(
    references: Sequence[Sequence[float]],
    scores: Sequence[float],
    hours: float,
    sizes: Sequence[float] | None = None,
) -> tuple[Shift, float]:
    """And the difference. Each measurement is its groups' scores, taken every so many hours.

    A year's measurements share one false alarm between them.
    """
    differences = [
        score - fmean(before) for score, *before in zip(scores, *references, strict=True)
    ]
    lower, upper = interval(differences, min(MOST_ERROR, hours / HOURS_A_YEAR), sizes)
    return "fell" if upper < 0 else "rose" if lower > 0 else "", fmean(differences, sizes)
