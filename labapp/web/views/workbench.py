"""The workbench: edit a prompt, try it on a few training cases, and freeze it when it is good."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from labapp.accounts.roles import require
from labapp.base.artifacts import store
from labapp.evidence.remarks import cost_in_words
from labapp.evidence.tries import counted, find_try, tried_cases
from labapp.lifecycle.comparing import as_comparison
from labapp.lifecycle.controls import start
from labapp.lifecycle.drafting import cloned_protocol
from labapp.lifecycle.trying import committed_baseline, propose_try, start_try
from labapp.protocols.bundles import load_draft
from labapp.protocols.schema import parse_protocol
from labapp.runs.models import TRY, Run, find_run
from labapp.web.forms.workbench import DraftForm, SetupForm
from labapp.web.helpers import Context, allowed, refusals_as_messages
from labapp.web.views.new_run import WEB
from methods.core.canonical import digest
from methods.core.diff import diff_bundles

RECENT = 10
MOVED = (
    "The baseline has changed since you began this draft, so nothing was started. Below is what "
    "the draft would now change: check that it undoes no one's work, and press the button again."
)


def workbench(request: HttpRequest) -> HttpResponse:
    user, form = require(request.user, "run"), SetupForm(request.POST or None)
    with refusals_as_messages(request):
        if name := request.GET.get("run"):
            source = cloned_protocol(find_run(name))
            return _opened(
                request, as_comparison(source, None) if "afresh" in request.GET else source
            )
        if source := request.POST.get("protocol", ""):
            return _opened(request, source)
        if form.is_valid():
            return _opened(request, form.protocol())
    recent = Run.objects.filter(method=TRY, author=user).defer("source", "plan")[:RECENT]
    return render(request, "workbench/setup.html", {"form": form, "recent": recent})


def _opened(request: HttpRequest, source: str) -> HttpResponse:
    protocol = parse_protocol(source)
    baseline = draft = committed_baseline(protocol, WEB)
    if protocol.candidate and protocol.candidate.text:
        draft = load_draft(protocol.candidate, baseline, WEB)
    form = DraftForm.of(as_comparison(source, None), baseline.sha256, draft)
    return render(request, "workbench/draft.html", {"form": form})


@allowed("view")
def one_try(request: HttpRequest, try_id: str) -> HttpResponse:
    run = find_try(try_id)
    frozen, cases = run.protocol.frozen, tried_cases(run)
    assert frozen.baseline and frozen.draft
    base, draft = frozen.baseline.sha256, store.get_bundle(frozen.draft)
    context = {
        "form": DraftForm.of(
            as_comparison(run.source, None), base, draft, run.plan["cases"]["train"]
        ),
        "tried": run,
        "cases": cases,
        "counts": counted(cases),
        "cost": cost_in_words(run),
        "diffs": diff_bundles(store.get_bundle(base), draft),
    }
    return render(request, "workbench/draft.html", context)


@require_POST
def send_draft(request: HttpRequest) -> HttpResponse:
    user, form = require(request.user, "run"), DraftForm(request.POST.dict())
    shown: Context = {"form": form}
    with refusals_as_messages(request):
        if form.is_valid():
            data, draft = form.cleaned_data, {"text": form.texts()}
            source = as_comparison(data["protocol"].replace("\r\n", "\n"), draft)
            protocol = parse_protocol(source)
            if (baseline := committed_baseline(protocol, WEB)).sha256 != data["base"]:
                assert protocol.candidate
                messages.warning(request, MOVED)
                shown = {
                    "form": DraftForm(request.POST.dict() | {"base": baseline.sha256}),
                    "diffs": diff_bundles(baseline, load_draft(protocol.candidate, baseline, WEB)),
                }
            elif "freeze" in request.POST:
                return redirect(start(source, WEB, user, digest([data["key"], source]))[0])
            else:
                tried = start_try(propose_try(source, WEB, cases=data["cases"]), user)
                return redirect("try", tried.id)
    return render(request, "workbench/draft.html", shown)
