"""Quality beside cost, for each bundle that a run with another model validates."""

from labapp.engine.live_status import LiveStatus
from labapp.protocols.experiment import Experiment
from methods.core.targets import TARGET
from methods.framework.lab import Validation
from methods.framework.measurements import VariantScore


def report_variant(
    live: LiveStatus, experiment: Experiment, validation: Validation, position: int, name: str
) -> None:
    if not experiment.other_models:
        return
    model = experiment.models_of(validation.bundle)[TARGET]
    per_case = validation.cost * (1 / len(experiment.cases("validation")))
    row = VariantScore(
        position=position,
        name=name,
        sha256=validation.bundle.sha256,
        model=model.name,
        score=validation.mean,
        picodollars=per_case.picodollars if model.priced else None,
        milliseconds=per_case.milliseconds,
    )
    rows = [*live.metrics.get("variants", ()), row.model_dump()]
    live.report("variants", sorted(rows, key=lambda each: each["position"]))
