"""A try repeats no call that an earlier try has made of the same model.

An application or a Python function is always called again, since its code may have changed.
"""

from django.db.models import Q, TextField
from django.db.models.functions import Cast

from labapp.journal.models import Step
from labapp.protocols.models import FrozenProtocol
from labapp.runs.models import TRY, Run


def try_prefix(bundle_sha256: str) -> str:
    """By content, so that a draft's calls are found again when it has become the baseline."""
    return f"{TRY}/{bundle_sha256[:16]}/"


def earlier_replies(run_id: str) -> dict[tuple[str, str], str]:
    """As JSON text, by key and request. A run's evidence is its own, so only a try has any."""
    if not (run := Run.objects.filter(id=run_id, method=TRY).first()):
        return {}
    frozen, under = run.protocol.frozen, Q()
    assert frozen.baseline and frozen.draft
    for bundle in (frozen.baseline.sha256, frozen.draft):
        under |= Q(key__startswith=try_prefix(bundle))
    calls = Step.objects.filter(under, kind="call", run__method=TRY)
    protocols = FrozenProtocol.objects.filter(sha256__in=calls.values("run__protocol"))
    same_model = {
        (protocol.sha256, role)
        for protocol in protocols
        for role, model in protocol.frozen.models.items()
        if role in frozen.models
        and model.fingerprint == frozen.models[role].fingerprint
        and not model.application
    }
    result = Cast("result", TextField())
    rows = calls.values_list("run__protocol", "request", "key", "request_sha256", result)
    return {
        (key, sha256): reply
        for protocol, request, key, sha256, reply in rows.iterator()
        if (protocol, request["role"]) in same_model
    }
