"""Deleting runs, and then the blobs that nothing needs. Looks and monthly spend remain."""

from collections.abc import Collection, Iterator
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction

from labapp.approvals.models import Change, Commit, State
from labapp.base.artifacts import store
from labapp.base.audit.models import log
from labapp.base.extensions import hooks
from labapp.datasets.models import Upload, Version
from labapp.evidence.manifest import artifacts_of
from labapp.protocols.models import FrozenProtocol
from labapp.runs.models import Run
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


@transaction.atomic
def delete_run(run_id: str, by: User | None = None) -> None:
    # Both locked, so that neither a resume nor an apply can come between the check and the act.
    run = Run.objects.select_for_update().get(id=run_id)
    list(Change.objects.select_for_update().filter(run=run))
    if why := why_kept(run):
        raise AssayError(f"Run {run} is kept: {why}.", "conflict")
    log(by, "deleted", run.id, run.question)
    run.delete()
    FrozenProtocol.objects.filter(sha256=run.protocol_id, runs=None).delete()


def unused_blobs() -> set[str]:
    return set(store.every_blob()) - set(_needed())


def clear_blobs(grace: timedelta, at_once: Collection[str] = ()) -> tuple[int, int]:
    """Delete the unused blobs that are older than `grace` or named. Gives number and bytes."""
    sizes = []
    for sha in unused_blobs():
        size = store.size(sha)
        if sha in at_once or store.age(sha) >= grace:
            store.delete(sha)
            sizes.append(size)
    return len(sizes), sum(sizes)


def _needed() -> Iterator[str]:
    for run in Run.objects.select_related("protocol").defer("metrics", "source").iterator():
        try:
            yield from artifacts_of(run)
        except AssayError as error:
            why = f"No blob was deleted, since it is not clear what run {run} needs."
            raise AssayError(f"{why} {error.message}", "conflict") from None
    for correction in Change.objects.filter(run=None):
        yield from store.bundle_blobs(correction.before) | store.bundle_blobs(correction.after)
        yield from correction.sources.values()
    yield from Upload.objects.values_list("file_sha256", flat=True)
    for blobs in Version.objects.values_list("file_sha256", "members_sha256"):
        yield from blobs
    for kept_by_an_extension in hooks("KEPT_BLOBS").values():
        yield from kept_by_an_extension()
