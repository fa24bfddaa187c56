"""Changing a setting that a provider rejects. Once a role has had a reply, its settings stay.

So a working model is sent no call but the run's own, and only the worker needs the key.
"""

from collections.abc import Callable

from django.db import transaction

from labapp.catalog.models import LanguageModel
from labapp.dialects.failures import Failure
from labapp.dialects.rejected_settings import Adaptation
from labapp.dialects.spec import ModelSpec
from labapp.journal.models import Call
from labapp.journal.stopping import Halt
from labapp.limits.models import registered
from labapp.providers.advice import as_flag
from labapp.runs.models import ADAPTED, Run


class SettingRejected(Halt):
    """A role is to be frozen anew. The reason is the pause's, should that prove impossible."""

    def __init__(
        self, reason: str, role: str, spec: ModelSpec, failure: Failure, change: Adaptation | None
    ) -> None:
        super().__init__("queued", reason)
        self.role, self.spec, self.failure, self.change = role, spec, failure, change
        self.attempt = (role, spec.fingerprint)


def can_adapt(
    live: LanguageModel, spec: ModelSpec, failure: Failure, change: Adaptation | None
) -> bool:
    """Whether there is something else to try: a person's correction, or a setting of Assay's."""
    if spec.kind != "model" or failure.kind not in ("rejected", "missing"):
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


@transaction.atomic
def refreeze(run_id: str, fence: Callable[[], None], halt: SettingRejected) -> bool:
    """Give the role its model as that is registered now, if it still has no reply."""
    fence()
    run, old = Run.objects.get(id=run_id), halt.spec
    model = registered(run_id, old.name)
    if halt.role in Call.objects.filter(run=run).roles_with_a_reply():
        return False
    if not can_adapt(model, old, halt.failure, halt.change):
        return False
    how = "as it is now registered"
    if halt.change and model.spec().fingerprint == old.fingerprint:
        adapt(model, halt.change)
        how = f"with {as_flag(halt.change)}"
    new = model.spec().model_copy(update={"name": old.name})
    if (new.provider, new.kind) != (old.provider, old.kind) or new.priced < old.priced:
        return False

    note = (
        f"{ADAPTED} {model.name} rejected its first call as {halt.role} ({halt.failure}), so it "
        f"is called {how}. Its fingerprint is {new.fingerprint[:12]}."
    )
    models = run.protocol.document["models"] | {halt.role: new.model_dump(mode="json")}
    run.refreeze({"models": models}, note)
    return True
