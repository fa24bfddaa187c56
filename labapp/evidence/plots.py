"""Where the marks of a run's plots go. Templates draw them as SVG, in the page's colours."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from labapp.runs.models import Candidate, Run
from methods.core.framework.measurements import VariantScore
from methods.core.spend import PICO
from methods.core.stats.verdict import Confirmation

LEFT, WIDTH = 14, 76
LABEL_WIDTH, LABEL_HEIGHT = 14, 16
"""A name is left out where another lies so near."""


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


@dataclass(frozen=True)
class Point:
    """x is a percentage of the width, and y is in pixels."""

    variant: VariantScore
    x: float
    y: float
    kind: str
    labelled: bool


@dataclass(frozen=True)
class CostPlot:
    points: list[Point]
    score_ticks: list[tuple[float, str]]
    cost_ticks: list[tuple[float, str]]
    measure: str
    floor: float | None
    """The height of the baseline's score less the loss limit."""


def cost_plot(run: Run) -> CostPlot | None:
    if not (variants := run.measurements.variants):
        return None
    decision, today = run.protocol.frozen.decision, variants[0]
    if decision.objective == "latency" or any(each.picodollars is None for each in variants):
        costs, measure, unit = [v.milliseconds / 1000 for v in variants], "Time for a case", "{} s"
    else:
        costs = [(each.picodollars or 0) * 1000 / PICO for each in variants]
        measure, unit = "Cost of 1,000 cases", "${}"
    floor = max(0, today.score + decision.threshold) if decision.saves else today.score
    height, score_ticks = score_axis([floor, *(each.score for each in variants)])
    across, ticks = _cost_axis(costs)
    kinds = {today.sha256: "today", run.sealed.sha256 if run.sealed else "": "chosen"}
    points: list[Point] = []
    # Those two come first, so that their names are the ones to stay.
    for each, cost in sorted(
        zip(variants, costs, strict=True), key=lambda p: p[0].sha256 not in kinds
    ):
        x, y = across(cost), height(each.score)
        crowded = any(
            p.labelled and abs(p.x - x) < LABEL_WIDTH and abs(p.y - y) < LABEL_HEIGHT
            for p in points
        )
        points.append(Point(each, x, y, kinds.get(each.sha256, ""), not crowded))
    return CostPlot(
        points=points[::-1],
        score_ticks=score_ticks,
        cost_ticks=[(across(t), unit.format(f"{t:,.9f}".rstrip("0").rstrip("."))) for t in ticks],
        measure=measure,
        floor=height(floor) if decision.saves else None,
    )


def _cost_axis(costs: Sequence[float]) -> tuple[Callable[[float], float], list[float]]:
    """By powers of ten where the costs lie that far apart, as models' prices often do."""
    low, high = min(costs), max(costs) or 1
    if low and high > 10 * low:
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        return (
            lambda cost: round(LEFT + WIDTH * (math.log10(cost) - first) / (last - first), 2),
            [10.0**power for power in range(first, last + 1)],
        )
    magnitude = 10.0 ** math.floor(math.log10(high / 4))
    step = next(magnitude * n for n in (1, 2, 5, 10) if high <= 4 * magnitude * n)
    ticks = [step * n for n in range(math.ceil(high / step) + 1)]
    return lambda cost: round(LEFT + WIDTH * cost / ticks[-1], 2), ticks
