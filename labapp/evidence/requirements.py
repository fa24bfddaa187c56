"""What a build can require of a run."""

from dataclasses import dataclass

from labapp.runs.models import Run, Status
from methods.stats.verdict import Confirmation, points

REQUIREMENTS = ("keep", "no-regression", "no-harm")


@dataclass(frozen=True)
class Check:
    name: str
    met: bool
    why: str


def check(run: Run, requirement: str) -> Check:
    return Check(requirement, *_is_met(run, requirement))


def _is_met(run: Run, requirement: str) -> tuple[bool, str]:
    frozen, result, found = run.protocol.frozen, run.result, run.measurements
    if run.status != Status.FINISHED:
        return False, f"The run is {run.status}."
    if run.erased:
        return False, "The run was erased."
    if requirement == "keep":
        return run.verdict == "keep", f"The verdict is {run.verdict or 'none'}."
    if unsafe := [each for each in found.guardrails if each.status != "held"]:
        return False, f"The guardrail on {unsafe[0].check} is {unsafe[0].status}."
    if found.measurement:
        return True, "There is no change to compare, and no guardrail fails."
    if frozen.baseline and frozen.draft == frozen.baseline.sha256 and not run.candidate:
        if any(guardrail.floor for guardrail in frozen.guardrails):
            return False, "Its floors were not checked."
        return True, "The candidate is the same as the baseline."
    if not result or run.verdict == "invalid":
        return False, "The run gave no valid interval."
    if requirement == "no-harm":
        return _no_harm(result, frozen.decision.repeats)
    return _no_regression(result, frozen.decision.loss_limit)


def _no_harm(result: Confirmation, repeats: int) -> tuple[bool, str]:
    if result.upper < 0:
        return False, f"A loss is shown, of at least {-result.upper * 100:.1f} points."
    if result.unknown >= (result.cases or result.groups) * repeats:
        # Unknown scores widen the interval, so a judge that is down would pass anything.
        return False, "Half of the scores or more are unknown, so no loss could have shown."
    if result.lower >= 0:
        return True, "These cases rule out a loss."
    missed = f"{-result.lower * 100:.1f} points"
    return True, f"No loss is shown. One of up to {missed} could have been missed."


def _no_regression(result: Confirmation, limit: float | None) -> tuple[bool, str]:
    lower = result.lower
    why = (
        f"The lower bound is {points(lower)} points, and must be at least {points(-(limit or 0))}."
    )
    met = lower >= -(limit or 0)
    return met, why if met or limit is not None else f"{why} `decision.loss_limit` sets that."
