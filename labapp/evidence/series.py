"""Measurements that can be compared with one another, and where the marks of their plot go."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from labapp.evidence.plots import score_axis
from labapp.runs.models import Run
from methods.core.canonical import digest
from methods.core.roles import TARGET
from methods.core.stats.score import Measurement

MOST_POINTS = 400


def series_key(run: Run) -> str:
    """Scores compare when the cases, the scoring and the registered target are the same."""
    frozen = run.protocol.frozen
    target = frozen.models.get(TARGET)
    return digest(
        [frozen.cases["heldout"], frozen.scorer, frozen.decision.weigh, target and target.name]
    )


@dataclass(frozen=True)
class Point:
    """x is a percentage of the width, and the heights are in pixels."""

    run: Run
    found: Measurement
    x: float
    y: float
    low: float
    high: float


@dataclass(frozen=True)
class Series:
    points: list[Point]
    ticks: list[tuple[float, str]]

    @property
    def lines(self) -> list[tuple[Point, Point]]:
        return list(pairwise(self.points))


def series_of(runs: Iterable[Run]) -> list[Series]:
    """From runs that come newest first. The series that was last measured is the first."""
    members = defaultdict(list)
    for run in runs:
        if run.metrics.get("measurement", {}).get("score") is not None:
            members[series_key(run)].append(run)
    return [_plotted(each[:MOST_POINTS][::-1]) for each in members.values()]


def _plotted(runs: list[Run]) -> Series:
    found = [Measurement.model_validate(run.metrics["measurement"]) for run in runs]
    height, ticks = score_axis([bound for each in found for bound in (each.lower, each.upper)])
    first, span = runs[0].created, runs[-1].created - runs[0].created

    def point(run: Run, each: Measurement) -> Point:
        x = round(14 + 82 * ((run.created - first) / span if span else 0.5), 2)
        return Point(run, each, x, *map(height, (each.score or 0, each.lower, each.upper)))

    return Series(list(map(point, runs, found)), ticks)
