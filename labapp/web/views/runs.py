"""The list of runs, and one run's main page with its controls."""

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from labapp.accounts.roles import require
from labapp.base.audit.models import Entry
from labapp.evidence.plots import search_plot
from labapp.evidence.queries import bundle_and_parent, listed_runs
from labapp.evidence.verify import verify
from labapp.labels.labelling import Standing
from labapp.lifecycle.controls import CONTROLS
from labapp.runs.models import Run, find_run
from labapp.web.downloads import download, export_download, report_download
from labapp.web.filters import RunFilter
from labapp.web.helpers import Context, allowed, page_of, refusals_as_messages, run_page
from labapp.web.views.changes import change_context
from methods.core.diff import diff_bundles
from methods.core.errors import AssayError


@allowed("view")
def runs(request: HttpRequest) -> HttpResponse:
    found = RunFilter(request.GET, listed_runs())
    return render(
        request, "runs/list.html", {"form": found.form, "page": page_of(request, found.qs)}
    )


@run_page("runs/run.html", is_shared=True)
def run(request: HttpRequest, run: Run) -> Context | HttpResponse:
    if run.is_try:
        return redirect("try", run.id)
    candidates = list(run.candidates.all())
    notes = {candidate.sha256: candidate.note for candidate in candidates}
    context: Context = {
        "lineage": [(candidate, notes.get(candidate.parent)) for candidate in candidates],
        "standing": Standing.of(run) if run.protocol.frozen.is_pairwise else None,
        "curve": search_plot(candidates),
        "switches": run.steps.filter(key__in=[f"fallback/{role}" for role in run.usage_by_role]),
        "claims": run.claims.defer("body")[:8],
    }
    if change := getattr(run, "change", None):
        context |= change_context(change)
    return context


@require_POST
def control(request: HttpRequest, run_id: str, action: str) -> HttpResponse:
    user, run = require(request.user, "run"), find_run(run_id)
    with refusals_as_messages(request):
        CONTROLS[action](run, user)
    if "HX-Request" in request.headers:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return redirect(run)


@require_POST
@allowed("view")
def verify_run(request: HttpRequest, run_id: str) -> HttpResponse:
    run = find_run(run_id)
    with refusals_as_messages(request):
        messages.success(request, str(verify(run)))
    return redirect(run)


@run_page("runs/candidate.html")
def candidate(request: HttpRequest, run: Run, sha: str) -> Context | HttpResponse:
    against_parent = request.GET.get("against") == "parent"
    bundle, other = bundle_and_parent(run, sha, against_parent)
    if path := request.GET.get("file"):
        if path not in bundle.files:
            raise AssayError("That bundle has no such file.", "not_found")
        return download(bundle.files[path], path.rpartition("/")[2], "application/octet-stream")
    return {
        "sha": sha,
        "row": run.candidates.filter(sha256=sha).first(),
        "diffs": diff_bundles(other, bundle),
        "texts": {path: bundle.text(path) for path in bundle.prompts},
        "against_parent": against_parent,
    }


@run_page("runs/report.html", is_shared=True)
def report(request: HttpRequest, run: Run) -> Context:
    context: Context = {
        "claims": run.claims.defer("body"),
        "history": Entry.objects.filter(subject=run.id).reverse(),
    }
    if change := getattr(run, "change", None):
        context |= change_context(change)
    return context


@allowed("view")
def report_file(request: HttpRequest, run_id: str, name: str) -> HttpResponse:
    return report_download(find_run(run_id), name, request.user)


@allowed("view")
def export(request: HttpRequest, run_id: str) -> FileResponse:
    return export_download(find_run(run_id), request.user)
