"""Runs that score the baseline alone: which they are, and what they cannot take."""

from labapp.protocols.experiment import Experiment
from labapp.protocols.looks import baseline_has_met, looks_so_far
from labapp.protocols.schema import Protocol
from methods.core.errors import AssayError


def only_measures(experiment: Experiment) -> bool:
    """An unchanged candidate has nothing to be compared with, but must still reach its floors."""
    written = experiment.named_candidate
    is_unchanged = written is not None and written.sha256 == experiment.baseline.sha256
    has_floors = any(guardrail.floor for guardrail in experiment.guardrails)
    return experiment.method.baseline_alone or (is_unchanged and has_floors)


def check_measurable(experiment: Experiment, protocol: Protocol) -> None:
    if not experiment.method.baseline_alone:
        return
    unwanted = {
        "`candidate`": protocol.candidate,
        "`no_worse` in a guardrail": any(each.no_worse for each in protocol.guardrails),
        f"the {experiment.scorer.name} scorer": experiment.scorer.pairwise,
        "decision.objective": protocol.decision.saves,
        "decision.stop_early": protocol.decision.stop_early,
    }
    for name in filter(unwanted.get, unwanted):
        raise AssayError(f"{protocol.method} scores one version alone, so leave out {name}.")


def measurement_warnings(experiment: Experiment) -> list[str]:
    warnings = []
    if not experiment.method.baseline_alone:
        warnings.append("The candidate is the same as the baseline, so only floors are checked.")
    if not baseline_has_met(experiment):
        warnings.append(
            "This version has not met these held-out cases, so measuring it counts as look "
            f"{looks_so_far(experiment).number + 1}. Measuring it again will not."
        )
    return warnings
