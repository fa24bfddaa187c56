from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from labapp.claims.models import Claim
from labapp.runs.models import Run
from labapp.web.filters import ClaimFilter
from labapp.web.helpers import Context, allowed, page_of, run_page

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


@run_page("claims/ledger.html")
def ledger(request: HttpRequest, run: Run) -> Context:
    roots: list[dict[str, Any]] = []
    places: dict[str | None, tuple[list[dict[str, Any]], int]] = {None: (roots, 0)}
    for row in run.claims.all():
        siblings, depth = places.get(row.record.parent, places[None])
        children: list[dict[str, Any]] = []
        siblings.append({"claim": row.record, "children": children})
        places[row.name] = (children, depth + 1) if depth < DEEPEST else (siblings, depth)
    return {"nodes": roots}
