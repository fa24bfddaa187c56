"""Where the marks of a run's plots go. Templates draw them as SVG, in the page's colours."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from labapp.runs.models import Candidate
from methods.core.stats.verdict import Confirmation


def _steps(low: float, high: float) -> list[float]:
    """Round values that span a range of scores, at most six."""
    step = next(s for s in (0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5) if (high - low) / s <= 4)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [n * step for n in range(first, max(last, first + 1) + 1)]


@dataclass(frozen=True)
class IntervalPlot:
    """Positions are percentages of the width."""

    lower: float
    difference: float
    upper: float
    threshold: float
    ticks: list[tuple[float, str]]


def interval_plot(result: Confirmation, threshold: float) -> IntervalPlot:
    values = [result.lower, result.difference, result.upper, threshold]
    steps = _steps(max(-1, min(*values, 0) - 0.01), min(1, max(*values, 0) + 0.01))

    def place(value: float) -> float:
        return round(5 + 90 * (value - steps[0]) / (steps[-1] - steps[0]), 2)

    ticks = [(place(v), f"{v * 100:+.0f}".replace("-", "−") if v else "0") for v in steps]
    lower, difference, upper, line = map(place, values)
    return IntervalPlot(lower, difference, upper, line, ticks)


@dataclass(frozen=True)
class SearchPlot:
    """x is a percentage of the width, and y is in pixels."""

    points: list[tuple[float, float, Candidate]]
    best: list[tuple[tuple[float, float], tuple[float, float]]]
    ticks: list[tuple[float, str]]


def search_plot(candidates: Sequence[Candidate]) -> SearchPlot | None:
    if len(candidates) < 2:
        return None
    scores = [candidate.score for candidate in candidates]
    height, ticks = score_axis(scores)
    xs = [round(16 + 80 * n / (len(scores) - 1), 2) for n in range(len(scores))]
    return SearchPlot(
        points=list(zip(xs, map(height, scores), candidates, strict=True)),
        best=list(pairwise(zip(xs, map(height, accumulate(scores, max)), strict=True))),
        ticks=ticks,
    )


def score_axis(
    scores: Sequence[float],
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    steps = _steps(max(0, min(scores) - 0.04), min(1, max(scores) + 0.04))

    def height(score: float) -> float:
        return round(130 - 120 * (score - steps[0]) / (steps[-1] - steps[0]), 1)

    return height, [(height(value), f"{value:.0%}") for value in steps]
