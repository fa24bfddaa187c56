import math
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from django import template

from labapp.evidence.plots import score_axis
from labapp.evidence.summary import LABELS
from labapp.runs.models import Run
from methods.core.framework.heats import Cost, Heat
from methods.core.spend import Limits
from methods.race.method import Standings

register = template.Library()


@dataclass(frozen=True)
class Lane:
    """One heat. x is a percentage of the width, and y is in pixels."""

    heat: Heat
    place: str
    points: list[tuple[float, float]]
    best: list[tuple[tuple[float, float], tuple[float, float]]]
    ticks: list[tuple[float, str]]
    baseline: float


@register.simple_tag
def race_plot(run: Run, race: Standings, amounts: dict[str, int]) -> dict[str, object]:
    """A small plot of score against spend for each heat, on the same axes."""
    priced = run.protocol.frozen.is_paid
    heats, share = race.heats, Limits(amounts)
    # From the protocol, since a race that an earlier release paused did not report them.
    entered = run.protocol.frozen.method.options["methods"]
    race.to_come = [entry["name"] for entry in entered[len(heats) :]]
    unit = attrgetter("picodollars" if priced else "calls")
    most = max((heat.spent for heat in heats), key=unit, default=Cost())
    scores = [race.baseline, *(mark.score for heat in heats for mark in heat.marks)]
    height, ticks = score_axis(scores)

    def across(spent: Cost) -> float:
        return round(18 + 78 * float(unit(spent)) / (unit(most) or 1), 2)

    def lane(heat: Heat) -> Lane:
        points = [(across(mark.spent), height(mark.score)) for mark in heat.marks]
        corners = [(across(Cost()), height(race.baseline))]
        for x, y in [*points, (across(heat.spent), math.inf)]:
            corners += [(x, corners[-1][1]), (x, min(y, corners[-1][1]))]
        place = race.place(heat.method)
        return Lane(heat, place, points, list(pairwise(corners)), ticks, corners[0][1])

    shares = [(LABELS.get(name, name).lower(), share.show(name)) for name in share.amounts]
    drawn = {"lanes": list(map(lane, heats)), "most": most, "priced": priced, "shares": shares}
    return dict(race) | drawn
