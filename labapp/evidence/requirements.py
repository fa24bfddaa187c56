"""Whether a run proves its change: what a reviewer may approve, and what a build can require."""

from collections.abc import Sequence
from dataclasses import dataclass

from labapp.engine.caveats import findings_on_set_up
from labapp.runs.models import Run, Status
from methods.core.errors import AssayError
from methods.core.registry import METHODS
from methods.core.stats.decision import Decision
from methods.core.stats.findings import HARMS
from methods.core.stats.guardrails import Guardrail
from methods.core.stats.verdict import USUAL_LOSS_LIMIT, Confirmation, points

REQUIREMENTS = ("keep", "no-regression", "no-harm")
NO_FLOOR = (
    "A measurement compares nothing, so any score would pass. Give it a floor, such as "
    "guardrails: [{check: score, floor: 0.9}]."
)


def why_unproven(run: Run) -> str | None:
    """The one test behind an approval and `--require keep`."""
    if run.erased:
        return "it was erased"
    if run.verdict != "keep" or not run.sealed:
        return f"its verdict is {run.verdict}" if run.verdict else f"it is {run.status}"
    frozen = run.protocol.frozen
    if frozen.method.name not in METHODS:
        return f"its method, {frozen.method.name}, is not installed"
    # Found again, since runs under the earlier rules did not list them.
    written = run.sealed.sha256 if run.sealed.changed_paths else ""
    for finding in findings_on_set_up(frozen, run.metrics, written):
        return finding.message[0].lower() + finding.message[1:].removesuffix(".")
    return None


def why_unacceptable(run: Run) -> str | None:
    """Why it cannot be approved even as unproven."""
    if run.erased or run.verdict == "invalid":
        return why_unproven(run)
    if run.verdict == "discard" and not run.confirmation:
        return "its candidate breaks the protocol's rules, and was never tested"
    return None


@dataclass(frozen=True)
class Check:
    name: str
    met: bool
    why: str


def check(run: Run, requirement: str) -> Check:
    return Check(requirement, *_is_met(run, requirement))


def check_measurement_can_meet(requirement: str, guardrails: Sequence[Guardrail]) -> None:
    if requirement == "keep":
        raise AssayError("--require keep needs a candidate, and a measurement has none.")
    if not any(guardrail.floor for guardrail in guardrails):
        raise AssayError(f"--require {requirement} is refused. {NO_FLOOR}")


def _is_met(run: Run, requirement: str) -> tuple[bool, str]:
    frozen, result, found = run.protocol.frozen, run.result, run.measurements
    if run.status != Status.FINISHED:
        return False, f"The run is {run.status}."
    if run.erased:
        return False, "The run was erased."
    if requirement == "keep":
        why = why_unproven(run) if run.verdict == "keep" else None
        said = f"The verdict is {run.verdict or 'none'}" + (f", but {why}." if why else ".")
        return run.verdict == "keep" and not why, said
    if unsafe := [each for each in found.guardrails if each.status != "held"]:
        return False, f"The guardrail on {unsafe[0].check} is {unsafe[0].status}."
    if found.measurement:
        return (True, "Every floor is reached.") if found.guardrails else (False, NO_FLOOR)
    if frozen.baseline and frozen.draft == frozen.baseline.sha256 and not run.candidate:
        if any(guardrail.floor for guardrail in frozen.guardrails):
            return False, "Its floors were not checked."
        return True, "The candidate is the same as the baseline."
    if not result or run.verdict == "invalid":
        return False, "The run gave no valid interval."
    if why := why_no_loss_could_show(result, frozen.decision):
        return False, f"{why}, so no loss could have shown."
    met, why = (no_harm if requirement == "no-harm" else no_regression)(result, frozen.decision)
    harms = [each.message for each in run.findings if each.code in HARMS]
    return (False, harms[0]) if met and harms else (met, why)


def _limit(decision: Decision) -> float:
    return USUAL_LOSS_LIMIT if decision.loss_limit is None else decision.loss_limit


def why_no_loss_could_show(result: Confirmation, decision: Decision) -> str:
    # Unknown scores widen the interval, so a judge that is down would pass anything.
    if result.unknown >= (result.cases or result.groups) * decision.repeats:
        return "Half of the scores or more are unknown"
    scores = [score for score in (result.baseline, result.candidate) if score is not None]
    if scores and max(scores) <= USUAL_LOSS_LIMIT:
        return f"Neither side scores more than {USUAL_LOSS_LIMIT:.0%}"
    return ""


def no_harm(result: Confirmation, decision: Decision) -> tuple[bool, str]:
    # A later look's interval is wider, which must never make a pass easier.
    upper = result.upper if result.first_look_upper is None else result.first_look_upper
    if upper < 0:
        return False, f"A loss is shown, of at least {-upper * 100:.1f} points."
    plain = result.plain or result
    if round(plain.difference + _limit(decision), 9) < 0:
        return False, (
            f"It measures a loss of {-plain.difference * 100:.1f} points, and the limit is "
            f"{_limit(decision) * 100:g}. `decision.loss_limit` sets that."
        )
    if result.lower >= 0:
        return True, "These cases rule out a loss."
    missed = f"{-result.lower * 100:.1f} points"
    return True, f"No loss is shown. One of up to {missed} could have been missed."


def no_regression(result: Confirmation, decision: Decision) -> tuple[bool, str]:
    lower, limit = result.lower, decision.loss_limit
    why = (
        f"The lower bound is {points(lower)} points, and must be at least {points(-(limit or 0))}."
    )
    met = lower >= -(limit or 0)
    return met, why if met or limit is not None else f"{why} `decision.loss_limit` sets that."
