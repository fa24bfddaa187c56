"""The padded Student t interval. It guides searches and schedules, and no new verdict rests on it.

Runs that were frozen with the rule's versions 1 and 2 are still verified by it.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean

POWER = 0.8
ASSUMED_BROKEN = 0.05
"""The share of cases that a good change is assumed to break, when planning."""
MOST_GROUPS = 1_000_000


def level(confidence: float, look: int) -> float:
    """The error allowed on each side. Over all looks it sums to 1 − confidence."""
    return (1 - confidence) / (look * (look + 1))


def t_quantile(freedom: float, alpha: float) -> float:
    from scipy.special import stdtrit  # Here, since every command loads this module.

    return float(stdtrit(freedom, 1 - alpha))


def interval(
    differences: Sequence[float], alpha: float, sizes: Sequence[float] | None = None
) -> tuple[float, float]:
    """Of the mean in which each group counts by its size, or once if no sizes are given.

    Two made-up groups of the mean size are added, with the differences −1 and +1.
    """
    sizes = sizes or [1.0] * len(differences)
    values, shares = [*differences, -1, 1], _shares([*sizes, *[fmean(sizes)] * 2])
    pairs = list(zip(shares, values, strict=True))
    centre = math.fsum(share * value for share, value in pairs)
    variance = math.fsum(share**2 * (value - centre) ** 2 / (1 - share) for share, value in pairs)
    half = t_quantile(1 / math.fsum(share**2 for share in shares) - 1, alpha) * math.sqrt(variance)
    return max(-1.0, centre - half), min(1.0, centre + half)


def _shares(sizes: Sequence[float]) -> list[float]:
    total = math.fsum(sizes)
    return [size / total for size in sizes]


def effective_groups(sizes: Sequence[float]) -> float:
    """How many equal groups would tell as much as these."""
    return 1 / math.fsum(share**2 for share in _shares(sizes))


class Layout:
    """The groups' sizes, for the interval that is to be expected before there are differences."""

    def __init__(self, groups: int | Iterable[float], copies: float = 1) -> None:
        sizes = Counter({1.0: groups} if isinstance(groups, int) else groups)
        self.pad = 1 / (sizes.total() * copies + 2)
        unit = self.pad * sizes.total() / sum(size * times for size, times in sizes.items())
        shares = [(size * unit, times * copies) for size, times in sizes.items()]
        self.squares = sum(times * share**2 for share, times in shares)
        self.spread = sum(times * share**2 / (1 - share) for share, times in shares)

    def expect(self, mean: float, mean_square: float, alpha: float) -> tuple[float, float]:
        """The interval's centre and half-width, for differences with these moments."""
        centre, pad = mean * (1 - 2 * self.pad), self.pad
        variance = self.spread * (mean_square - 2 * mean * centre + centre**2)
        variance += pad**2 / (1 - pad) * (2 + 2 * centre**2)
        return centre, t_quantile(1 / (self.squares + 2 * pad**2) - 1, alpha) * math.sqrt(variance)


def groups_to_settle(
    differences: Sequence[float],
    alpha: float,
    threshold: float,
    sizes: Sequence[float] | None = None,
) -> int | None:
    """How many groups like these would put the whole interval on one side of the threshold."""
    moments = fmean(differences, sizes), fmean([d * d for d in differences], sizes)
    counted = Counter(sizes or [1.0] * len(differences))

    def settled(groups: int) -> bool:
        centre, half = Layout(counted, groups / len(differences)).expect(*moments, alpha)
        return abs(centre - threshold) > half

    groups = bisect_left(range(MOST_GROUPS), True, lo=len(differences), key=settled)
    return groups if groups < MOST_GROUPS else None


def detectable_gain(
    groups: int | Sequence[float],
    alpha: float,
    minimum_effect: float = 0,
    churn: float = 2 * ASSUMED_BROKEN,
    pass_fail: bool = True,
    power: float = POWER,
) -> float | None:
    """The smallest gain that ends in keep four times in five; None if none does.

    `groups` is their number or their sizes. `churn` is the mean square of the differences that
    chance alone makes. A pass/fail gain falls on a few cases, and a graded one is spread evenly.
    """
    layout = Layout(groups)
    for thousandths in range(1, 1001):
        gain = thousandths / 1000
        changed = min(1.0, churn + (gain if pass_fail else gain**2))
        centre, half = layout.expect(gain, changed, alpha)
        noise = math.sqrt((changed - gain**2) * layout.squares)
        if centre - half - NormalDist().inv_cdf(power) * noise > minimum_effect:
            return gain
    return None


def smallest_loss_limit(groups: int | Sequence[float], alpha: float) -> float:
    """The loss limit that a candidate with the very same answers would just pass."""
    return Layout(groups).expect(0, 0, alpha)[1]
