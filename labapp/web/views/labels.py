"""Labelling blind pairs, by keyboard or through a spreadsheet."""

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from labapp.accounts.roles import require
from labapp.datasets.table import check_size
from labapp.evidence.reports import as_csv
from labapp.labels import labelling
from labapp.labels.marking import own_words
from labapp.labels.models import Label
from labapp.lifecycle.controls import resume
from labapp.runs.models import Run, find_run
from labapp.web.downloads import download
from labapp.web.helpers import Context, allowed, refusals_as_messages, run_page
from methods.core.errors import AssayError
from methods.core.wording import count, first_few

SKIPPED, MOST_SKIPPED = "skipped_pairs", 1000


@run_page("labels/page.html")
def labels(request: HttpRequest, run: Run) -> Context | HttpResponse:
    user, second = require(request.user, "run"), "second" in request.GET
    skipped = request.session.get(SKIPPED, [])
    if "finish" in request.POST:
        return _finish(request, run, user)
    if request.method == "POST":
        name = request.POST.get("pair", "")
        with refusals_as_messages(request):
            if "withdraw" in request.POST:
                labelling.give_labels(run, user, {name: None})
            if "skip" in request.POST or "withdraw" in request.POST:
                earlier = [each for each in skipped[-MOST_SKIPPED:] if each != name]
                request.session[SKIPPED] = [*earlier, name[:20]]
            else:
                labelling.give_labels(run, user, {name: request.POST.get("choice", "")})
        return redirect(reverse("labels", args=[run.id]) + ("?second" if second else ""))
    if not (standing := labelling.Standing.of(run)).pairs:
        return redirect(run)
    pair = labelling.open_pairs(run).filter(name=request.GET.get("pair", "")).first()
    if not pair and (following := labelling.next_pair(run, user, second, skipped)):
        # Each pair has an address, so that Back and reloading show the same one.
        return redirect(f"{request.path}?pair={following.name}" + ("&second" if second else ""))
    own = Label.objects.filter(pair__in=labelling.open_pairs(run), author=user).select_related(
        "pair"
    )
    given = own.filter(pair=pair).first()
    return {
        "standing": standing,
        "criteria": run.protocol.frozen.scorer.get("criteria"),
        "pair": pair,
        "sides": pair and zip(("left", "right"), own_words(pair.left, pair.right), strict=True),
        "given": given,
        "previous": (own.filter(id__lt=given.id) if given else own).order_by("id").last(),
        "not_by_me": standing.pairs - own.count(),
        "second": second,
        "was_skipped": pair and pair.name in skipped and not given,
        "at_work": [] if pair else labelling.others_at_work(run, user),
    }


def _finish(request: HttpRequest, run: Run, user: User) -> HttpResponse:
    """Asked again here, since a colleague may have begun after the page was drawn."""
    if (others := labelling.others_at_work(run, user)) and request.POST["finish"] != "anyway":
        messages.warning(request, f"The labelling stays open, for {first_few(others)}.")
        return redirect("labels", run.id)
    with refusals_as_messages(request):
        resume(run, user, anyway=True)
    return redirect(run)


@allowed("run")
def sheet(request: HttpRequest, run_id: str) -> HttpResponse:
    text = as_csv(labelling.SHEET_COLUMNS, labelling.sheet_rows(run := find_run(run_id)))
    return download(text, f"assay-{run}-labels.csv", "text/csv; charset=utf-8")


@require_POST
def upload_sheet(request: HttpRequest, run_id: str) -> HttpResponse:
    user, run = require(request.user, "run"), find_run(run_id)
    with refusals_as_messages(request):
        if not (file := request.FILES.get("sheet")):
            raise AssayError("Choose the file that has your choices.")
        check_size(name := file.name or "", file.size or 0)
        labelling.give_labels(run, user, choices := labelling.read_sheet(name, file.read()))
        messages.success(request, f"Recorded {count(len(choices), 'label')}.")
    return redirect("labels", run.id)
