"""What every account of a run says alike: its notes, its cost, and what using its result takes."""

from labapp.base.artifacts import store
from labapp.evidence.switching import model_notes
from labapp.protocols.frozen import build_task
from labapp.runs.models import Run, heldout_details
from methods.core.bundle import Bundle
from methods.core.spend import in_money
from methods.core.wording import first_few
from methods.registry import TASKS


def task_notes(run: Run) -> list[str]:
    frozen = run.protocol.frozen
    return frozen.task_class.notes(frozen.pins, heldout_details(run.id) if run.confirmation else ())


def notes_on(run: Run) -> list[str]:
    if run.erased:
        return []
    frozen, found = run.protocol.frozen, run.measurements
    stages = (found.smoke, found.certificate, found.advisor_certificate, found.aa, found.labelling)
    notes = [
        frozen.task_class.caveat_for(frozen.pins),
        *task_notes(run),
        *(result.summary for result in stages if result),
        *frozen.method_class.notes(run.metrics),
        *model_notes(run),
        *map(str, found.checks),
        *(f"Guardrail {reading.status}: {reading}." for reading in found.guardrails),
    ]
    return [note for note in notes if note not in run.reason]


def cost_in_words(run: Run) -> str:
    """A model without prices must not pass for a free one."""
    models, cost = run.protocol.frozen.models.values(), in_money(run.usage.picodollars)
    if not (unpriced := sorted({model.name for model in models if not model.priced})):
        return cost
    return (
        f"{cost} and {first_few(unpriced)} at unknown prices"
        if run.usage.picodollars
        else "at unknown prices"
    )


def render_call(run: Run, loaded: Bundle | None = None) -> str:
    """The lines that an application needs for the run's candidate, if it needs any."""
    if not (sealed := run.sealed) or run.erased or run.protocol.frozen.task["name"] not in TASKS:
        return ""
    candidate = loaded or store.get_bundle(sealed.sha256)
    beside = set(sealed.changed_paths) & set(candidate.beside)
    return build_task(run.protocol.frozen.task).render_call(candidate, bool(beside))
