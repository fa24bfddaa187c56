"""The padded Student t interval, and what it can detect. See docs/explanation/verdicts.md."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist

POWER = 0.8
ASSUMED_BROKEN = 0.05
"""The share of cases that a good change is assumed to break, when planning."""
MOST_GROUPS = 1_000_000


def level(confidence: float, look: int) -> float:
    """The error allowed on each side. Over all looks it sums to 1 − confidence."""
    return (1 - confidence) / (look * (look + 1))


def _padded(groups: int, mean: float, mean_square: float, alpha: float) -> tuple[float, float]:
    """Centre and half-width of the interval, after adding the differences −1 and +1."""
    from scipy.special import stdtrit  # Here, since every command loads this module.

    size = groups + 2
    centre = groups * mean / size
    variance = (groups * mean_square + 2 - size * centre**2) / (size - 1)
    return centre, float(stdtrit(size - 1, 1 - alpha)) * math.sqrt(variance / size)


def _moments(differences: Sequence[float]) -> tuple[float, float]:
    size = len(differences)
    return math.fsum(differences) / size, math.fsum(d * d for d in differences) / size


def interval(differences: Sequence[float], alpha: float) -> tuple[float, float]:
    centre, half = _padded(len(differences), *_moments(differences), alpha)
    return max(-1.0, centre - half), min(1.0, centre + half)


def groups_to_settle(differences: Sequence[float], alpha: float, threshold: float) -> int | None:
    """How many groups like these would put the whole interval on one side of the threshold."""
    moments = _moments(differences)

    def settled(groups: int) -> bool:
        centre, half = _padded(groups, *moments, alpha)
        return abs(centre - threshold) > half

    groups = bisect_left(range(MOST_GROUPS), True, lo=len(differences), key=settled)
    return groups if groups < MOST_GROUPS else None


def detectable_gain(
    groups: int,
    alpha: float,
    minimum_effect: float = 0,
    churn: float = 2 * ASSUMED_BROKEN,
    pass_fail: bool = True,
) -> float | None:
    """The smallest gain that ends in keep four times in five; None if none does.

    `churn` is the mean square of the differences that chance alone makes. A pass/fail gain
    falls on a few cases, and a graded one is taken to be spread evenly.
    """
    for thousandths in range(1, 1001):
        gain = thousandths / 1000
        changed = min(1.0, churn + (gain if pass_fail else gain**2))
        centre, half = _padded(groups, gain, changed, alpha)
        noise = math.sqrt((changed - gain**2) * groups) / (groups + 2)
        if centre - half - NormalDist().inv_cdf(POWER) * noise > minimum_effect:
            return gain
    return None


def smallest_loss_limit(groups: int, alpha: float) -> float:
    """The loss limit that a candidate with the very same answers would just pass."""
    return _padded(groups, 0, 0, alpha)[1]
