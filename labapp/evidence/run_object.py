"""The run object: the same in the CLI, the API and the JSON report."""

from typing import TypedDict

from django.db.models import QuerySet

from labapp.evidence.waiting import waiting_of
from labapp.runs.models import Run
from labapp.runs.usage import RunUsage, usage_object
from methods.core.canonical import Json


class RunObject(TypedDict):
    """The same as `assay show --json`."""

    id: str
    question: str
    method: str
    protocol_sha256: str
    continues: str | None
    author: str | None
    created: str
    erased: str | None
    status: str
    progress: dict[str, Json] | None
    waiting: dict[str, str | None] | None
    verdict: str | None
    reason: str
    warnings: list[dict[str, str | bool]]
    usage: RunUsage
    confirmation: dict[str, Json] | None
    measurement: dict[str, Json] | None
    candidate: dict[str, Json] | None
    evidence_sha256: str | None
    review: str | None
    accepted_unproven: bool
    branch: str | None
    push: dict[str, Json] | None
    claims: list[dict[str, str | None]]
    metrics: dict[str, Json]


def with_summaries() -> QuerySet[Run]:
    """Runs, with all that their objects need in a few queries."""
    runs = Run.objects.without_tries().select_related("author", "change", "wait__inbox")
    return runs.prefetch_related("claims", "change__commits__push")


def run_object(run: Run) -> RunObject:
    change, waiting = getattr(run, "change", None), waiting_of(run)
    return {
        "id": run.id,
        "question": run.question,
        "method": run.method,
        "protocol_sha256": run.protocol_id,
        "continues": run.continues or None,
        "author": run.author.username if run.author else None,
        "created": run.created.isoformat(),
        "erased": run.erased.isoformat() if run.erased else None,
        "status": run.status,
        "progress": run.progress or None,
        "waiting": waiting.model_dump(mode="json") if waiting else None,
        "verdict": run.verdict or None,
        "reason": run.reason,
        "warnings": [finding.model_dump() for finding in run.findings],
        "usage": usage_object(run.usage, run.unknown_calls),
        "confirmation": run.confirmation,
        "measurement": run.metrics.get("measurement"),
        "candidate": run.candidate,
        "evidence_sha256": run.evidence_sha256 or None,
        "review": change and change.state,
        "accepted_unproven": bool(change and change.unproven),
        "branch": (change and change.branch) or None,
        "push": change and change.push and change.push.as_json(),
        "claims": [
            {name: claim.body[name] for name in ("id", "parent", "kind", "status", "statement")}
            for claim in run.claims.all()
        ],
        "metrics": run.metrics,
    }
