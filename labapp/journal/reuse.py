"""A try repeats no call that an earlier try has made of the same model.

An application or a Python function is always called again, since its code may have changed. So is
a call whose reply was empty, refused or cut off, since the next may be whole.
"""

import json

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from labapp.catalog.models import LanguageModel
from labapp.journal.models import Step
from labapp.limits.models import registered
from labapp.runs.models import TRY, Run


def try_prefix(bundle_sha256: str) -> str:
    """By content, so that a draft's calls are found again when it has become the baseline."""
    return f"{TRY}/{bundle_sha256[:16]}/"


def earlier_replies(run_id: str) -> dict[tuple[str, str], str]:
    """As JSON text, by key and request. A run's evidence is its own, so only a try has any."""
    if not (run := Run.objects.tries().filter(id=run_id).first()):
        return {}
    frozen, under = run.protocol.frozen, Q()
    assert frozen.baseline and frozen.draft
    for bundle in (frozen.baseline.sha256, frozen.draft):
        under |= Q(key__startswith=try_prefix(bundle))
    calls = Step.objects.filter(under, kind="call", run__method=TRY)
    tries = Run.objects.filter(id__in=calls.values("run")).select_related("protocol")
    same_model = {
        (earlier.id, role)
        for role, model in frozen.models.items()
        if not model.application
        for earlier in _since_rerouted(tries, registered(run_id, model.name))
        if earlier.protocol.frozen.models.get(role) == model
    }
    rows = calls.values_list("run", "request", "key", "request_sha256", Cast("result", TextField()))
    return {
        (key, sha256): reply
        for earlier, request, key, sha256, reply in rows.iterator()
        if (earlier, request["role"]) in same_model and not json.loads(reply).get("flaw")
    }


def _since_rerouted(tries: QuerySet[Run], model: LanguageModel) -> QuerySet[Run]:
    return tries.filter(created__gte=model.rerouted) if model.rerouted else tries
