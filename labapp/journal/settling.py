"""Settings that a provider rejects. A role's are fixed by its first reply, and may change before.

So a working model is sent no call but the run's own, and only the worker needs the key.
"""

from collections.abc import Callable

from django.db import transaction

from labapp.base.audit.models import log
from labapp.catalog.models import LanguageModel
from labapp.gates.models import registered
from labapp.journal.advice import as_flag
from labapp.journal.models import Call
from labapp.journal.stopping import Halt
from labapp.protocols.models import FrozenProtocol
from labapp.runs.models import Run
from methods.core.canonical import digest
from methods.dialects.adapting import Adaptation
from methods.dialects.failures import Failure
from methods.dialects.spec import ModelSpec

ADAPTED = "Settings changed:"


class Unsettled(Halt):
    """A role is to be frozen anew. The reason is the pause's, should that prove impossible."""

    def __init__(
        self, reason: str, role: str, spec: ModelSpec, failure: Failure, change: Adaptation | None
    ) -> None:
        super().__init__("queued", reason)
        self.role, self.spec, self.failure, self.change = role, spec, failure, change
        self.attempt = (role, spec.fingerprint)


def can_settle(
    live: LanguageModel, spec: ModelSpec, failure: Failure, change: Adaptation | None
) -> bool:
    """Whether there is something else to try: a person's correction, or a setting of Assay's."""
    if spec.application or failure.kind not in ("rejected", "missing"):
        return False
    if failure.flaw and not change:
        return False
    edited = live.spec().fingerprint != spec.fingerprint
    return edited or bool(change and not live.is_chosen(change.setting))


def adapt(model: LanguageModel, change: Adaptation) -> None:
    """Keep what was found, so that the next run starts with it."""
    setattr(model, change.setting, change.value)
    model.set_by = model.set_by | {change.setting: "assay"}
    model.save(update_fields=[change.setting, "set_by"])


def adaptations_of(run_id: str) -> list[str]:
    warnings = Run.objects.values_list("plan", flat=True).get(id=run_id)["warnings"]
    return [warning for warning in warnings if warning.startswith(ADAPTED)]


@transaction.atomic
def refreeze(run_id: str, fence: Callable[[], None], halt: Unsettled) -> bool:
    """Give the role its model as that is registered now, if it still has no reply."""
    fence()
    run, old = Run.objects.get(id=run_id), halt.spec
    model = registered(run_id, old.name)
    if halt.role in Call.objects.filter(run=run).roles_with_a_reply():
        return False
    if not can_settle(model, old, halt.failure, halt.change):
        return False
    how = "as it is now registered"
    if halt.change and model.spec().fingerprint == old.fingerprint:
        adapt(model, halt.change)
        how = f"with {as_flag(halt.change)}"
    new = model.spec().model_copy(update={"name": old.name})
    if (new.provider, new.application) != (
        old.provider,
        old.application,
    ) or new.priced < old.priced:
        return False

    before, document = run.protocol_id, run.protocol.document
    document = document | {"models": document["models"] | {halt.role: new.model_dump(mode="json")}}
    protocol, _ = FrozenProtocol.objects.get_or_create(
        sha256=digest(document), defaults={"document": document}
    )
    note = (
        f"{ADAPTED} {model.name} rejected its first call as {halt.role} ({halt.failure}), so it "
        f"is called {how}. Its fingerprint is {new.fingerprint[:12]}."
    )
    plan = run.plan | {"warnings": [*run.plan["warnings"], note]}
    Run.objects.filter(id=run_id).update(protocol=protocol, plan=plan)
    FrozenProtocol.objects.filter(sha256=before, runs=None).delete()
    log(None, "froze", run_id, f"Protocol {protocol.sha256}. {note}")
    return True
