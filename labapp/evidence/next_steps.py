"""What can be done about a verdict that is open or no proof, cheapest first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal
from typing import Literal

from labapp.base.audit.models import Entry
from labapp.runs.models import Run
from labapp.schedules.models import Wait
from methods.core.spend import dollars, in_money
from methods.core.wording import count

Action = Literal["follow", "rescore", "certify", "finish", "extend", "wait", "generate", "search"]
SPARE = 1.25
"""Times the likely cost, for retries and for a file that has a few more cases."""


@dataclass(frozen=True)
class NextStep:
    action: Action
    text: str
    command: str
    run: str
    """The one that the step is about."""

    @property
    def adds_cases(self) -> bool:
        return self.action in ("finish", "extend", "wait", "generate")


def next_steps(run: Run) -> list[NextStep]:
    if run.erased or not run.verdict or run.kind != "comparison":
        return []
    if later := run.extension():
        text = f"Run {later} has extended this one with more cases."
        return [NextStep("follow", text, f"assay show {later}", later.id)]
    if Wait.objects.filter(run=run).exists():
        return []
    return [NextStep(*step, run.id) for step in _steps(run)]


def _steps(run: Run) -> Iterator[tuple[Action, str, str]]:
    result, is_open = run.result, run.verdict == "inconclusive"
    frozen = run.protocol.frozen
    if is_open and result and frozen.task_class.scores_replies and not frozen.is_pairwise:
        yield (
            "rescore",
            "If the scorer misread the replies, mend it and score them again. The model that "
            "answered is not called.",
            f"assay rescore {run} --scorer YAML",
        )
    if is_open and result and result.unlabelled:
        text = "Raise the scorer's sample, and label more pairs. The labels so far carry over."
        yield "rescore", text, f"assay rescore {run} --scorer YAML"
    is_uncertified = any(each.code == "judge_uncertified" for each in run.findings)
    if is_uncertified and run.verdict in ("keep", "inconclusive"):
        yield (
            "certify",
            "Certify the judge on labelled examples. Only those are paid for. The scores stay.",
            f"assay rescore {run} --calibration FILE",
        )
    if not is_open or run.protocol.frozen.stop_after:
        return
    if not run.sealed:
        text = "Search again with more budget or more cases. Recorded replies cost nothing."
        yield "search", text, "assay run PROTOCOL"
    elif not result and ("budget." in run.reason or run.has_looked):
        text = "Finish testing the candidate, with a larger budget."
        yield "finish", text, f"assay extend {run} --calls N"
    else:
        yield "extend", _adding(run), f"assay extend {run} --cases FILE{_budget_needed(run)}"
        if result:
            text = "Or wait for them to arrive in an inbox. It then goes on by itself."
            yield "wait", text, f"assay extend {run} --inbox NAME{_budget_needed(run)}"
        if run.protocol.frozen.task_class.scores_replies:
            number = result.advice.groups if result and result.advice else "N"
            text = "Or have a model write them, at a further cost. Check them, and then add them."
            yield "generate", text, f"assay dataset generate {run} --count {number}"


def _adding(run: Run) -> str:
    if not (advice := run.result and run.result.advice):
        return "Add fresh cases. Only the new ones are paid for."
    cost = f" and {in_money(advice.picodollars)}" if run.is_priced else ""
    return (
        f"Add about {advice.needs}, for a chance of {advice.chance:.0%} to settle it. That takes "
        f"about {count(advice.calls, 'call')}{cost}."
    )


def budget_needed(run: Run) -> dict[str, str]:
    """The limits of the run's budget that following its advice would pass, with room to spare."""
    budget, needed = run.protocol.frozen.budget, {}
    if advice := run.result and run.result.advice:
        calls, usd = (
            math.ceil(advice.calls * SPARE),
            Decimal(dollars(advice.picodollars)) * Decimal(SPARE),
        )
        if budget.calls is not None and budget.calls < calls:
            needed["calls"] = str(calls)
        if budget.usd is not None and budget.usd < usd:
            needed["usd"] = str(usd.quantize(Decimal("0.01"), ROUND_UP))
    return needed


def _budget_needed(run: Run) -> str:
    return "".join(f" --{name} {amount}" for name, amount in budget_needed(run).items())


def inbox_status(run: Run) -> str:
    """What it waits for, or why it has stopped."""
    if wait := Wait.objects.filter(run=run).select_related("inbox").first():
        return wait.status
    stopped = Entry.objects.filter(subject=run.id, action="stopped waiting").exclude(detail="")
    last = None if run.extension() else stopped.order_by("-id").first()
    return f"It no longer waits on an inbox. {last.detail}" if last else ""
