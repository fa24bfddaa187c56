"""A search that was paused under an older version of its method starts again under today's.

Each recorded reply is used again where today's method makes the same request at the same step.
"""

from collections.abc import Callable

from django.db import transaction

from labapp.journal import keys
from labapp.protocols.frozen import FrozenMethod
from labapp.runs.models import RESTARTED, Run
from methods.core.canonical import digest

PAID_FOR = ("call", "execution", "score", "literature", "try")
"""The kinds of step that stay. The others record what the older method decided."""


def restart_if_outdated(run_id: str, fence: Callable[[], None]) -> None:
    run = Run.objects.select_related("protocol").get(id=run_id)
    old = run.protocol.frozen.method
    new = FrozenMethod.of(old.thaw())
    is_current = (new.version, new.prompts_sha256) == (old.version, old.prompts_sha256)
    if is_current or run.steps.filter(key=keys.SEAL).exists():
        return
    with transaction.atomic():
        fence()
        run.steps.filter(key__startswith=keys.SEARCH).exclude(kind__in=PAID_FOR).delete()
        run.trials.filter(key__startswith=keys.SEARCH).delete()
        run.candidates.all().delete()
        run.claims.all().delete()
        versions = [each.model_dump(exclude={"options"}) for each in (old, new)]
        run.steps.create(
            key=f"{keys.RESTART}{run.steps.filter(key__startswith=keys.RESTART).count() + 1}",
            kind="note",
            request=versions,
            request_sha256=digest(versions),
            result={},
        )
        Run.objects.filter(id=run_id).update(metrics={})
        run.refreeze(
            {"method": new.model_dump(mode="json")},
            f"{RESTARTED} {old.name} has changed since this run was frozen. Each recorded reply to "
            "an identical request is used again, and what was spent still counts.",
        )
