from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import render

from labapp.base.audit.models import Entry
from labapp.evidence.context import run_context
from labapp.evidence.reports import DOWNLOADS
from labapp.exports.writing import export_download
from labapp.runs.models import Run, find_run
from labapp.web.change_context import change_context
from labapp.web.guard import allowed
from labapp.web.helpers import download


@allowed("view")
def report(request: HttpRequest, run_id: str) -> HttpResponse:
    run = find_run(run_id)
    context = run_context(run) | {
        "claims": run.claims.defer("body"),
        "history": Entry.objects.filter(subject=run.id).reverse(),
    }
    if change := getattr(run, "change", None):
        context |= change_context(change)
    return render(request, "runs/report.html", context)


@allowed("view")
def report_file(request: HttpRequest, run_id: str, name: str) -> HttpResponse:
    return report_download(find_run(run_id), name)


def report_download(run: Run, name: str) -> HttpResponse:
    write, content_type = DOWNLOADS[name]
    return download(write(run).encode(errors="replace"), f"assay-{run.id}-{name}", content_type)


@allowed("view")
def export(request: HttpRequest, run_id: str) -> FileResponse:
    return export_download(find_run(run_id))
