"""Erasing runs and deleting data sets, so that their bytes are gone and not only out of sight."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache

import numpy as np
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from labapp.approvals.models import Change, State
from labapp.base.artifacts import store
from labapp.base.audit.models import log
from labapp.base.database import compact
from labapp.datasets.models import Upload, Version, find_version
from labapp.datasets.rows import Rows
from labapp.datasets.versions import read_version
from labapp.evidence.manifest import artifacts_of
from labapp.fields import storable
from labapp.lifecycle.deleting import clear_blobs, delete_run, unused_blobs
from labapp.protocols.cases import get_cases
from labapp.runs.models import TRY, OfRun, Run, Status
from methods.core.errors import AssayError
from methods.core.wording import count, first_few
from methods.stats.verdict import decide


def erase_runs(runs: Sequence[Run], by: User | None) -> list[str]:
    """All or none. Gives what to tell the person."""
    freed = {sha for run in runs for sha in _blobs_of(run)}
    with transaction.atomic():
        said = [_erase(run.id, by) for run in runs]
    return [*said, *_purge(freed), *(note for run in runs for note in _left_in_git(run))]


def delete_and_purge(run: Run, by: User | None) -> list[str]:
    freed = _blobs_of(run)
    delete_run(run.id, by)
    return [f"Run {run} is deleted.", *_purge(freed)]


def _blobs_of(run: Run) -> set[str]:
    with suppress(AssayError):  # A run whose artifacts are damaged must be erasable too.
        return artifacts_of(run)
    return set(run.protocol.frozen.cases.values())


def _erase(run_id: str, by: User | None) -> str:
    # Both locked, so that neither a resume nor an apply can come between the check and the act.
    run = Run.objects.select_for_update().get(id=run_id)
    list(Change.objects.select_for_update().filter(run=run))
    if run.is_active:
        raise AssayError(f"Run {run} is {run.status}, so cancel it first.", "conflict")
    if run.method == TRY:
        delete_run(run.id, by)
        return f"The try {run} is deleted, since it has no verdict to keep."
    if run.erased:
        return f"Run {run} was erased before."
    for table in OfRun.__subclasses__():
        table._default_manager.filter(run=run).delete()
    # A slice is named by a case's cell, and a reason can name a slice or quote a provider.
    run.reason = ""
    if result := run.result:
        run.confirmation |= {"slices": []}
        verdict, reason = decide(result, run.protocol.frozen.decision)
        run.reason = f"{reason} " if verdict == run.verdict else ""
    found, run.metrics = run.measurements.measurement, {}
    if found:
        run.reason = f"{found} "
        run.metrics["measurement"] = found.model_dump() | {"slices": [], "checks": []}
    run.reason += "Its cases and replies have been erased."
    run.source, run.progress = "", {}
    run.plan |= {"warnings": []}
    run.erased = timezone.now()
    if not run.is_over:
        run.status, run.ended = Status.CANCELLED, run.erased
    run.save()
    undecided = Change.objects.filter(run=run, state__in=[State.WAITING, State.APPROVED])
    undecided.update(state=State.UNPROVEN)
    log(by, "erased", run.id)
    return f"Run {run} is erased."


def _left_in_git(run: Run) -> Iterator[str]:
    for change in Change.objects.filter(run_id=run.id, commits__isnull=False).distinct():
        yield f"What run {run} applied stays in git's history, with any case that it quotes."
        try:
            _ = change.bundles
        except AssayError as error:
            yield error.message


def delete_dataset(reference: str, by: User | None) -> list[str]:
    """`name` is every version and upload of that name, and `name@hash` one version."""
    uploads = list(Upload.objects.filter(name=storable(reference)))
    versions = list(Version.objects.filter(name=storable(reference)))
    if not versions and not uploads:
        versions = [find_version(reference)]
    holding = runs_with_cases_of(versions)
    freed = {each.file_sha256 for each in uploads}
    freed |= {sha for each in versions for sha in (each.file_sha256, each.members_sha256)}
    gone = count(len(versions), "version") + f" and {count(len(uploads), 'upload')}" * bool(uploads)
    with transaction.atomic():
        for row in (*uploads, *versions):
            row.delete()
        log(by, "deleted", f"data set {reference}", gone)
    said = [f"Deleted {reference}: {gone}.", *_purge(freed)]
    if holding:
        ids = first_few([run.id for run in holding], 100, " ")
        said.append(f"Runs keep their own copy of its cases. To erase those: assay erase {ids}")
    return said


def runs_with_cases_of(versions: Collection[Version]) -> list[Run]:
    """By the rows themselves, whichever way a run came by them."""
    keys = np.zeros(0, np.uint64)
    for version in versions:
        with suppress(AssayError):
            cases = [case for split in read_version(version, ()).splits.values() for case in split]
            keys = np.union1d(keys, Rows(cases).every_key)

    @cache
    def has_some(sha: str) -> bool:
        with suppress(AssayError):
            return bool(np.isin(Rows(get_cases(sha)).every_key, keys).any())
        return False

    runs = Run.objects.filter(erased=None).select_related("protocol").defer("metrics", "source")
    return [run for run in runs if any(map(has_some, run.protocol.frozen.cases.values()))]


def _purge(freed: Collection[str]) -> Iterator[str]:
    """While a run is under way, a new blob may be about to get its record, and is spared."""
    idle = not Run.objects.filter(status__in=[Status.QUEUED, Status.RUNNING]).exists()
    if not compact():
        yield "The database's log is being read, and still holds old pages. Do this once more."
    number, size = clear_blobs(timedelta() if idle else store.GRACE, at_once=freed)
    yield f"Freed {count(number, 'blob')}, {size / 1e6:,.1f} MB."
    if idle:
        shutil.rmtree(settings.HOME / "cache", ignore_errors=True)
    elif unused_blobs():
        yield "Other unused blobs of the last hour stay, since runs are under way."
