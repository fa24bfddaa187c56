"""Guardrails: named checks that a candidate may not trade away for a better score."""

from collections.abc import Callable, Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from methods.core.cases import normalise
from methods.core.stats.decision import Decision
from methods.core.stats.pairs import Groups, Pair
from methods.core.stats.slices import read_slices


class Guardrail(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    check: str
    """A rubric's criterion, a verifier's named check, `score` or `answered`."""
    floor: float | None = Field(None, gt=0, le=1)
    """The least that the candidate's held-out mean may be."""
    no_worse: bool = False
    """The candidate's held-out mean must reach the baseline's."""
    margin: float = Field(0, ge=0, lt=1)
    """How far below the baseline's it may be and still count as no worse."""
    slice: str | None = Field(None, coerce_numbers_to_str=True)
    """Read the check on this slice alone."""
    each_slice: bool = False
    """In place of the mean: no slice may be worse than the baseline's beyond chance."""

    @model_validator(mode="after")
    def _has_a_bar(self) -> Self:
        if self.floor is None and not self.no_worse:
            raise ValueError("give a `floor`, or `no_worse: true`")
        if self.margin and not self.no_worse:
            raise ValueError("`margin` goes with `no_worse: true`")
        if self.each_slice and (self.floor or self.margin or self.slice):
            raise ValueError("`each_slice` goes with `no_worse: true` alone")
        return self


class GuardrailReading(BaseModel, frozen=True):
    check: str
    baseline: float
    candidate: float
    needed: float | None
    """None for `each_slice`, which shows the slice that fared worst."""
    unknown: int
    status: Literal["held", "broken", "unknown"]

    def __str__(self) -> str:
        if self.needed is None:
            moved = f"from {self.baseline:.1%} to {self.candidate:.1%}"
            beyond = "beyond" if self.status == "broken" else "no loss beyond"
            return f"{self.check} went {moved}, {beyond} chance"
        return f"{self.check} is {self.candidate:.1%}, and must be at least {self.needed:.1%}"


def read_guardrail(
    guardrail: Guardrail, pairs: Sequence[Pair], decision: Decision | None = None
) -> GuardrailReading:
    """It holds if it does whatever the unknown values are, and is broken if none could save it."""
    decision = decision or Decision(weigh="groups")
    if guardrail.each_slice:
        return _read_each_slice(guardrail, pairs, decision)
    name = f"{guardrail.check} on {guardrail.slice!r}" if guardrail.slice else guardrail.check
    if not (pairs := _within(guardrail, pairs)):
        return _unread(name, guardrail.floor or 0)
    groups = Groups(pairs, decision.by_cases)

    def read(unknown: float) -> tuple[float, float, float]:
        before = groups.mean(lambda pair: pair.scores(unknown)[0])
        after = groups.mean(lambda pair: pair.scores(unknown)[1])
        relative = before - guardrail.margin if guardrail.no_worse else 0
        return before, after, max(guardrail.floor or 0, relative)

    def holds(unknown: float) -> bool:
        _, after, needed = read(unknown)
        return round(after - needed, 9) >= 0

    before, after, needed = read(0.5)
    return GuardrailReading(
        check=name,
        baseline=before,
        candidate=after,
        needed=needed,
        unknown=sum(pair.unknowns for pair in pairs),
        status="held" if holds(0) else "unknown" if holds(1) else "broken",
    )


def is_in_doubt(
    guardrail: Guardrail, pairs: Sequence[Pair], decision: Decision, alpha: float
) -> bool:
    """Whether these first cases leave it open, within the interval, how the rest will read."""
    if not (pairs := _within(guardrail, pairs)):
        return True
    groups, margins = Groups(pairs, decision.by_cases), []

    def margin(value: Callable[[Pair, float], float], bar: float) -> tuple[float, float]:
        lower, upper = groups.interval(value, decision, alpha)
        return lower - bar, upper - bar

    if guardrail.floor:
        margins.append(margin(Pair.stretched_score, 2 * guardrail.floor - 1))
    if guardrail.no_worse:
        margins.append(margin(Pair.difference, -guardrail.margin))
    return any(lower < 0 for lower, _ in margins) and all(upper >= 0 for _, upper in margins)


def _within(guardrail: Guardrail, pairs: Sequence[Pair]) -> Sequence[Pair]:
    wanted = normalise(guardrail.slice or "")
    return [pair for pair in pairs if normalise(pair.slice) == wanted] if wanted else pairs


def _unread(name: str, needed: float | None) -> GuardrailReading:
    """No tested case has the check."""
    values = {"baseline": 0, "candidate": 0, "needed": needed, "unknown": 0}
    return GuardrailReading.model_validate({"check": name, "status": "unknown", **values})


def _read_each_slice(
    guardrail: Guardrail, pairs: Sequence[Pair], decision: Decision
) -> GuardrailReading:
    if not (slices := read_slices(pairs, decision)):
        return _unread(f"{guardrail.check} on each slice", None)
    worst = min(slices, key=lambda each: (not each.worse, each.gain))
    return GuardrailReading(
        check=f"{guardrail.check} on its weakest slice ({worst.name!r})",
        baseline=worst.baseline or 0,
        candidate=worst.candidate or 0,
        needed=None,
        unknown=sum(pair.unknowns for pair in pairs),
        status="broken" if worst.worse else "held",
    )
