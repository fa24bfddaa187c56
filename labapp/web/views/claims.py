"""Claims, and the files of their evidence."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from labapp.claims.models import Claim
from labapp.evidence.queries import blob
from labapp.runs.models import Run, find_run
from labapp.web.filters import ClaimFilter
from labapp.web.helpers import Context, allowed, page_of, run_page
from methods.core.errors import AssayError
from methods.core.ledger.automatic_claims import STATEMENTS
from methods.core.ledger.claims import SOURCES
from methods.core.ledger.results import read_document, readings
from methods.core.wording import shorten

DEEPEST = 8
"""Below this depth the tree stops indenting, and each claim still names its parent."""
SHOWN_CHARACTERS = 20_000
# Raster formats only. An SVG can hold script, so it is a download like any other file.
IMAGES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
PLOTS = (".png", ".jpg", ".jpeg")


@allowed("view")
def claims(request: HttpRequest) -> HttpResponse:
    rows = Claim.objects.order_by("-id").select_related("run")
    of_run = (f"run__{name}" for name in ("question", "method", "plan", "created"))
    found = ClaimFilter(
        request.GET, rows.only("name", "kind", "status", "statement", "body", *of_run)
    )
    context = {"form": found.form, "page": page_of(request, found.qs), "usual": STATEMENTS.values()}
    return render(request, "claims/list.html", context)


@run_page("claims/ledger.html", is_shared=True)
def ledger(request: HttpRequest, run: Run) -> Context:
    roots: list[dict[str, Any]] = []
    places: dict[str | None, tuple[list[dict[str, Any]], int]] = {None: (roots, 0)}
    for row in run.claims.all():
        siblings, depth = places.get(row.record.parent, places[None])
        children: list[dict[str, Any]] = []
        siblings.append({"claim": row.record, "children": children})
        places[row.name] = (children, depth + 1) if depth < DEEPEST else (siblings, depth)
    return {"nodes": roots}


@allowed("view")
def plot(request: HttpRequest, run_id: str, sha: str) -> HttpResponse:
    data = blob(find_run(run_id), sha)
    for start, content_type in IMAGES.items():
        if data.startswith(start):
            headers = {
                "Content-Security-Policy": "default-src 'none'; sandbox",
                "Cache-Control": "private, max-age=86400, immutable",
            }
            return HttpResponse(data, content_type, headers=headers)
    raise AssayError("That file is neither a PNG nor a JPEG image.", "not_found")


@run_page("claims/evidence.html")
def evidence(request: HttpRequest, run: Run, claim_id: str, number: int) -> Context:
    row = run.claims.filter(name=claim_id).first()
    if not row or number >= len(row.record.evidence):
        raise AssayError("That run has no such evidence.", "not_found")
    claim, item = row.record, row.record.evidence[number]
    data, program = blob(run, item.sha256), item.provenance.get("program_sha256")
    contract = claim.contracts[item.contract - 1] if item.contract else None
    return {
        "claim": claim,
        "item": item,
        "origin": item.provenance,
        "source": SOURCES.get(item.provenance.get("source", ""), "written by Assay"),
        "contract": contract,
        "tests": readings(contract, read_document(data)) if contract else [],
        "size": len(data),
        "is_plot": item.path.lower().endswith(PLOTS) and data.startswith(tuple(IMAGES)),
        "text": _preview(data),
        "program": _preview(blob(run, program)) if program else "",
    }


def _preview(data: bytes) -> str:
    return "" if b"\0" in data[:8000] else shorten(data.decode(errors="replace"), SHOWN_CHARACTERS)
