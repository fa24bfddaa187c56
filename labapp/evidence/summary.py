"""A run's summary. The page, the terminal, the reports and the commit all render this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from labapp.base.artifacts import store
from labapp.evidence.model_change import Switch, model_notes, switch_of
from labapp.evidence.next_steps import NextStep, inbox_status, next_steps
from labapp.evidence.plain_words import PlainWords
from labapp.evidence.plots import CostPlot, IntervalPlot, cost_plot, interval_plot
from labapp.evidence.queries import Changed, count_changes, flaw_counts
from labapp.evidence.waiting import Waiting, waiting_of
from labapp.protocols.frozen import Frozen, build_task
from labapp.protocols.models import Look
from labapp.runs.models import Run, heldout_details
from methods.core.bundle import Bundle
from methods.core.diff import FileDiff, diff_bundles
from methods.core.framework.measurements import ControlScore, Measurements
from methods.core.framework.optional import RunsAnAgent, render_call
from methods.core.framework.task_reports import ReportsTrials
from methods.core.registry import TASKS
from methods.core.rendering.checks import prompt_text
from methods.core.spend import Limits, in_money
from methods.core.stats.findings import Finding
from methods.core.stats.verdict import Confirmation
from methods.core.wording import count, first_few

NOTABLE_GROWTH = 400
"""In characters, or about 100 tokens."""
LABELS = {"usd": "Dollars", "tool_calls": "Tool calls"}


@dataclass(frozen=True)
class Gauge:
    label: str
    used: str
    limit: str
    share: float


@dataclass(frozen=True)
class Summary:
    """Each part is worked out when it is first read, so a page pays only for what it shows."""

    run: Run

    @cached_property
    def frozen(self) -> Frozen:
        return self.run.protocol.frozen

    @property
    def outcome(self) -> str:
        return self.run.verdict or self.run.status

    @cached_property
    def result(self) -> Confirmation | None:
        return self.run.result

    @cached_property
    def measurements(self) -> Measurements:
        return self.run.measurements

    @cached_property
    def findings(self) -> list[Finding]:
        return self.run.findings

    @property
    def controls(self) -> list[ControlScore]:
        """But for one that a finding gives already."""
        said = " ".join(each.message for each in self.findings if each.code == "control_as_good")
        return [each for each in self.measurements.controls if each.name not in said]

    @property
    def reason(self) -> str:
        """Without what the findings say, so that nothing is said twice."""
        reason: str = self.run.reason
        for finding in self.findings:
            reason = reason.replace(finding.message, "")
        return reason.strip()

    @cached_property
    def plain(self) -> PlainWords | None:
        if not self.result:
            return None
        return PlainWords(self.run.verdict, self.result, self.frozen.decision, self.findings)

    @cached_property
    def origin(self) -> str:
        """Where the candidate came from, in its method's words."""
        if not self.run.sealed or self.run.erased:
            return ""
        return self.frozen.method_class.report_type.model_validate(self.run.reported).origin()

    @property
    def fallen(self) -> list[str]:
        """The slices and checks that score less than before, even by chance."""
        slices = sorted(self.result.slices if self.result else (), key=lambda each: each.gain)
        checks = [c for c in self.measurements.checks if (c.candidate or 0) < (c.baseline or 0)]
        return list(map(str, [*(each for each in slices if each.gain < 0), *checks]))

    @cached_property
    def changed(self) -> Changed:
        return count_changes(self.run)

    @cached_property
    def unusable(self) -> list[tuple[str, str, int]]:
        return flaw_counts(self.run)

    @cached_property
    def model_change(self) -> Switch | None:
        return switch_of(self.run)

    @property
    def stopped_early(self) -> str:
        limit = self.run.metrics.get("search_stopped_by")
        return f"The search stopped early, at its share of the limit on {limit}." if limit else ""

    @cached_property
    def spent_look(self) -> str:
        """A test that ended with no result has still used the held-out cases."""
        run = self.run
        if self.result or not run.is_over or run.kind != "comparison":
            return ""
        if not (look := Look.objects.filter(run_id=run.id, counts=True).first()):
            return ""
        return (
            f"It had begun on the held-out cases, so it counts as look {look.number} at them. "
            "The next verdict on those cases is harder to reach."
        )

    @property
    def scores_replies(self) -> bool:
        return self.frozen.task_class.scores_replies

    @property
    def task_notes(self) -> list[str]:
        task = self.frozen.task_class
        if issubclass(task, RunsAnAgent):
            return task.notes(self.frozen.pins, heldout_details(self.run.id) if self.result else ())
        return [task.caveat] if task.caveat else []

    @property
    def task_report(self) -> dict[str, list[str]]:
        """The lines under each heading."""
        task = self.frozen.task_class
        return task.report_lines(self.run.metrics) if issubclass(task, ReportsTrials) else {}

    @cached_property
    def notes(self) -> list[str]:
        """For an account in text. The page gives each of these a place of its own."""
        if (run := self.run).erased:
            return []
        found = self.measurements
        certificates = found.certificate, found.advisor_certificate
        stages = (found.smoke, *certificates, found.aa, found.labelling)
        notes = [
            *self.task_notes,
            *(stage.summary for stage in stages if stage),
            *self.frozen.method_class.notes(run.reported),
            self.stopped_early,
            self.growth,
            self.spent_look,
            *model_notes(run),
            *map(str, found.checks),
            *map(str, found.pass_k),
            *(f"Guardrail {reading.status}: {reading}." for reading in found.guardrails),
        ]
        return [note for note in notes if note not in run.reason]

    @property
    def search(self) -> list[str]:
        """Step by step."""
        return [] if self.run.erased else self.frozen.method_class.details(self.run.reported)

    @property
    def cost(self) -> str:
        """A model without prices must not pass for a free one."""
        spent = self.run.usage.picodollars
        unpriced = sorted({model.name for model in self.frozen.models.values() if not model.priced})
        if not unpriced:
            return in_money(spent)
        if spent:
            return f"{in_money(spent)} and {first_few(unpriced)} at unknown prices"
        return "at unknown prices"

    @property
    def reused(self) -> str:
        if not (calls := (usage := self.run.usage).reused_calls):
            return ""
        worth = f", which saved {in_money(saved)}" if (saved := usage.reused_picodollars) else ""
        return f"{count(calls, 'call')} that earlier runs had recorded{worth}"

    @cached_property
    def next_steps(self) -> list[NextStep]:
        return next_steps(self.run)

    @cached_property
    def waiting(self) -> Waiting | None:
        return waiting_of(self.run)

    @cached_property
    def inbox_status(self) -> str:
        return inbox_status(self.run)

    @property
    def gauges(self) -> list[Gauge]:
        limits, spent = Limits.of(self.frozen.budget), self.run.spend
        return [
            Gauge(
                label=LABELS.get(name, name.capitalize()),
                used=spent.show(name),
                limit=limits.show(name),
                share=round(spent.of(name) / most, 4) if most else 0,
            )
            for name, most in limits.amounts.items()
        ]

    @cached_property
    def _bundles(self) -> tuple[Bundle, Bundle] | None:
        baseline, sealed = self.frozen.baseline, self.run.sealed
        if not baseline or not sealed or self.run.erased:
            return None
        return store.get_bundle(baseline.sha256), store.get_bundle(sealed.sha256)

    @cached_property
    def diffs(self) -> list[FileDiff]:
        return diff_bundles(*self._bundles) if self._bundles else []

    @property
    def growth(self) -> str:
        """A verdict on quality does not weigh what a longer prompt costs, so a reviewer must."""
        before, after = (len(prompt_text(b)) for b in self._bundles) if self._bundles else (0, 0)
        if after - before < max(NOTABLE_GROWTH, before / 4):
            return ""
        return f"The prompt grows from {before:,} to {after:,} characters, so each call costs more."

    def render_call(self, candidate: Bundle | None = None) -> str:
        """The lines that an application needs for the run's candidate, if it needs any."""
        sealed = self.run.sealed
        if not sealed or self.run.erased or self.frozen.task["name"] not in TASKS:
            return ""
        candidate = candidate or store.get_bundle(sealed.sha256)
        beside = set(sealed.changed_paths) & set(candidate.beside)
        return render_call(build_task(self.frozen.task), candidate, bool(beside))

    @cached_property
    def interval_plot(self) -> IntervalPlot | None:
        return interval_plot(self.result, self.frozen.decision.threshold) if self.result else None

    @property
    def cost_plot(self) -> CostPlot | None:
        return cost_plot(self.run)


def run_context(run: Run) -> dict[str, Any]:
    """What every template of one run is given."""
    return {"run": run, "frozen": run.protocol.frozen, "summary": Summary(run)}
