"""Starting a run in the browser: write a protocol, read its plan, then freeze it."""

import secrets
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from labapp.accounts.roles import require
from labapp.catalog.models import Repository, listed_models
from labapp.lifecycle.controls import PlanOutdated, propose, start
from labapp.lifecycle.drafting import clone_with_notes
from labapp.protocols import uploaded
from labapp.protocols.first_request import first_request
from labapp.protocols.sources import Sources
from labapp.runs.models import find_run
from labapp.web.forms.from_yaml import form_of
from labapp.web.forms.goals import GOALS
from labapp.web.forms.new_run import NewRunForm
from labapp.web.forms.run_inputs import register_models, with_one_version
from labapp.web.forms.settings_fields import UPLOAD
from labapp.web.helpers import refusals_as_messages
from methods.core.errors import AssayError

WEB = Sources(None)


def new_run(request: HttpRequest) -> HttpResponse:
    user = require(request.user, "run")
    if "protocol" in request.POST:
        return _form_or_yaml(request, request.POST["protocol"].replace("\r\n", "\n"))
    if request.method != "POST" and (earlier := request.GET.get("clone")):
        source, notes = clone_with_notes(find_run(earlier))
        for note in notes:
            messages.info(request, note)
        return _form_or_yaml(request, source)
    values = _values(request)
    if values.get("redraw") == "copy" and not values.get("draft"):
        with refusals_as_messages(request):
            values["draft"] = NewRunForm(values).todays_text()
    if request.method != "POST" or "redraw" in request.POST:
        return _form_page(request, NewRunForm(values, submitted=False))
    problems = register_models(values, NewRunForm(values).settings, user)
    if (form := NewRunForm(values)).is_valid() and "as_yaml" in request.POST:
        return _yaml_page(request, form.protocol())
    if form.is_valid() and form.is_complete() and not problems:
        try:
            return plan_page(request, form.protocol(with_one_version(form.document(), user)))
        except AssayError as error:
            form.refuse(error.message)
    for name, problem in problems.items():
        form.add_error(name, problem)
    return _form_page(request, form)


def _values(request: HttpRequest) -> dict[str, Any]:
    given = request.POST or request.GET
    values = {**given.dict(), "found": given.getlist("found")}
    if request.method != "POST":
        firsts = {"repo": Repository.objects.first(), "target": listed_models().first()}
        values = {name: first.name for name, first in firsts.items() if first} | values
    with refusals_as_messages(request):
        for name, files in request.FILES.lists():
            values[name.removeprefix(UPLOAD)] = ", ".join(map(uploaded.keep, files))
    return values


def _form_or_yaml(request: HttpRequest, source: str) -> HttpResponse:
    with refusals_as_messages(request):
        return _form_page(request, form_of(source))
    return _yaml_page(request, source)


def _form_page(request: HttpRequest, form: NewRunForm) -> HttpResponse:
    return render(request, "runs/new.html", {"form": form, "goals": GOALS})


def _yaml_page(request: HttpRequest, source: str) -> HttpResponse:
    return render(request, "runs/new_yaml.html", {"source": source})


def new_run_from_yaml(request: HttpRequest) -> HttpResponse:
    user = require(request.user, "run")
    source = request.POST.get("protocol", "").replace("\r\n", "\n")
    if request.method == "POST" and "edit" not in request.POST:
        if not (key := request.POST.get("start")):
            return plan_or_editor(request, source)
        with refusals_as_messages(request):
            try:
                return redirect(start(source, WEB, user, key, request.POST.get("basis", ""))[0])
            except PlanOutdated as outdated:
                messages.warning(request, outdated.message)
                return plan_page(request, source)
    return _yaml_page(request, source)


def plan_or_editor(request: HttpRequest, source: str) -> HttpResponse:
    """A protocol that is refused is shown where it can be mended."""
    with refusals_as_messages(request):
        return plan_page(request, source)
    return _yaml_page(request, source)


def plan_page(request: HttpRequest, source: str) -> HttpResponse:
    proposal = propose(source, WEB, require(request.user, "run"))
    experiment, plan = proposal.experiment, proposal.plan
    context = {
        "source": source,
        "plan": plan,
        "basis": proposal.basis,
        "question": experiment.question,
        "render_call": proposal.render_call,
        "sent": first_request(experiment),
        "key": secrets.token_hex(16),  # So that a double click starts one run.
    }
    return render(request, "runs/plan.html", context)
