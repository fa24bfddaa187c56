"""Which models are known to work, so that their calls need not wait for a first reply."""

from collections.abc import Mapping
from datetime import timedelta

from django.utils import timezone

from labapp.runs.models import Run, Status
from methods.dialects.spec import ModelSpec

LATELY = timedelta(minutes=10)
MOST_RUNS = 5


def answered_lately(models: Mapping[str, ModelSpec]) -> set[str]:
    """The roles whose model, set just so, answered in a run that has only now finished."""
    runs = Run.objects.filter(status=Status.FINISHED, ended__gt=timezone.now() - LATELY)
    working = {
        (spec.name, spec.fingerprint)
        for run in runs.select_related("protocol").order_by("-ended")[:MOST_RUNS]
        for role, spec in run.protocol.frozen.models.items()
        if run.settled_usage.get(role, {}).get("output_tokens")
    }
    return {role for role, spec in models.items() if (spec.name, spec.fingerprint) in working}
