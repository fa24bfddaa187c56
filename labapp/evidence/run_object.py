"""The run object: the same in the CLI, the API and the JSON report."""

from django.db.models import QuerySet

from labapp.runs.models import Run
from methods.core.canonical import Json
from methods.core.spend import dollars


def with_summaries() -> QuerySet[Run]:
    """Runs, with all that their objects need in two queries."""
    return Run.objects.select_related("author", "change").prefetch_related("claims")


def run_object(run: Run) -> dict[str, Json]:
    usage, change = run.usage, getattr(run, "change", None)
    return {
        "id": run.id,
        "question": run.question,
        "method": run.method,
        "protocol_sha256": run.protocol_id,
        "author": run.author and run.author.username,
        "created": run.created.isoformat(),
        "status": run.status,
        "progress": run.progress or None,
        "verdict": run.verdict or None,
        "reason": run.reason,
        "usage": {
            "calls": usage.calls,
            "unknown_calls": run.unknown_calls,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "usd": dollars(usage.picodollars),
            "unknown_tokens": usage.unknown_tokens,
            "unknown_usd": dollars(usage.unknown_picodollars),
        },
        "confirmation": run.confirmation,
        "candidate": run.candidate,
        "evidence_sha256": run.evidence_sha256 or None,
        "review": change and change.state,
        "claims": [
            {name: claim.body[name] for name in ("id", "parent", "kind", "status", "statement")}
            for claim in run.claims.all()
        ],
        "metrics": run.metrics,
    }
