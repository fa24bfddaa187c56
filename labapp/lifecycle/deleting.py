"""Deleting runs. Looks and monthly spend remain."""

from django.contrib.auth.models import User
from django.db import transaction

from labapp.approvals.models import Change, Commit, State
from labapp.base.audit.models import log
from labapp.lifecycle.survivors import reduced_protocol
from labapp.protocols.models import FrozenProtocol
from labapp.runs.models import Purge, Run
from labapp.workers.housekeeping.referenced_blobs import UNREADABLE, blobs_of
from methods.core.errors import AssayError


def why_kept(run: Run) -> str:
    if Commit.objects.filter(change__run=run).exists():
        return "it has been applied, and a commit names its evidence"
    return f"it is {run.status}, so cancel it first" if run.is_active else ""


def why_wanted(run: Run) -> str:
    """Why its age alone does not delete it."""
    state = Change.objects.filter(run=run).values_list("state", flat=True).first()
    if state in (State.WAITING, State.APPROVED):
        return f"it is {State(state).label.lower()}, so it goes only if you name it"
    return ""


def locked_run(run_id: str) -> Run:
    """With its change, so that neither a resume nor an apply comes between a check and the act."""
    if not (run := Run.objects.select_for_update().filter(id=run_id).first()):
        raise AssayError(f"Run {run_id} has been deleted.", "not_found")
    list(Change.objects.select_for_update().filter(run=run))
    return run


@transaction.atomic
def delete_run(run_id: str, by: User | None = None) -> None:
    """Its bytes stay on disk until `finish_purges`."""
    run = locked_run(run_id)
    if why := why_kept(run):
        raise AssayError(f"Run {run} is kept: {why}.", "conflict")
    Purge.objects.create(subject=run.id, blobs=sorted(blobs_of([run])))
    log(by, "deleted", run.id)
    run.delete()
    let_go_of_protocol(run.protocol_id)


def let_go_of_protocol(sha: str) -> None:
    """Delete it if it has no run left, and reduce it if it has only erased ones."""
    protocol = FrozenProtocol.objects.select_for_update().defer("document").get(sha256=sha)
    if not protocol.runs.exists():
        protocol.delete()
    elif not protocol.runs.filter(erased=None).exists():
        try:
            protocol.document = reduced_protocol(protocol.document)
        except UNREADABLE:
            protocol.document = {}
        protocol.save()
