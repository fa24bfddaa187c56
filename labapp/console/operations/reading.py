"""Runs and their results."""

from collections.abc import Sequence

from django.template.loader import render_to_string
from pydantic import BaseModel

from labapp.base.artifacts import store
from labapp.console.operations.caller import Caller, operation
from labapp.console.output import NOT_MET, STOPPED, Output, as_json
from labapp.console.terminal import describe_run
from labapp.console.terminal_tries import try_lines
from labapp.evidence.ci import junit, pull_request_summary
from labapp.evidence.opened_cases import open_tested_cases
from labapp.evidence.reports import case_rows
from labapp.evidence.requirements import check
from labapp.evidence.run_object import run_object, with_summaries
from labapp.evidence.summary import run_context
from labapp.evidence.tries import try_object
from labapp.evidence.verify import verify
from labapp.evidence.waiting import doing, waiting_of
from labapp.runs.models import Run, Status, find_run
from methods.core.canonical import Json
from methods.core.stats.findings import Finding
from methods.core.stats.gates import Requirement
from methods.core.stats.verdict import Confirmation
from methods.core.wording import one_line, shorten

REPORTS = {"junit": junit, "summary": pull_request_summary}


class Progress(BaseModel, frozen=True):
    is_active: bool
    doing: str
    share: float


class Facts(BaseModel, frozen=True):
    """For the object that a Python program holds."""

    id: str
    question: str
    status: str
    verdict: str | None
    reason: str
    confirmation: Confirmation | None
    warnings: Sequence[Finding]
    files: dict[str, str]
    calls: int
    text: str
    html: str


def exit_code(run: Run) -> int:
    return 0 if run.status == Status.FINISHED else STOPPED


@operation("view")
def progress(caller: Caller, run: str) -> Progress:
    found = find_run(run)
    return Progress(
        is_active=found.is_active,
        doing="Waiting for a worker" if found.status == Status.QUEUED else doing(found.progress),
        share=found.progress.get("share") or 0,
    )


@operation("view")
def result(
    caller: Caller,
    run: str,
    json: bool,
    require: Requirement | None = None,
    reports: Sequence[str] = (),
    notices: bool = False,
) -> Output:
    found = find_run(run)
    required = check(found, require) if require else None
    return Output(
        text=as_json(run_object(found)) if json else describe_run(found, caller.has_token),
        before=list(found.notices) if notices else [],
        after=[str(required)] if required else [],
        files={name: write(found, required) for name, write in REPORTS.items() if name in reports},
        code=exit_code(found) or (NOT_MET if required and not required.met else 0),
    )


@operation("view")
def tried(caller: Caller, run: str, json: bool) -> Output:
    found = find_run(run)
    if not found.is_try:
        return result(caller, run, json)
    text = as_json(try_object(found)) if json else "\n".join(try_lines(found))
    return Output(text=text, code=exit_code(found))


@operation("view")
def generated(caller: Caller, run: str, json: bool) -> Output:
    """The data set's name stands alone on standard output, for a script to take."""
    found, said = find_run(run), result(caller, run, json)
    if not found.dataset:
        return Output(text=said.text, code=STOPPED)
    return Output(text=said.text) if json else Output(text=str(found.dataset), before=[said.text])


@operation("view")
def runs(caller: Caller, json: bool) -> Output:
    if json:
        return Output(text=as_json([run_object(run) for run in with_summaries()]))
    lines = [
        f"{run.id}  {run.created:%Y-%m-%d %H:%M}  {run.method:<9}{run.verdict or run.status:<14}"
        + shorten(one_line(run.question), 60)
        + (f"  ({waiting.brief})" if (waiting := waiting_of(run)) else "")
        for run in with_summaries()
    ]
    return Output(
        text="\n".join(lines) or "No runs yet. `assay init` writes a protocol to start from."
    )


@operation("view")
def facts(caller: Caller, run: str) -> Facts:
    found, files = find_run(run), {}
    if found.sealed and not found.erased:
        candidate = store.get_bundle(found.sealed.sha256)
        files = {path: data.decode(errors="replace") for path, data in candidate.files.items()}
    return Facts(
        id=found.id,
        question=found.question,
        status=found.status,
        verdict=found.verdict or None,
        reason=found.reason,
        confirmation=found.result,
        warnings=found.findings,
        files=files,
        calls=found.usage.calls,
        text=describe_run(found, caller.has_token),
        html=render_to_string("runs/notebook.html", run_context(found)),
    )


@operation("run")
def cases(caller: Caller, run: str) -> list[dict[str, Json]]:
    (found := find_run(run)).refuse_if_erased()
    open_tested_cases(found, caller.user)
    return list(case_rows(found))


@operation("view")
def verified(caller: Caller, run: str) -> str:
    return str(verify(find_run(run)))


@operation("view")
def exported(caller: Caller, run: str, file: str) -> str:
    found = find_run(run)
    said = f"Wrote {file}, with evidence {found.evidence_sha256}."
    if "heldout" in found.protocol.frozen.cases:
        said += "\nIt holds the held-out cases, so they count as read for any prompt written later."
    return said
