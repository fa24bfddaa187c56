"""The decision rule: from paired trials on held-out cases to keep, discard or inconclusive."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from methods.stats.interval import groups_to_settle, interval, level

Verdict = Literal["keep", "discard", "inconclusive", "invalid"]
FEWEST_GROUPS = 10


class Decision(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    minimum_effect: float = Field(0, ge=0, lt=1)
    """The gain that the lower bound must exceed. 0.05 is five points."""
    confidence: float = Field(0.95, ge=0.5, le=0.9999)
    repeats: int = Field(1, ge=1, le=100)
    """Trials of each held-out case. They are averaged, and never add to the sample size."""
    sealed: bool = True
    """False for regression checks and exploration. Such a result cannot be applied."""
    objective: Literal["quality", "cost"] = "quality"
    loss_limit: float | None = Field(None, ge=0, le=1)
    """How much quality may be lost for a saving."""
    version: Literal[1, 2] = 2
    """Set when the protocol is frozen. A run is always ruled on as it was then."""

    @model_validator(mode="after")
    def _cost_needs_a_loss_limit(self) -> Self:
        if self.objective == "cost" and self.loss_limit is None:
            raise ValueError("objective: cost needs a loss_limit, such as 0.05")
        return self

    def alpha(self, look: int) -> float:
        return level(self.confidence, look if self.sealed else 1)


@dataclass(frozen=True, slots=True)
class Pair:
    """Both bundles' trials of one case, in one repeat."""

    group: str
    weight: float
    baseline: float | None
    candidate: float | None
    baseline_cost: float = 0
    candidate_cost: float = 0


class Saving(BaseModel, frozen=True):
    mean: float
    lower: float
    upper: float


class Confirmation(BaseModel, frozen=True):
    groups: int
    baseline: float
    candidate: float
    difference: float
    lower: float
    upper: float
    look: int
    sealed: bool
    fixed: int
    """Groups on which the candidate did better."""
    broken: int
    unknown: int
    """Scores that are unknown. Each widens the interval on both sides."""
    groups_to_settle: int | None
    saving: Saving | None = None


def by_group(pairs: Sequence[Pair], value: Callable[[Pair], float]) -> list[float]:
    # Every case has the same number of repeats, so one weighted mean averages over both.
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.group].append(pair)
    return [
        fmean([value(pair) for pair in members], [pair.weight for pair in members])
        for members in groups.values()
    ]


def _or(score: float | None, unknown: float) -> float:
    return unknown if score is None else score


def group_differences(pairs: Sequence[Pair], unknown: float) -> list[float]:
    """Group differences, with `unknown` for the candidate's unknown scores and the opposite
    for the baseline's."""
    return by_group(pairs, lambda p: _or(p.candidate, unknown) - _or(p.baseline, 1 - unknown))


def _saving(pairs: Sequence[Pair], alpha: float) -> Saving:
    before = by_group(pairs, lambda pair: pair.baseline_cost)
    after = by_group(pairs, lambda pair: pair.candidate_cost)
    savings = [
        max(-1.0, (old - new) / old) if old else -float(new > 0)
        for old, new in zip(before, after, strict=True)
    ]
    lower, upper = interval(savings, alpha)
    return Saving(mean=fmean(savings), lower=lower, upper=upper)


def measure(pairs: Sequence[Pair], decision: Decision, look: int) -> Confirmation:
    alpha = decision.alpha(look)
    differences = group_differences(pairs, unknown=0.5)
    return Confirmation(
        groups=len(differences),
        baseline=fmean(by_group(pairs, lambda pair: _or(pair.baseline, 0.5))),
        candidate=fmean(by_group(pairs, lambda pair: _or(pair.candidate, 0.5))),
        difference=fmean(differences),
        lower=interval(group_differences(pairs, unknown=0), alpha)[0],
        upper=interval(group_differences(pairs, unknown=1), alpha)[1],
        look=look,
        sealed=decision.sealed,
        fixed=sum(difference > 0 for difference in differences),
        broken=sum(difference < 0 for difference in differences),
        unknown=sum((pair.baseline is None) + (pair.candidate is None) for pair in pairs),
        groups_to_settle=groups_to_settle(differences, alpha, decision.minimum_effect),
        saving=_saving(pairs, alpha) if decision.objective == "cost" else None,
    )


def points(share: float) -> str:
    return f"{share * 100:+.1f}".replace("-", "−")


def decide(result: Confirmation, decision: Decision) -> tuple[Verdict, str]:
    """The statistical verdict, and its reason in one sentence."""
    change = (
        f"{points(result.difference)} points on {result.groups:,} held-out groups "
        f"(between {points(result.lower)} and {points(result.upper)})"
    )
    if result.saving and decision.loss_limit is not None:
        return _decide_on_cost(result, result.saving, decision, change)
    bar = f" by over {decision.minimum_effect * 100:g} points" if decision.minimum_effect else ""
    if result.lower > decision.minimum_effect:
        return "keep", f"The candidate is better{bar}: {change}."
    if result.upper < 0:
        return "discard", f"The candidate is worse: {change}."
    if result.upper <= decision.minimum_effect:
        return "discard", f"The candidate is not better{bar}: {change}."
    return "inconclusive", f"These cases cannot tell: {change}; {_what_would_settle(result)}."


def _decide_on_cost(
    result: Confirmation, saving: Saving, decision: Decision, change: str
) -> tuple[Verdict, str]:
    floor = -(decision.loss_limit or 0)
    both = (
        f"it saves {saving.mean:.0%} (between {saving.lower:.0%} and {saving.upper:.0%}), "
        f"and quality moves {change}"
    )
    if result.lower >= floor and saving.lower > decision.minimum_effect:
        return "keep", f"The candidate is cheaper within the loss limit: {both}."
    if result.upper < floor:
        return "discard", f"The candidate loses too much quality: {both}."
    if saving.upper <= decision.minimum_effect:
        return "discard", f"The candidate does not save enough: {both}."
    return "inconclusive", f"These cases cannot tell: {both}."


def _what_would_settle(result: Confirmation) -> str:
    if result.groups_to_settle is None:
        return "the difference is too small for any practical number of cases to settle"
    more = result.groups_to_settle - result.groups
    if more <= 0:
        return f"{result.unknown:,} unknown scores keep it open"
    rounded = round(more, 1 - int(math.log10(more)))
    return f"about {rounded:,} more like them would settle it"
