"""The share of a total cost that is saved, with an interval that bears skewed costs."""

import math
from collections.abc import Sequence
from statistics import covariance, fmean

from pydantic import BaseModel

from methods.core.stats.interval import interval, t_quantile

LEAST = -10.0
"""Stands for a lower bound that does not exist, as when one group holds most of the cost."""
COPIES = {2: 3, 3: 5}
"""By the rule's version. Today's is the fewest that hold the level in benchmarks/false_keeps.py."""
MOST_UNSEEN = 0.1
"""A cost has no ceiling, so a saving needs cases that could miss no larger share of the traffic."""

Costs = tuple[float, float]
"""What one group cost the baseline, and the candidate."""


class Saving(BaseModel, frozen=True):
    mean: float
    lower: float
    upper: float


def total_saving(
    groups: Sequence[Costs], sizes: Sequence[float], alpha: float, copies: int
) -> Saving:
    """1 − the candidate's total / the baseline's, with Fieller's interval for that ratio.

    Rare, dear groups decide a bill, and a sample tends to hold too few of them. So beside the usual
    two made-up groups, each bound counts again the cases that speak most against it, as groups of
    the size that a typical case is in.
    """
    before, after = (fmean(side) for side in zip(*groups, strict=True))
    if not before:
        return Saving(mean=LEAST if after else 0, lower=LEAST, upper=0 if after else 1)
    ratio, scaled = after / before, [(old / before, new / before) for old, new in groups]
    typical = fmean(sizes, sizes)
    resized = [
        (old * typical / size, new * typical / size)
        for (old, new), size in zip(scaled, sizes, strict=True)
    ]
    best, worst = (pick(resized, key=lambda g: g[1] - ratio * g[0]) for pick in (min, max))
    padded = [*scaled, (1, 0), (1, 2)]
    most = _ratio_bounds([*padded, *[worst] * copies], alpha)[1]
    least = _ratio_bounds([*padded, *[best] * copies], alpha)[0]
    mean = 1 - ratio
    return Saving(mean=mean, lower=min(mean, max(LEAST, 1 - most)), upper=min(1, 1 - least))


def _ratio_bounds(groups: Sequence[Costs], alpha: float) -> tuple[float, float]:
    """The ratios r at which the mean of `after − r · before` is within chance of 0."""
    size, (before, after) = len(groups), zip(*groups, strict=True)
    allowance = t_quantile(size - 1, alpha) ** 2 / size

    def term(one: Sequence[float], other: Sequence[float]) -> float:
        return fmean(one) * fmean(other) - allowance * covariance(one, other)

    a, b, c = term(before, before), term(before, after), term(after, after)
    if a <= 0:
        return 0, math.inf
    root = math.sqrt(max(0, b * b - a * c))
    return (b - root) / a, (b + root) / a


def mean_saving(groups: Sequence[Costs], alpha: float) -> Saving:
    """The first rule, which averages each group's own clipped ratio."""
    savings = [max(-1.0, (old - new) / old) if old else -float(new > 0) for old, new in groups]
    lower, upper = interval(savings, alpha)
    return Saving(mean=fmean(savings), lower=lower, upper=upper)
