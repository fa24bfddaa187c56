"""Hiding any key that an earlier release froze into a model's extra body."""

from labapp.base.redacting import HIDDEN
from labapp.catalog.validators import secret_fields
from labapp.journal.inspection import StepObject, step_object
from labapp.journal.models import Step
from labapp.runs.models import Run
from methods.core.canonical import Json


def roles_with_a_secret(run: Run) -> list[str]:
    models = run.protocol.frozen.models
    return [role for role in models if any(secret_fields(models[role].generation.extra_body))]


def shown_protocol(run: Run) -> Json:
    models = dict((document := run.protocol.document)["models"])
    for role in roles_with_a_secret(run):
        generation = models[role]["generation"] | {"extra_body": HIDDEN}
        models[role] = models[role] | {"generation": generation}
    return document | {"models": models}


def shown_step(run: Run, step: Step) -> StepObject:
    """A call's request repeats the extra body."""
    shown, models = step_object(step), run.protocol.frozen.models
    names = {n for role in roles_with_a_secret(run) for n in models[role].generation.extra_body}
    if names and step.kind == "call":
        shown["request"] = {k: HIDDEN if k in names else v for k, v in shown["request"].items()}
    return shown
