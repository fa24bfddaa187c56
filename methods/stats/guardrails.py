"""Guardrails: named checks that a candidate may not trade away for a better score."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from methods.stats.verdict import Pair, by_group


class Guardrail(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    check: str
    """A rubric's criterion, a verifier's named check, `score` or `answered`."""
    floor: float | None = Field(None, gt=0, le=1)
    """The least that the candidate's held-out mean may be."""
    no_worse: bool = False
    """The candidate's held-out mean must reach the baseline's."""
    margin: float = Field(0, ge=0, lt=1)
    """How far below the baseline's it may be and still count as no worse."""

    @model_validator(mode="after")
    def _has_a_bar(self) -> Self:
        if self.floor is None and not self.no_worse:
            raise ValueError("give a `floor`, or `no_worse: true`")
        if self.margin and not self.no_worse:
            raise ValueError("`margin` goes with `no_worse: true`")
        return self


class GuardrailReading(BaseModel, frozen=True):
    check: str
    baseline: float
    candidate: float
    needed: float
    unknown: int
    status: Literal["held", "broken", "unknown"]

    def __str__(self) -> str:
        return f"{self.check} is {self.candidate:.1%}, and must be at least {self.needed:.1%}"


def read_guardrail(guardrail: Guardrail, pairs: Sequence[Pair]) -> GuardrailReading:
    """It holds if it does whatever the unknown values are, and is broken if none could save it."""

    def mean(side: str, unknown: float) -> float:
        return fmean(by_group(pairs, lambda p: unknown if (v := getattr(p, side)) is None else v))

    def needed(unknown: float) -> float:
        relative = mean("baseline", unknown) - guardrail.margin if guardrail.no_worse else 0
        return max(guardrail.floor or 0, relative)

    def holds(unknown: float) -> bool:
        return round(mean("candidate", unknown) - needed(1 - unknown), 9) >= 0

    return GuardrailReading(
        check=guardrail.check,
        baseline=mean("baseline", 0.5),
        candidate=mean("candidate", 0.5),
        needed=needed(0.5),
        unknown=sum((pair.baseline is None) + (pair.candidate is None) for pair in pairs),
        status="held" if holds(0) else "unknown" if holds(1) else "broken",
    )
