"""Recording which database owns an artifact store that an earlier release left unmarked."""

import json
from contextlib import suppress
from datetime import timedelta

from labapp.base.artifacts import holds, owner, store
from labapp.base.audit.models import Entry
from labapp.runs.models import Run
from labapp.workers.housekeeping.referenced_blobs import UNREADABLE, all_needs

CLOCK_SKEW = timedelta(minutes=1)
UNSETTLED = (
    "another database may have stored some of the artifacts. If no other installation needs "
    "them, run `assay doctor --adopt-artifacts`"
)


def settle_owner() -> bool:
    """Whether the store is this database's. Raises if it is another's.

    While neither is clear, the installation works, but deletes no blob.
    """
    if owner.owns_store():
        return True
    if store.is_empty():
        # A database with runs is waiting for its artifacts to be restored, so nothing is written.
        if not Run.objects.exists():
            owner.take_store()
        return True
    blobs = set(store.every_blob()) - {store.EMPTY} - {c.sha for c in holds.every_hold()}
    named = blobs & all_needs().blobs
    if any(map(_is_anothers, blobs - named)):
        if not named:
            raise owner.refusal()
        return False
    has_deleted = Entry.objects.filter(action__in=["deleted", "erased"]).exists()
    if 2 * len(named) < len(blobs) and not has_deleted:
        return False
    owner.take_store()
    return True


def _is_anothers(sha: str) -> bool:
    """Whether it is older than this database, or the evidence of a run that this never had."""
    created = owner.database_created()
    if created and store.written_at(sha) < created - CLOCK_SKEW:
        return True
    with suppress(*UNREADABLE):
        if (data := store.get(sha)).startswith(b'{"blobs":'):
            return not Entry.objects.filter(subject=json.loads(data)["run"]).exists()
    return False
