"""An agent's transcript, read from its steps."""

import re

from django.http import Http404, HttpRequest

from labapp.evidence.opened_cases import open_steps
from labapp.evidence.queries import visible_steps, visible_trials
from labapp.gateway.transcript import last_attempt, rounds
from labapp.journal.models import Step
from labapp.runs.models import Run
from labapp.web.helpers import Context, page_of, run_page

SHOWN = re.compile(r"/(task/\d+|turn/(?P<turn>\d+)(/tool/\d+(/result)?)?)")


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
