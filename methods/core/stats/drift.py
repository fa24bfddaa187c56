"""Whether a score has moved beyond chance, in a series of measurements on the same cases."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from methods.core.stats.interval import interval

HOURS_A_YEAR = 365 * 24
MOST_ERROR = 0.025
REFERENCES = 7
"""The first measurements since the last shift. They stay the mark, so a slow slide shows too."""

Shift = Literal["fell", "rose", ""]


def shift_of(
    references: Sequence[Sequence[float]],
    scores: Sequence[float],
    hours: float,
    sizes: Sequence[float] | None = None,
) -> tuple[Shift, float]:
    """And the difference. Each measurement is its groups' scores, taken every so many hours.

    A year's measurements share one false alarm between them.
    """
    differences = [
        score - fmean(before) for score, *before in zip(scores, *references, strict=True)
    ]
    lower, upper = interval(differences, min(MOST_ERROR, hours / HOURS_A_YEAR), sizes)
    return "fell" if upper < 0 else "rose" if lower > 0 else "", fmean(differences, sizes)
