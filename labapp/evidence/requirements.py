"""What a build can require of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from labapp.evidence.eligibility import why_unproven
from labapp.runs.models import Run, Status
from methods.core.errors import AssayError
from methods.stats.findings import HARMS
from methods.stats.gates import no_harm, no_regression, why_no_loss_could_show
from methods.stats.guardrails import Guardrail

REQUIREMENTS = ("keep", "no-regression", "no-harm")
NO_FLOOR = (
    "A measurement compares nothing, so any score would pass. Give it a floor, such as "
    "guardrails: [{check: score, floor: 0.9}]."
)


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
