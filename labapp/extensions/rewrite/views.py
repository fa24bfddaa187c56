from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from labapp.evidence.context import run_context
from labapp.extensions.rewrite.export import training_lines
from labapp.extensions.rewrite.listing import Listing
from labapp.extensions.rewrite.turns import check_has_rewrites
from labapp.runs.models import find_run
from labapp.web.guard import allowed
from labapp.web.helpers import download, page_of


@allowed("view")
def turns(request: HttpRequest, run_id: str) -> HttpResponse:
    run = find_run(run_id)
    check_has_rewrites(run)
    listing = Listing(run, request.GET.get("split", ""))
    only_failures = request.GET.get("show") == "fallbacks"
    page = page_of(request, listing.positions(only_failures))
    shown = {"listing": listing, "only_failures": only_failures, "page": page}
    context = run_context(run) | shown | {"turns": listing.turns(list(page))}
    return render(request, "rewrites/turns.html", context)


@allowed("view")
def export(request: HttpRequest, run_id: str) -> HttpResponse:
    run = find_run(run_id)
    text = "".join(f"{line}\n" for line in training_lines(run))
    return download(text, f"rewrites-{run.id}.jsonl", "application/jsonl")
