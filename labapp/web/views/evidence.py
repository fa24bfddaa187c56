"""From a verdict down to one request: cases, trials, steps and an agent's transcript."""

import re
from collections.abc import Iterable

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from labapp.evidence import queries
from labapp.evidence.opened_cases import open_cases, open_steps
from labapp.evidence.queries import (
    CASE_FILTERS,
    case_counts,
    listed_pairs,
    matching_cases,
    visible_steps,
    visible_trials,
)
from labapp.evidence.secrets import shown_step
from labapp.fields import storable
from labapp.journal.inspection import last_attempt, rounds
from labapp.journal.models import Step
from labapp.runs.models import SIDES, Run, Trial, find_run
from labapp.web.downloads import download
from labapp.web.helpers import Context, allowed, page_of, run_page
from methods.core.images import media_type

SHOWN_BYTES = 500_000
STEPS_OPENED = 3
"""A trial with more steps than this, an agent's, links to them instead."""
SHOWN = re.compile(r"/(task/\d+|turn/(?P<turn>\d+)(/tool/\d+(/result)?)?)")


@run_page("runs/cases.html", is_shared=True)
def cases(request: HttpRequest, run: Run) -> Context:
    show = request.GET.get("show", "all")
    page = page_of(request, matching_cases(run, show, request.GET.get("q", "").strip()))
    counts = case_counts(run)
    return {
        **pairs_context(run, page),
        "page": page,
        "show": show,
        "filters": [(name, counts[f"n_{name}"]) for name in CASE_FILTERS],
    }


def pairs_context(run: Run, trials: Iterable[Trial]) -> Context:
    pairs = listed_pairs(run, trials)
    return {"pairs": pairs, "unopened": {p.baseline.position for p in pairs if not p.is_open}}


@require_POST
@allowed("view")
def open_listed(request: HttpRequest, run_id: str) -> HttpResponse:
    (run := find_run(run_id)).refuse_if_erased()
    tested = set(matching_cases(run).values_list("position", flat=True))
    asked = request.POST.getlist("position")
    open_cases(run, [n for n in tested if str(n) in asked], request.user)
    back = request.POST.get("next", "")
    return redirect(back if back.startswith(run.get_absolute_url()) else run)


@run_page("runs/trial.html")
def trial(request: HttpRequest, run: Run) -> Context:
    trials = [get_object_or_404(queries.visible_trials(run), key=request.GET.get("key", ""))]
    if trials[0].stage in SIDES:
        pair = {"position": trials[0].position, "repeat": trials[0].repeat}
        trials = list(run.trials.filter(stage__in=SIDES, **pair).order_by("stage"))
    open_steps(run, [trials[0].key], request.user)
    sides = []
    for each in trials:
        steps = list(
            run.steps.filter(key__startswith=f"{each.key}/").order_by("id")[: STEPS_OPENED + 1]
        )
        sides.append(
            (each, [shown_step(run, s) for s in steps] if len(steps) <= STEPS_OPENED else None)
        )
    return {"sides": sides, "case": trials[0]}


@run_page("runs/trials.html")
def trials(request: HttpRequest, run: Run) -> Context:
    """Those of one part of the search, such as an attempt."""
    under = storable(request.GET.get("under", ""))
    found = run.trials.exclude(stage__in=SIDES).filter(key__startswith=under).order_by("id")
    return {"page": page_of(request, found), "under": under}


@run_page("runs/steps.html", is_shared=True)
def steps(request: HttpRequest, run: Run) -> Context:
    under = request.GET.get("under", "").strip()
    # The ids alone are sorted, and only one page of the heavy rows is read.
    ids = (
        visible_steps(run).filter(key__startswith=under).order_by("id").values_list("id", flat=True)
    )
    page = page_of(request, ids)
    return {
        "page": page,
        "steps": run.steps.filter(id__in=list(page)).order_by("id"),
        "under": under,
        "failures": run.calls.exclude(error="").order_by("-id")[:20],
    }


@run_page("runs/step.html")
def step(request: HttpRequest, run: Run) -> Context:
    found = get_object_or_404(visible_steps(run), key=request.GET.get("key", ""))
    open_steps(run, [found.key], request.user)
    return {"step": shown_step(run, found)}


@allowed("view")
def image(request: HttpRequest, run_id: str, sha: str) -> HttpResponse:
    data = queries.image(find_run(run_id), sha)
    return HttpResponse(data, media_type(data))


@run_page("runs/file.html")
def file(request: HttpRequest, run: Run, sha: str) -> Context:
    data, name = queries.blob(run, sha), request.GET.get("name", "")
    text = None if b"\0" in data else data[:SHOWN_BYTES].decode(errors="replace")
    return {"sha": sha, "name": name, "text": text, "size": len(data), "shown": SHOWN_BYTES}


@allowed("view")
def blob(request: HttpRequest, run_id: str, sha: str) -> HttpResponse:
    name = request.GET.get("name", "").rpartition("/")[2]
    filename = name if name and name.isprintable() else sha[:12]
    return download(queries.blob(find_run(run_id), sha), filename, "application/octet-stream")


@run_page("runs/transcript.html")
def transcript(request: HttpRequest, run: Run) -> Context:
    agent = request.GET.get("agent", "")
    if not agent.isprintable():
        raise Http404
    within = agent.rpartition("/")[0]
    back = {"within": within, "trial": visible_trials(run).filter(key=within).first()}
    if visible_steps(run).filter(key__startswith=f"{agent}/").exists():
        open_steps(run, [agent], request.user)
    return back | _turns(request, run, agent)


def _turns(request: HttpRequest, run: Run, agent: str) -> Context:
    if (relayed := last_attempt(visible_steps(run), agent)).exists():
        page = page_of(request, relayed)
        return {"agent": agent, "page": page, "rounds": list(rounds(list(page)))}
    keys = (
        visible_steps(run)
        .filter(key__startswith=f"{agent}/")
        .order_by("id")
        .values_list("id", "key")
    )
    turns = {
        number: found["turn"] for number, key in keys if (found := SHOWN.fullmatch(key, len(agent)))
    }
    page = page_of(request, list(turns))
    steps = run.steps.filter(id__in=list(page)).order_by("id")
    shown = [(turns[step.id], step, _arguments(step)) for step in steps]
    return {"agent": agent, "page": page, "steps": shown}


def _arguments(step: Step) -> list[tuple[str, object]]:
    """Of a tool call, unless the model wrote something other than a JSON object."""
    written = step.request["arguments"] if step.kind == "tool" else None
    return list(written.items()) if isinstance(written, dict) else []
