from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from labapp.claims.filters import ClaimFilter
from labapp.claims.models import Claim
from labapp.evidence.context import run_context
from labapp.runs.models import find_run
from labapp.web.guard import allowed
from labapp.web.helpers import page_of

DEEPEST = 8
"""Below this depth the tree stops indenting, and each claim still names its parent."""


@allowed("view")
def claims(request: HttpRequest) -> HttpResponse:
    rows = Claim.objects.order_by("-id").select_related("run")
    found = ClaimFilter(
        request.GET, rows.only("name", "kind", "status", "statement", "run__question")
    )
    return render(
        request, "claims/list.html", {"form": found.form, "page": page_of(request, found.qs)}
    )


@allowed("view")
def ledger(request: HttpRequest, run_id: str) -> HttpResponse:
    run = find_run(run_id)
    roots: list[dict[str, Any]] = []
    places: dict[str | None, tuple[list[dict[str, Any]], int]] = {None: (roots, 0)}
    for row in run.claims.all():
        siblings, depth = places.get(row.record.parent, places[None])
        children: list[dict[str, Any]] = []
        siblings.append({"claim": row.record, "children": children})
        places[row.name] = (children, depth + 1) if depth < DEEPEST else (siblings, depth)
    return render(request, "claims/ledger.html", run_context(run) | {"nodes": roots})
