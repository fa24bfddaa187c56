"""What every page of one run shows."""

from dataclasses import dataclass, replace
from typing import Any

from labapp.evidence.plots import interval_plot, race_plot
from labapp.evidence.queries import flaw_counts
from labapp.runs.models import Run
from labapp.runs.usage import tool_calls
from methods.core.spend import Limits

LABELS = {"usd": "Dollars", "tool_calls": "Tool calls"}


@dataclass(frozen=True)
class Gauge:
    label: str
    used: str
    limit: str
    share: float


def gauges(run: Run) -> list[Gauge]:
    limits = Limits.of(run.protocol.frozen.budget)
    tools = tool_calls(run.id) if "tool_calls" in limits.amounts else 0
    spent = replace(run.usage.spend, tool_calls=tools, milliseconds=run.active_milliseconds)
    return [
        Gauge(
            label=LABELS.get(name, name.capitalize()),
            used=spent.show(name),
            limit=limits.show(name),
            share=round(spent.of(name) / most, 4) if most else 0,
        )
        for name, most in limits.amounts.items()
    ]


def _race(run: Run) -> dict[str, Any]:
    if "race" not in run.metrics:
        return {}
    priced = all(m.input_price or m.output_price for m in run.protocol.frozen.models.values())
    lanes, most = race_plot(run.metrics["race"], priced)
    share = Limits(run.metrics["share"])
    shares = [(LABELS.get(name, name).lower(), share.show(name)) for name in share.amounts]
    return {**run.metrics["race"], "lanes": lanes, "most": most, "priced": priced, "shares": shares}


def run_context(run: Run) -> dict[str, Any]:
    frozen = run.protocol.frozen
    decision = frozen.decision
    on_cost = decision.objective == "cost"
    threshold = -(decision.loss_limit or 0) if on_cost else decision.minimum_effect
    return {
        "run": run,
        "frozen": frozen,
        "gauges": lambda: gauges(run),
        "flaws": lambda: flaw_counts(run),
        "threshold": threshold,
        "race": lambda: _race(run),
        "plot": run.confirmation and interval_plot(run.confirmation, threshold),
    }
