"""The decision rule: from paired trials on held-out cases to keep, discard or inconclusive."""

import math
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from methods.core.wording import count
from methods.stats.interval import groups_to_settle, interval, level
from methods.stats.pairs import Groups, Pair
from methods.stats.saving import Saving, mean_saving, total_saving
from methods.stats.slices import Slice, read_slices

Verdict = Literal["keep", "discard", "inconclusive", "invalid"]
FEWEST_GROUPS = 10
USUAL_LOSS_LIMIT = 0.05


class Decision(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    minimum_effect: float = Field(0, ge=0, lt=1)
    """The gain that the lower bound must exceed. 0.05 is five points."""
    confidence: float = Field(0.95, ge=0.5, le=0.9999)
    repeats: int = Field(1, ge=1, le=100)
    """Trials of each held-out case. They are averaged, and never add to the sample size."""
    sealed: bool = True
    """False for regression checks and exploration. Such a result cannot be applied."""
    objective: Literal["quality", "cost", "latency"] = "quality"
    """With `cost` or `latency`, the candidate must save on the target's calls."""
    loss_limit: float | None = Field(None, ge=0, le=1)
    """How much quality may be lost for a saving."""
    weigh: Literal["cases", "groups"] = "cases"
    """With `groups`, each group counts once, however many cases it has."""
    stop_early: bool = False
    """Confirm in four stages, and stop at one that settles the verdict."""
    version: Literal[1, 2] = 2
    """Set when the protocol is frozen. A run is always ruled on as it was then."""

    @model_validator(mode="after")
    def _cost_needs_a_loss_limit(self) -> Self:
        if self.saves and self.loss_limit is None:
            raise ValueError(f"objective: {self.objective} needs a loss_limit, such as 0.05")
        return self

    @property
    def saves(self) -> bool:
        return self.objective != "quality"

    @property
    def by_cases(self) -> bool:
        return self.weigh == "cases" and self.version > 1

    @property
    def threshold(self) -> float:
        """What the lower bound of the gain in quality must reach."""
        return -(self.loss_limit or 0) if self.saves else self.minimum_effect

    def alpha(self, look: int) -> float:
        return level(self.confidence, look if self.sealed else 1)


class Scores(BaseModel, frozen=True):
    baseline: float | None
    candidate: float | None
    difference: float


class Confirmation(BaseModel, frozen=True):
    groups: int
    baseline: float | None
    """This and the next are None where people compared the replies."""
    candidate: float | None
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
    cases: int | None = None
    """Those that were tested. This and all below are missing from the first release's runs."""
    by_cases: Scores | None = None
    """When each group counts once and their sizes differ: the scores that users would meet."""
    slices: list[Slice] = []
    set_aside: int = 0
    """Held-out cases that were not tested, because the candidate quotes them."""
    stopped_early: bool = False

    def without_scores(self) -> "Confirmation":
        """Preferences give a difference, and say nothing of how good either side is."""
        blank = {"baseline": None, "candidate": None}
        slices = [each.model_copy(update=blank) for each in self.slices]
        by_cases = self.by_cases and self.by_cases.model_copy(update=blank)
        return self.model_copy(update={**blank, "slices": slices, "by_cases": by_cases})

    @property
    def has_worse_slice(self) -> bool:
        return any(each.worse for each in self.slices)

    @property
    def tested(self) -> str:
        if self.cases is None:
            return count(self.groups, "held-out group")
        grouped = "" if self.groups == self.cases else f" in {count(self.groups, 'group')}"
        return count(self.cases, "held-out case") + grouped


def _scores(groups: Groups) -> Scores:
    return Scores(
        baseline=groups.mean(lambda pair: pair.scores()[0]),
        candidate=groups.mean(lambda pair: pair.scores()[1]),
        difference=groups.mean(Pair.difference),
    )


def measure(
    pairs: Sequence[Pair], decision: Decision, look: int, alpha: float | None = None
) -> Confirmation:
    """`alpha` is a stage's error on each side, in place of the look's."""
    alpha, groups = alpha or decision.alpha(look), Groups(pairs, decision.by_cases)
    differences, unknown = groups.means(Pair.difference), sum(pair.unknowns for pair in pairs)
    lower, upper = interval(differences, alpha, groups.sizes)
    if unknown:
        lower = groups.interval(lambda pair: pair.difference(0), alpha)[0]
        upper = groups.interval(lambda pair: pair.difference(1), alpha)[1]
    result = Confirmation(
        **dict(_scores(groups)),
        groups=len(differences),
        lower=lower,
        upper=upper,
        look=look,
        sealed=decision.sealed,
        fixed=sum(difference > 0 for difference in differences),
        broken=sum(difference < 0 for difference in differences),
        unknown=unknown,
        groups_to_settle=groups_to_settle(
            differences, alpha, decision.minimum_effect, groups.sizes
        ),
        saving=_saving(groups, decision, alpha) if decision.saves else None,
    )
    if decision.version == 1:
        return result
    weighed = groups if decision.by_cases else Groups(pairs, by_cases=True)
    return result.model_copy(
        update={
            "cases": len(pairs) // decision.repeats,
            "by_cases": _scores(weighed)
            if weighed is not groups and len(set(weighed.sizes)) > 1
            else None,
            "slices": read_slices(pairs, 1 - decision.confidence),
        }
    )


def _saving(groups: Groups, decision: Decision, alpha: float) -> Saving:
    sides = groups.totals(lambda p: p.baseline_cost), groups.totals(lambda p: p.candidate_cost)
    costs = list(zip(*sides, strict=True))
    if decision.version == 1:
        return mean_saving(costs, alpha)
    return total_saving(costs, groups.weights, alpha)


def points(share: float) -> str:
    return f"{share * 100:+.1f}".replace("-", "−")


def decide(result: Confirmation, decision: Decision) -> tuple[Verdict, str]:
    """The statistical verdict, and its reason in one sentence."""
    change = (
        f"{points(result.difference)} points on {result.tested} "
        f"(between {points(result.lower)} and {points(result.upper)})"
    )
    if by_cases := result.by_cases:
        change += f", with each group counted once; by cases, it is {points(by_cases.difference)}"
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
    floor, on_time = decision.threshold, decision.objective == "latency"
    both = (
        f"it saves {saving.mean:.0%} of the {'time' if on_time else 'cost'} "
        f"(between {saving.lower:.0%} and {saving.upper:.0%}), "
        f"and quality moves {change}"
    )
    if result.lower >= floor and saving.lower > decision.minimum_effect:
        return (
            "keep",
            f"The candidate is {'faster' if on_time else 'cheaper'} within the loss limit: {both}.",
        )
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
    unit = "" if result.cases in (None, result.groups) else " groups"
    return f"about {rounded:,} more{unit} like them would settle it"
