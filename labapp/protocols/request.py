"""A protocol's `request`: the settings that the application itself sends."""

from labapp.protocols.experiment import Experiment
from labapp.protocols.schema import Protocol
from methods.core.errors import AssayError
from methods.core.targets import TARGET, is_target
from methods.dialects.stated import with_stated
from methods.framework.task import Task
from methods.rendering.prompt_files.settings import request_of


def with_request(task: Task, protocol: Protocol) -> Task:
    if not (protocol.request and protocol.request.written()):
        return task
    if "request" not in type(task).model_fields:
        raise AssayError(f"request: Assay does not write the calls of the {task.name} task.")
    return task.model_copy(update={"request": protocol.request})


def check_request(experiment: Experiment, protocol: Protocol) -> None:
    """Raises for a setting that a target's API has no words for, in front matter too."""
    for role, model in experiment.models.items():
        if is_target(role):
            with_stated({}, model, protocol.request)
    for bundle in filter(
        None, [experiment.baseline, experiment.draft, *experiment.conditions.values()]
    ):
        if bundle.front_matter:
            target = experiment.models_of(bundle)[TARGET]
            with_stated({}, target, request_of(bundle, protocol.request))
