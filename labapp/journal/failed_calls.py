"""Failed calls that a person has said are not to count against a run's budget."""

from dataclasses import asdict

from labapp.journal.models import Call, Step
from labapp.runs.usage import Usage
from methods.core.canonical import digest
from methods.core.spend import Spend

EXCUSED = "notice/excused/"


def failed_spend(run_id: str) -> Spend:
    return sum(Call.objects.filter(run_id=run_id).failed().usage_by_role().values(), Usage()).spend


def excused(run_id: str) -> Spend:
    last = Step.objects.filter(run_id=run_id, key__startswith=EXCUSED).order_by("id").last()
    return Spend(**last.result) if last else Spend()


def excuse(run_id: str) -> Spend:
    """All of them so far. It is a step, so that the evidence says why a limit was passed."""
    failed = failed_spend(run_id)
    Step.objects.get_or_create(
        run_id=run_id,
        key=f"{EXCUSED}{failed.calls}",
        defaults={
            "kind": "note",
            "request_sha256": digest(asdict(failed)),
            "request": asdict(failed),
            "result": asdict(failed),
        },
    )
    return failed
