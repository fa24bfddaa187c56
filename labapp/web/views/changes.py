from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from labapp.approvals import corrections
from labapp.approvals.actions import act_on
from labapp.approvals.dependents import dependents_of
from labapp.approvals.following import follow
from labapp.approvals.models import Change, State, change_of, find_change
from labapp.approvals.overtaken import changed_since, checkout_obstacle, undone_commits
from labapp.approvals.patches import UNAPPROVED
from labapp.approvals.personal_data import personal_data_in
from labapp.approvals.reviewing import APPROVABLE, REJECTABLE, barred_approver
from labapp.approvals.undoing import rollback_of
from labapp.base.audit.models import Entry
from labapp.catalog.models import Repository, find_repository
from labapp.evidence.queries import matching_cases
from labapp.evidence.requirements import why_unacceptable, why_unproven
from labapp.evidence.summary import Summary
from labapp.protocols.bundles import COLLISION
from labapp.runs.models import Run
from labapp.web.downloads import patch_download
from labapp.web.helpers import Context, allowed, page_of, refusals_as_messages, run_page
from labapp.web.unsaved_forms import back_to
from labapp.web.views.evidence import pairs_context
from methods.core.diff import diff_bundles

BROKEN_SHOWN = 10
MERGED = (
    "The file has changed since you opened it, so nothing was sent. The text below has both your "
    "edits and the newer ones. Check it, and send it again."
)
COLLIDED = "Where they collide, both are shown, from <<<<<<< yours to >>>>>>> theirs."


@allowed("view")
def changes(request: HttpRequest) -> HttpResponse:
    rows = Change.objects.exclude(state=State.UNPROVEN).select_related("run", "repository")
    rows = rows.defer("run__metrics", "run__source").prefetch_related("commits")
    if state := request.GET.get("state"):
        rows = rows.filter(state=state)
    states = [(value, label) for value, label in State.choices if value != State.UNPROVEN]
    context = {"page": page_of(request, rows), "states": states, "state": state}
    return render(request, "approvals/list.html", context)


@run_page("approvals/review.html")
def review(request: HttpRequest, run: Run) -> Context:
    broken = matching_cases(run, "broken")
    context = change_context(change_of(run))
    return context | pairs_context(run, broken[:BROKEN_SHOWN]) | {"broken_count": broken.count()}


@allowed("view")
def correction(request: HttpRequest, change_id: str) -> HttpResponse:
    change = get_object_or_404(Change, id=change_id, run=None)
    context = change_context(change) | {"source_texts": corrections.source_texts(change)}
    return render(request, "approvals/correction.html", context)


@require_POST
@allowed("review")
def act(request: HttpRequest, change_id: str, action: str) -> HttpResponse:
    change = find_change(change_id)
    with refusals_as_messages(request):
        reason, branch = request.POST.get("reason", ""), request.POST.get("branch", "").strip()
        boxes = ("accept_unproven", "accept_personal_data", "accept_revert")
        accepts = {name: name in request.POST for name in boxes}
        messages.success(request, act_on(change, action, request.user, reason, branch, **accepts))
        # What comes after an approval is in the same card, which a phone has far down the page.
        return redirect(change.get_absolute_url() + ("#decision" if action == "approve" else ""))
    return back_to(request, change)


@allowed("run")
def patch(request: HttpRequest, change_id: str) -> HttpResponse:
    change = find_change(change_id)
    with refusals_as_messages(request):
        return patch_download(change, request.user)
    return redirect(change)


class CorrectionForm(forms.Form):
    repository = forms.ModelChoiceField(Repository.objects, to_field_name="name", empty_label=None)
    path = forms.CharField(label="File", help_text="Its path in the repository.")
    text = forms.CharField(
        label="Corrected text",
        strip=False,
        required=False,
        widget=forms.Textarea({"class": "mono", "rows": 16}),
    )
    title = forms.CharField(label="What was wrong", widget=forms.TextInput({"class": "whole"}))
    sources = forms.CharField(
        widget=forms.Textarea({"class": "mono", "rows": 2}),
        help_text="The committed files that show the right fact, one path a line.",
    )
    base = forms.CharField(required=False, widget=forms.HiddenInput)
    opened_in = forms.ModelChoiceField(
        Repository.objects,
        required=False,
        widget=forms.HiddenInput,
        error_messages={"invalid_choice": "This file's repository is no longer registered."},
    )

    def clean(self) -> None:
        # The repository may have been renamed since, and its name given to another.
        if repository := self.cleaned_data.get("opened_in"):
            self.errors.pop("repository", None)
            self.cleaned_data["repository"] = repository


@allowed("run")
def new_correction(request: HttpRequest) -> HttpResponse:
    form = CorrectionForm(request.POST or None, initial=request.GET.dict())
    chosen = form.is_bound
    with refusals_as_messages(request):
        if form.is_valid():
            data = form.cleaned_data
            sources = [line.strip() for line in data["sources"].splitlines() if line.strip()]
            name = data["repository"].name
            path = data["path"]
            text = data["text"]
            base = data["base"]
            try:
                return redirect(
                    corrections.propose_correction(
                        request.user, name, data["title"], {path: text}, sources, base
                    )
                )
            except corrections.Outdated:
                text, base = corrections.brought_up_to_date(name, path, text, base)
                form = CorrectionForm(request.POST.dict() | {"text": text, "base": base})
                messages.warning(
                    request,
                    f"{MERGED} {COLLIDED}" if COLLISION.search(text) else MERGED,
                )
        if not chosen and request.GET.get("path"):
            repository = find_repository(request.GET.get("repository", ""))
            text, base = corrections.opened(repository.name, request.GET["path"])
            form.initial.update(text=text, base=base, opened_in=repository.id)
            chosen = True
    return render(request, "approvals/new_correction.html", {"form": form, "chosen": chosen})


def change_context(change: Change) -> dict[str, Any]:
    follow(change)
    before, after = corrections.shown_bundles(change)
    diffs = diff_bundles(before, after)
    beside = [diff.path for diff in diffs if diff.path not in after.prompts]
    unacceptable = change.run and why_unacceptable(change.run)
    personal_data = personal_data_in(change)
    last = change.reviews.last()
    # Only a change that an earlier release approved can lack it.
    lacks_consent = bool(
        personal_data and last and change.state == State.APPROVED and not last.personal_data
    )
    is_orphan = change.former_name and not change.repository
    stale, unproven = changed_since(change), change.run and why_unproven(change.run)
    is_refused = stale or unacceptable or lacks_consent or (unproven and not change.unproven)
    is_due = change.state == State.APPROVED and change.repository and change.has_files
    return {
        "changed_since": stale,
        "can_apply": is_due and not is_refused,
        "checkout_obstacle": is_due and not is_refused and checkout_obstacle(change),
        "rollback": rollback_of(change),
        "personal_data": personal_data,
        "why_unacceptable": unacceptable,
        "change": change,
        "undone_commits": undone_commits(change),
        "has_patch": change.has_files and not (unacceptable or change.is_erased),
        "awaits_consent": lacks_consent or (personal_data and change.state in UNAPPROVED),
        "diffs": diffs,
        "render_call": change.run and Summary(change.run).render_call(after),
        "generated_code": [path for path in beside if path.endswith(".py") and path in after.files],
        "why_unproven": unproven,
        "can_approve": (change.state in APPROVABLE or lacks_consent)
        and not (unacceptable or is_orphan),
        "barred": barred_approver(change, change.repository),
        "can_reject": change.state in REJECTABLE,
        "dependents": dependents_of(change) if change.state == State.APPLIED else [],
        "history": Entry.objects.filter(subject=change.id).reverse(),
    }
