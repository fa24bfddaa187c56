"""The evidence manifest: one hash that covers everything a finished run rests on."""

import hashlib
from collections.abc import Callable, Iterable

from labapp.base.artifacts import holds, store
from labapp.journal import keys
from labapp.runs.models import Run
from methods.core.canonical import Json, canonical, digest

FORMAT = 1
# Named one by one, so that a later column does not change the hash of an earlier run.
COLUMNS = {
    "calls": (
        *("key", "attempt", "role", "state", "input_tokens", "output_tokens", "picodollars"),
        "error",
    ),
    "trials": (
        *("key", "stage", "bundle", "position", "repeat", "case_id", "input", "expected", "answer"),
        *("extracted", "feedback", "score", "flaw", "reply_key", "details", "tokens"),
        *("picodollars", "milliseconds", "change", "errored"),
    ),
    "candidates": ("sha256", "position", "parent", "note", "score"),
    "claims": ("name", "kind", "status", "statement", "body"),
}
STEP_COLUMNS = ("key", "kind", "request_sha256", "request", "result", "tool_calls")


def _digest_of_rows(rows: Iterable[Json]) -> str:
    # Sorted here, because databases disagree on the order of text.
    hashes = sorted(hashlib.sha256(canonical(row).encode()).digest() for row in rows)
    return hashlib.sha256(b"".join(hashes)).hexdigest()


def manifest(run: Run) -> dict[str, Json]:
    steps = run.steps.values_list(*STEP_COLUMNS).iterator()
    return {
        "format": FORMAT,
        "run": run.id,
        "protocol": run.protocol_id,
        "candidate": run.candidate,
        "verdict": run.verdict,
        "reason": run.reason,
        "confirmation": run.confirmation,
        "usage": run.settled_usage,
        "metrics": digest(run.metrics),
        "steps": {step[0]: digest(step) for step in steps},
        "blobs": sorted(run.blobs.values_list("sha256", flat=True)),
        **{
            table: _digest_of_rows(getattr(run, table).values_list(*columns).iterator())
            for table, columns in COLUMNS.items()
        },
    }


def artifacts_of(run: Run, blobs_of: Callable[[str], set[str]] = store.bundle_blobs) -> set[str]:
    """Every blob that the run needs, to resume or to verify."""
    frozen = run.protocol.frozen
    if run.erased:  # Only the lists of its files' hashes, by which git's copies are known.
        return {each.sha256 for each in (frozen.baseline, run.sealed) if each}
    seal = run.steps.filter(key=keys.SEAL).values_list("result", flat=True).first() or {}
    bundles = {
        frozen.baseline.sha256 if frozen.baseline else None,
        frozen.draft,
        seal.get("candidate"),
        *run.candidates.values_list("sha256", flat=True),
    }
    capabilities = frozen.pins.get("capabilities", {}).values()
    return {
        *frozen.cases.values(),
        *frozen.files.values(),
        *run.blobs.values_list("sha256", flat=True),
        *(sha for bundle in bundles if bundle for sha in blobs_of(bundle)),
        *(sha for capability in capabilities for sha in capability["skill"].values()),
        run.evidence_sha256,
    } - {""}


def seal_evidence(run: Run) -> None:
    run.evidence_sha256 = store.put_json(manifest(run), run.id)
    run.save(update_fields=["evidence_sha256"])
    holds.release_run_on_commit(run.id)
