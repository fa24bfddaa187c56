"""Files that pages and API both serve."""

import tempfile

from django.http import FileResponse, HttpResponse
from django.utils.http import content_disposition_header

from labapp.accounts.roles import Visitor, require
from labapp.approvals.models import Change
from labapp.approvals.patches import patch_of
from labapp.base.audit.models import log
from labapp.evidence.opened_cases import open_tested_cases
from labapp.evidence.reports import DOWNLOADS, spend_csv
from labapp.evidence.secrets import roles_with_a_secret
from labapp.exports.writing import write_export
from labapp.limits.spending import lines
from labapp.runs.models import Run
from methods.core.errors import AssayError


def download(content: bytes | str, filename: str, content_type: str) -> HttpResponse:
    response = HttpResponse(content, content_type)
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return response


def report_download(run: Run, name: str, visitor: Visitor) -> HttpResponse:
    run.refuse_if_erased()
    if name == "cases.csv":
        log(require(visitor, "run"), "exported", run.id, "The held-out cases")
        open_tested_cases(run, visitor)
    write, content_type = DOWNLOADS[name]
    return download(write(run).encode(errors="replace"), f"assay-{run.id}-{name}", content_type)


def patch_download(change: Change, visitor: Visitor) -> HttpResponse:
    return download(patch_of(change, visitor), f"assay-{change.id}.patch", "text/x-patch")


def spend_download(month: str) -> HttpResponse:
    return download(spend_csv(lines(month)), "assay-spend.csv", "text/csv; charset=utf-8")


def export_download(run: Run, visitor: Visitor) -> FileResponse:
    require(visitor, "run")  # It opens every held-out case, for the whole team.
    if "heldout" in run.protocol.frozen.cases and not run.has_looked:
        raise AssayError(
            f"Run {run} has not used its held-out cases, so they stay hidden. Only "
            "`assay export` writes such a run.",
            "conflict",
        )
    if roles_with_a_secret(run):
        require(visitor, "administer")  # An export must hold the protocol as it was hashed.
    file = tempfile.TemporaryFile()  # noqa: SIM115  The response closes it.
    write_export(run, file, visitor)
    log(require(visitor, "view"), "exported", run.id, "The evidence")
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=f"assay-{run.id}-evidence.zip")
