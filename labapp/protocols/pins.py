"""Freeze refuses an experiment that runs code where the sandbox cannot start."""

from labapp.protocols.experiment import Experiment
from labapp.sandbox.probe import check_sandbox
from methods.core.canonical import Json


def pin_sandbox(experiment: Experiment) -> Json:
    """Nothing is pinned: any host with a working sandbox may resume the run."""
    bundles = [experiment.baseline, experiment.draft] if experiment.confirms else []
    in_trials = any(experiment.task.runs_code(bundle) for bundle in bundles if bundle)
    if experiment.method.runs_code() or in_trials:
        check_sandbox()
    return None
