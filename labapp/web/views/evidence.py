"""From a verdict down to one request: cases, trials and steps."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from labapp.engine.confirmation import SIDES
from labapp.evidence import bundles
from labapp.evidence.context import run_context
from labapp.evidence.queries import (
    CASE_FILTERS,
    case_counts,
    case_pairs,
    matching_cases,
    visible_steps,
)
from labapp.journal.inspection import step_object
from labapp.runs.models import find_run
from labapp.web.guard import allowed
from labapp.web.helpers import download, page_of

STEPS_OPENED = 3
"""A trial with more steps than this, an agent's, links to them instead."""


@allowed("view")
def cases(request: HttpRequest, run_id: str) -> HttpResponse:
    run, show = find_run(run_id), request.GET.get("show", "all")
    page = page_of(request, matching_cases(run, show, request.GET.get("q", "").strip()))
    counts = case_counts(run)
    context = run_context(run) | {
        "page": page,
        "pairs": case_pairs(run, page),
        "show": show,
        "filters": [(name, counts[f"n_{name}"]) for name in CASE_FILTERS],
    }
    return render(request, "runs/cases.html", context)


@allowed("view")
def trial(request: HttpRequest, run_id: str) -> HttpResponse:
    run = find_run(run_id)
    trials = [get_object_or_404(run.trials, key=request.GET.get("key", ""))]
    if trials[0].stage in SIDES:
        pair = {"position": trials[0].position, "repeat": trials[0].repeat}
        trials = list(run.trials.filter(stage__in=SIDES, **pair).order_by("stage"))
    sides = []
    for each in trials:
        steps = list(
            run.steps.filter(key__startswith=f"{each.key}/").order_by("id")[: STEPS_OPENED + 1]
        )
        sides.append((each, list(map(step_object, steps)) if len(steps) <= STEPS_OPENED else None))
    context = run_context(run) | {"sides": sides, "case": trials[0]}
    return render(request, "runs/trial.html", context)


@allowed("view")
def steps(request: HttpRequest, run_id: str) -> HttpResponse:
    run, under = find_run(run_id), request.GET.get("under", "").strip()
    # The ids alone are sorted, and only one page of the heavy rows is read.
    ids = (
        visible_steps(run).filter(key__startswith=under).order_by("id").values_list("id", flat=True)
    )
    page = page_of(request, ids)
    context = run_context(run) | {
        "page": page,
        "steps": run.steps.filter(id__in=list(page)).order_by("id"),
        "under": under,
        "failures": run.calls.exclude(error="").order_by("-id")[:20],
    }
    return render(request, "runs/steps.html", context)


@allowed("view")
def step(request: HttpRequest, run_id: str) -> HttpResponse:
    run = find_run(run_id)
    found = get_object_or_404(visible_steps(run), key=request.GET.get("key", ""))
    return render(request, "runs/step.html", run_context(run) | {"step": step_object(found)})


@allowed("view")
def blob(request: HttpRequest, run_id: str, sha: str) -> HttpResponse:
    name = request.GET.get("name", "").rpartition("/")[2]
    filename = name if name and name.isprintable() else sha[:12]
    return download(bundles.blob(find_run(run_id), sha), filename, "application/octet-stream")
