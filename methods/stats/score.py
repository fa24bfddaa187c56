"""One version's score on held-out cases. Each of its trials is paired with itself."""

from collections.abc import Sequence

from pydantic import BaseModel

from methods.core.wording import count
from methods.stats.guardrails import Guardrail, GuardrailReading, read_guardrail
from methods.stats.pairs import Groups, Pair
from methods.stats.slices import read_slices
from methods.stats.verdict import Decision


class Part(BaseModel, frozen=True):
    name: str
    cases: int
    score: float

    def __str__(self) -> str:
        return f"{self.name!r} scores {self.score:.1%} on {count(self.cases, 'case')}"


class Measurement(BaseModel, frozen=True):
    score: float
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
        return (
            f"It scores {self.score:.1%} on {count(self.cases, 'held-out case')} "
            f"(between {self.lower:.1%} and {self.upper:.1%})."
        )


def part_of(name: str, trials: Sequence[Pair], decision: Decision) -> Part:
    score = Groups(trials, decision.by_cases).mean(lambda trial: trial.scores()[1])
    return Part(name=name, cases=len(trials) // decision.repeats, score=score)


def measure_alone(trials: Sequence[Pair], decision: Decision) -> Measurement:
    """A score is stretched to the range of a difference, so the made-up groups score 0 and 1."""
    groups, whole = Groups(trials, decision.by_cases), part_of("", trials, decision)
    lower = groups.interval(lambda trial: 2 * trial.scores(0)[1] - 1, decision.alpha(1))[0]
    upper = groups.interval(lambda trial: 2 * trial.scores(1)[1] - 1, decision.alpha(1))[1]
    return Measurement(
        score=whole.score,
        lower=(lower + 1) / 2,
        upper=(upper + 1) / 2,
        cases=whole.cases,
        groups=len(groups.sizes),
        unknown=sum(trial.candidate is None for trial in trials),
        slices=[
            Part(name=each.name, cases=each.cases, score=each.candidate or 0)
            for each in read_slices(trials, 1 - decision.confidence)
        ],
    )


def read_floor(
    guardrail: Guardrail, trials: Sequence[Pair], decision: Decision
) -> GuardrailReading:
    floor = Guardrail(check=guardrail.check, floor=guardrail.floor, slice=guardrail.slice)
    reading = read_guardrail(floor, trials, decision)
    return reading.model_copy(update={"unknown": reading.unknown // 2})
