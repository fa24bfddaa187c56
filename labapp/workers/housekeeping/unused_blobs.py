"""Deleting unused blobs while others are being stored.

A writer claims a blob, then stores it unless it is there, then records it, then releases the claim.
Clearing sets a blob aside, then reads the claims, then the records, and only then deletes it. So
either clearing sees the claim or the record, or the writer finds the blob gone and stores it anew.
"""

from collections.abc import Collection
from dataclasses import dataclass

from labapp.base.artifacts import holds, store
from labapp.runs.models import Run, Status
from labapp.workers.housekeeping.referenced_blobs import all_needs
from labapp.workers.housekeeping.store_owner import UNSETTLED, settle_owner
from methods.core.errors import AssayError


@dataclass(frozen=True)
class Cleared:
    number: int
    size: int
    in_doubt: set[str]
    """Blobs that no record names, but that a freeze or an upload has claimed."""
    damaged: set[str]


def clear_blobs(freed: Collection[str] = ()) -> Cleared:
    """Delete every unused blob or, while a damaged run may need some, those in `freed`.

    Only one process may do this at a time, which `finish_purges` sees to.
    """
    if not settle_owner():
        raise AssayError(UNSETTLED, "conflict")
    for sha in store.quarantined():  # By a process that was killed.
        store.put_back(sha)
    unused = set(store.every_blob())
    claimed, needs = _live_claims(), all_needs()
    unused -= needs.blobs
    leaving = unused & set(freed) if needs.damaged else set(unused)
    leaving -= {each.sha for each in claimed}
    sizes = {sha: store.quarantine(sha) for sha in leaving}
    if leaving:
        claimed, needs = _live_claims(), all_needs()
    for sha in leaving & (needs.blobs | {each.sha for each in claimed}):
        store.put_back(sha)
        del sizes[sha]
    for sha in sizes:
        store.delete_aside(sha)
    store.delete_partial_files(holds.LIFETIME)
    in_doubt = unused - needs.blobs & {each.sha for each in claimed if not each.is_of_a_run}
    return Cleared(len(sizes), sum(sizes.values()), in_doubt, needs.damaged)


def _live_claims() -> list[holds.Claim]:
    """The others are released on the way."""
    found, live = list(holds.every_claim()), []
    unfinished = Run.objects.exclude(status__in=[Status.FINISHED, Status.CANCELLED])
    runs = set(unfinished.values_list("id", flat=True))
    for each in found:
        if each.holder in runs if each.is_of_a_run else not each.has_expired():
            live.append(each)
        else:
            each.release()
    return live
