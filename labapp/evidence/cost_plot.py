"""Quality against cost or time, for a run that tries other models. Templates draw it as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from labapp.evidence.plots import score_axis
from labapp.runs.models import Run
from methods.core.framework.measurements import VariantScore
from methods.core.spend import PICO

LEFT, WIDTH = 14, 76
LABEL_WIDTH, LABEL_HEIGHT = 14, 16
"""A name is left out where another lies so near."""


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
