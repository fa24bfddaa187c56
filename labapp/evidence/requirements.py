"""What a build can require of a run."""

from dataclasses import dataclass

from labapp.runs.models import Run, Status
from methods.stats.verdict import points

REQUIREMENTS = ("keep", "no-regression")


@dataclass(frozen=True)
class Check:
    name: str
    met: bool
    why: str


def check(run: Run, requirement: str) -> Check:
    if run.status != Status.FINISHED:
        return Check(requirement, False, f"The run is {run.status}.")
    if run.erased:
        return Check(requirement, False, "The run was erased.")
    if requirement == "keep":
        return Check(requirement, run.verdict == "keep", f"The verdict is {run.verdict or 'none'}.")
    return Check(requirement, *_no_regression(run))


def _no_regression(run: Run) -> tuple[bool, str]:
    frozen = run.protocol.frozen
    if frozen.baseline and frozen.draft == frozen.baseline.sha256 and not run.candidate:
        return True, "The candidate is the same as the baseline."
    if not (result := run.result) or run.verdict == "invalid":
        return False, "The run gave no valid interval."
    if unsafe := [each for each in run.measurements.guardrails if each.status != "held"]:
        return False, f"The guardrail on {unsafe[0].check} is {unsafe[0].status}."
    lower, limit = result.lower, frozen.decision.loss_limit
    why = (
        f"The lower bound is {points(lower)} points, and must be at least {points(-(limit or 0))}."
    )
    met = lower >= -(limit or 0)
    return met, why if met or limit is not None else f"{why} `decision.loss_limit` sets that."
