"""Which runs may be approved."""

from labapp.protocols.frozen import Frozen
from labapp.runs.models import Run
from methods.scoring.rubric import JUDGE


def why_unproven(run: Run) -> str | None:
    if run.verdict != "keep":
        return f"its verdict is {run.verdict}" if run.verdict else f"it is {run.status}"
    frozen = run.protocol.frozen
    if not frozen.decision.sealed:
        return "its result is unsealed"
    if "rubric" in frozen.pins and not _certified(run, frozen):
        return "its judge has no certificate"
    made_by = run.metrics["race"]["winner"] if run.method == "race" else run.method
    if made_by == "evolve" and not _policy_reviewed(run):
        return "its candidate has passed no policy review"
    return None


def _certified(run: Run, frozen: Frozen) -> bool:
    certificate = run.metrics.get("certificate", {})
    bound_to = (certificate.get("fingerprint"), certificate.get("rubric_sha256"))
    used = (frozen.models[JUDGE].fingerprint, frozen.pins["rubric"])
    return bool(certificate.get("passed")) and bound_to == used


def _policy_reviewed(run: Run) -> bool:
    return any(
        attempt["sha256"] == run.candidate["sha256"] and attempt["review"]["passed"]
        for attempt in run.metrics.get("attempts", ())
        if attempt["review"]
    )
