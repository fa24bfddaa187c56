"""A run as plain values, for the object that a Python program holds."""

from django.template.loader import render_to_string

from labapp.base.artifacts import store
from labapp.console.terminal import describe_run
from labapp.evidence.opened_cases import open_tested_cases
from labapp.evidence.reports import case_rows
from labapp.evidence.summary import run_context
from labapp.evidence.verify import verify
from labapp.runs.models import find_run
from methods.core.canonical import Json


def facts(run_id: str) -> dict[str, Json]:
    run = find_run(run_id)
    files = {}
    if run.sealed and not run.erased:
        candidate = store.get_bundle(run.sealed.sha256)
        files = {path: data.decode(errors="replace") for path, data in candidate.files.items()}
    return {
        "id": run.id,
        "question": run.question,
        "status": run.status,
        "verdict": run.verdict or None,
        "reason": run.reason,
        "confirmation": run.result,
        "warnings": run.findings,
        "files": files,
        "calls": run.usage.calls,
        "_text": describe_run(run),
        "_html": render_to_string("runs/notebook.html", run_context(run)),
    }


def cases(run_id: str) -> list[dict[str, Json]]:
    (run := find_run(run_id)).refuse_if_erased()
    open_tested_cases(run, None)
    return list(case_rows(run))


def verified(run_id: str) -> str:
    return str(verify(find_run(run_id)))
