"""Stopping and resuming runs, labelling them, and reviewing their changes."""

import base64
from typing import Literal

from labapp.approvals.actions import act_on
from labapp.approvals.following import follow
from labapp.approvals.models import Change, find_change
from labapp.approvals.patches import patch_of
from labapp.console.operations.caller import Caller, operation
from labapp.console.output import Output
from labapp.evidence.reports import as_csv
from labapp.labels import labelling
from labapp.lifecycle import controls
from labapp.runs.models import Status, find_run
from methods.core.errors import AssayError
from methods.core.wording import count, first_few


@operation("run")
def stop(caller: Caller, run: str, verb: Literal["pause", "cancel"]) -> str:
    controls.CONTROLS[verb](found := find_run(run), caller.user)
    status = Status.PAUSED if verb == "pause" else Status.CANCELLED
    return f"Run {found} is {status}" + (
        ", once its calls in flight end." if found.is_held else "."
    )


@operation("run")
def excuse_failures(caller: Caller, run: str) -> None:
    controls.excuse_failures(find_run(run), caller.user)


@operation("run")
def queue_again(caller: Caller, run: str, anyway: bool = False) -> None:
    if (found := find_run(run)).status != Status.FINISHED:
        controls.resume(found, caller.user, anyway)


@operation("run")
def labels(caller: Caller, run: str, export_to: str | None, sheet: str | None) -> Output:
    labelling.waiting_pairs(found := find_run(run))
    lines, files = [], {}
    if export_to:
        files["export"] = as_csv(labelling.SHEET_COLUMNS, labelling.sheet_rows(found))
        lines.append(f"Wrote {export_to}. Under `choice`, write left, right or tie.")
    elif sheet:
        if not caller.user:
            raise AssayError("A label is recorded with its author, so give --user NAME.")
        choices = labelling.read_sheet(sheet, caller.sources.file(sheet))
        labelling.give_labels(found, caller.user, choices)
        lines.append(f"Recorded {count(len(choices), 'label')}.")
    standing, criteria = labelling.Standing.of(found), found.protocol.frozen.scorer.get("criteria")
    lines += [f"Go by: {criterion['question']}" for criterion in criteria or ()]
    if standing.carried:
        lines.append(f"Labels on {count(standing.carried, 'more pair')} came from an earlier run.")
    if standing.so_far.pairs:
        lines.append(standing.so_far.summary)
    if standing.left:
        lines.append(f"Labels are missing on {standing.left:,} of {count(standing.pairs, 'pair')}.")
    elif others := labelling.others_at_work(found, None):
        wait = f"Once {first_few(others)} will give no more"
        lines.append(f"Every pair has a label. {wait}: assay resume {found} --anyway")
    else:
        lines.append(f"Every pair has a label. Next: assay resume {found}")
    return Output(text="\n".join(lines), files=files)


@operation("review")
def review(
    caller: Caller,
    change: str,
    verb: Literal["approve", "reject", "apply", "rollback"],
    reason: str = "",
    branch: str = "",
    accept_unproven: bool = False,
    accept_personal_data: bool = False,
    accept_revert: bool = False,
) -> str:
    if not caller.user and verb in ("approve", "reject"):
        raise AssayError("A review is recorded with its author, so give --user NAME.")
    choices = (reason, branch, accept_unproven, accept_personal_data, accept_revert)
    return act_on(find_change(change), verb, caller.user, *choices)


@operation("view")
def follow_change(caller: Caller, run: str) -> None:
    """Ask the git server whether its branch has been merged."""
    for change in Change.objects.filter(run=find_run(run)):
        follow(change)


@operation("run")
def patch(caller: Caller, change: str) -> str:
    """In Base64, since the files need not be UTF-8."""
    return base64.b64encode(patch_of(find_change(change), caller.user)).decode()
