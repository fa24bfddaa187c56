"""What every page of one run shows."""

from dataclasses import dataclass
from typing import Any

from labapp.evidence.cost_plot import cost_plot
from labapp.evidence.plots import interval_plot
from labapp.evidence.queries import count_changes, flaw_counts
from labapp.evidence.remarks import task_notes
from labapp.evidence.switching import switch_of
from labapp.runs.models import Run
from methods.core.spend import Limits

LABELS = {"usd": "Dollars", "tool_calls": "Tool calls"}


@dataclass(frozen=True)
class Gauge:
    label: str
    used: str
    limit: str
    share: float


def gauges(run: Run) -> list[Gauge]:
    limits, spent = Limits.of(run.protocol.frozen.budget), run.spend
    return [
        Gauge(
            label=LABELS.get(name, name.capitalize()),
            used=spent.show(name),
            limit=limits.show(name),
            share=round(spent.of(name) / most, 4) if most else 0,
        )
        for name, most in limits.amounts.items()
    ]


def run_context(run: Run) -> dict[str, Any]:
    frozen = run.protocol.frozen
    threshold = frozen.decision.threshold
    return {
        "run": run,
        "frozen": frozen,
        "task_caveat": frozen.task_class.caveat_for(frozen.pins),
        "task_notes": lambda: task_notes(run),
        "scores_replies": frozen.task_class.scores_replies,
        "gauges": lambda: gauges(run),
        "changes": lambda: count_changes(run),
        "flaws": lambda: flaw_counts(run),
        "threshold": threshold,
        "switch": switch_of(run),
        "cost_plot": lambda: cost_plot(run),
        "plot": run.result and interval_plot(run.result, threshold),
    }
