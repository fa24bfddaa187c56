"""The bundles and blobs of one run. No hash opens anything that is not this run's."""

from labapp.base.artifacts import store
from labapp.runs.models import Run
from methods.core.bundle import Bundle
from methods.core.errors import AssayError


def bundle_and_parent(run: Run, sha: str, against_parent: bool = False) -> tuple[Bundle, Bundle]:
    """A bundle, and the one to compare it with: the baseline, or the one it was made from."""
    baseline, row = run.protocol.frozen.baseline, run.candidates.filter(sha256=sha).first()
    sealed = run.candidate and run.candidate["sha256"]
    if not baseline or not (row or sha in (sealed, baseline.sha256)):
        raise AssayError(f"Run {run} has no such candidate.", "not_found")
    other = row.parent if row and row.parent and against_parent else baseline.sha256
    return store.get_bundle(sha), store.get_bundle(other)


def blob(run: Run, sha: str) -> bytes:
    if not run.blobs.filter(sha256=sha).exists():
        raise AssayError(f"Run {run} has no such file.", "not_found")
    return store.get(sha)
