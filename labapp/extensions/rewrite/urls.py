"""The pages of a `rewrite` run, and their addresses."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from labapp.evidence.opened_cases import open_cases
from labapp.extensions.rewrite.export import training_lines
from labapp.extensions.rewrite.turns import Listing, check_has_rewrites
from labapp.runs.models import Run, find_run
from labapp.web.downloads import download
from labapp.web.helpers import Context, allowed, page_of, run_page


@run_page("rewrites/turns.html")
def turns(request: HttpRequest, run: Run) -> Context:
    check_has_rewrites(run)
    listing = Listing(run, request.GET.get("split", ""))
    only_failures = request.GET.get("show") == "fallbacks"
    page = page_of(request, listing.positions(only_failures))
    if listing.split == "heldout":
        open_cases(run, page, request.user)
    shown = {"listing": listing, "only_failures": only_failures, "page": page}
    return shown | {"turns": listing.turns(list(page))}


@allowed("view")
def export(request: HttpRequest, run_id: str) -> HttpResponse:
    run = find_run(run_id)
    text = "".join(f"{line}\n" for line in training_lines(run))
    return download(text, f"rewrites-{run.id}.jsonl", "application/jsonl")


urlpatterns = [
    path("runs/<str:run_id>/rewrites/", turns, name="rewrites"),
    path("runs/<str:run_id>/rewrites.jsonl", export, name="rewrites_export"),
]
