"""What a gate on a pull request can tell, before any case is run."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

from methods.stats.interval import ASSUMED_BROKEN, MOST_GROUPS, Layout

FLIPPED = 2 * ASSUMED_BROKEN
"""The share of answers that any rewording is assumed to flip, one way or the other."""
OFTEN_PASSES, OFTEN_STOPS = 0.95, 0.9


def chance_of_passing(layout: Layout, alpha: float, loss_limit: float) -> float:
    """That a harmless edit's lower bound reaches the limit."""
    _, half = layout.expect(0, FLIPPED, alpha)
    return NormalDist(0, math.sqrt(FLIPPED * layout.squares)).cdf(loss_limit - half)


def groups_to_pass(sizes: Sequence[float], alpha: float, loss_limit: float) -> int | None:
    """How many groups like these a harmless edit needs, to pass 19 times in 20."""
    counted = Counter(sizes)

    def is_enough(groups: int) -> bool:
        layout = Layout(counted, groups / len(sizes))
        return chance_of_passing(layout, alpha, loss_limit) >= OFTEN_PASSES

    groups = bisect_left(range(MOST_GROUPS), True, lo=len(counted) + 2, key=is_enough)
    return groups if groups < MOST_GROUPS else None
