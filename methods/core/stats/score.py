"""One version's score on held-out cases. Each of its trials is paired with itself."""

from collections.abc import Sequence

from pydantic import BaseModel

from methods.core.stats.decision import Decision
from methods.core.stats.guardrails import Guardrail, GuardrailReading, read_guardrail
from methods.core.stats.pairs import Groups, Pair, lacks_scores, with_estimates
from methods.core.stats.slices import read_slices
from methods.core.wording import count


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
