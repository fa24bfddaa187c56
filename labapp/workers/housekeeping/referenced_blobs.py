"""The blobs that the database's records name."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db.models import TextField
from django.db.models.functions import Cast

from labapp.approvals.models import Change
from labapp.base.artifacts import store
from labapp.base.extensions import hooks
from labapp.datasets.models import Upload, Version
from labapp.evidence.manifest import artifacts_of
from labapp.protocols.models import FrozenProtocol
from labapp.runs.models import Run
from methods.core.errors import AssayError

UNREADABLE = (AssayError, ValueError, LookupError, TypeError, AttributeError)


@dataclass
class Needs:
    blobs: set[str] = field(default_factory=set)
    damaged: set[str] = field(default_factory=set)
    """The runs and corrections that may need more, since a part of them cannot be read."""

    def add_run(self, run: Run) -> None:
        try:
            self.blobs |= artifacts_of(run, lambda sha: self._bundle(sha, run.id))
        except Run.DoesNotExist:
            pass  # Deleted meanwhile.
        except (*UNREADABLE, FrozenProtocol.DoesNotExist):
            self.blobs.update(*Change.objects.filter(run=run).values_list("before", "after"))
            if run.erased:
                return
            self.damaged.add(run.id)
            text = Cast("document", TextField())
            protocol = FrozenProtocol.objects.filter(runs=run).values_list(text, flat=True).first()
            for sha in store.SHA256.findall(protocol or ""):
                self.blobs |= self._bundle(sha, run.id)
            for sha in run.candidates.values_list("sha256", flat=True):
                self.blobs |= self._bundle(sha, run.id)
            self.blobs |= {run.evidence_sha256, *run.blobs.values_list("sha256", flat=True)}

    def add_correction(self, change: Change) -> None:
        self.blobs |= self._bundle(change.before, change.id) | self._bundle(change.after, change.id)
        self.blobs |= set(change.sources.values())

    def _bundle(self, sha: str, holder: str) -> set[str]:
        try:
            return store.bundle_blobs(sha)
        except UNREADABLE:
            self.damaged.add(holder)
            return {sha}


def blobs_of(runs: Iterable[Run] = (), corrections: Iterable[Change] = ()) -> set[str]:
    """As far as they can be read."""
    needs = Needs()
    for run in runs:
        needs.add_run(run)
    for change in corrections:
        needs.add_correction(change)
    return needs.blobs


def all_needs() -> Needs:
    # Uploads come before versions: one becomes the other, and must not slip between two queries.
    needs = Needs(set(Upload.objects.values_list("file_sha256", flat=True)))
    for blobs in Version.objects.values_list("file_sha256", "members_sha256"):
        needs.blobs.update(blobs)
    for run in Run.objects.only("protocol", "erased", "evidence_sha256"):
        needs.add_run(run)
    for change in Change.objects.filter(run=None):
        needs.add_correction(change)
    for kept_by_an_extension in hooks("KEPT_BLOBS").values():
        needs.blobs.update(kept_by_an_extension())
    return needs


def unused_blobs() -> set[str]:
    return set(store.every_blob()) - all_needs().blobs
