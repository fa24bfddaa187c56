"""Data sets: uploading one, reading it, and correcting its expected answers."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache

from labapp.accounts.roles import require
from labapp.datasets import versions
from labapp.datasets.answers import (
    cautions,
    count_unanswered,
    is_sealed,
    last_edit_of,
    open_cases,
    save_answers,
    unseal,
)
from labapp.datasets.models import Check, Upload, Version
from labapp.datasets.ratio_splits import is_lopsided
from labapp.datasets.reading import Reading
from labapp.datasets.splits import group_count
from labapp.fields import storable
from labapp.inboxes.models import Inbox
from labapp.lifecycle.resplitting import check_splittable, split_again, splits_of, why_unsplittable
from labapp.protocols.looks import looks_at
from labapp.web.forms.datasets import PARTS, ReadingForm, SplitAgainForm, SplitForm, UploadForm
from labapp.web.helpers import allowed, page_of, refusals_as_messages
from methods.core.cases import SPLITS
from methods.core.errors import AssayError

SHOWN_RUNS = 20
FIELD = "answer-"
OUTDATED = "Nothing was saved: that page was out of date. These are the answers as they are now."


@allowed("view")
def datasets(request: HttpRequest) -> HttpResponse:
    form = UploadForm()
    if request.method == "POST":
        require(request.user, "run")
        form = UploadForm(request.POST, request.FILES)
    if form.is_valid():
        with refusals_as_messages(request):
            return redirect(
                versions.receive(request.user, form.cleaned_data["name"], form.cleaned_data["file"])
            )
    names = Version.objects.values("name").annotate(newest=Max("id"), versions=Count("id"))
    page = page_of(request, names.order_by("-newest"))
    newest = Version.objects.only("name", "sha256", "sizes", "created").in_bulk(
        [r["newest"] for r in page]
    )
    context = {
        "form": form,
        "page": page,
        "rows": [(newest[row["newest"]], row["versions"]) for row in page],
        "inboxes": Inbox.objects.all(),
        "uploads": Upload.objects.filter(uploader=request.user.pk),
    }
    return render(request, "datasets/list.html", context)


@allowed("run")
def upload(request: HttpRequest, upload_id: int) -> HttpResponse:
    if not Upload.objects.filter(pk=upload_id).exists():  # After Back, or a form sent twice.
        if "sizes" in request.POST:
            return HttpResponse(status=204)
        messages.info(request, "That upload has been saved or discarded already.")
        saved = Version.objects.filter(name=storable(request.POST.get("dataset", ""))).first()
        return redirect(saved or "datasets")
    upload = get_object_or_404(Upload, pk=upload_id, uploader=request.user.pk)
    if "discard" in request.POST:
        upload.delete()
        return redirect("datasets")
    reading_form = ReadingForm(request.GET)
    context: dict[str, Any] = {"upload": upload, "reading": reading_form}
    with refusals_as_messages(request):
        table = versions.table_of(upload, reading := reading_form.reading())
        form = SplitForm(request.POST or None, table)
        context |= {"table": table, "rows": versions.preview(table), "form": form}
        context["mapping"] = [form[part] for part in PARTS]
        if "sizes" in request.POST:
            return _sizes(form, reading)
        if form.is_valid():
            columns, ratios = form.settings()
            reading = reading.model_copy(update={"columns": columns, "log": table.is_log})
            began, version = timezone.now(), versions.split_upload(upload, reading, ratios)
            if remark := versions.already_saved(version, began):
                messages.info(request, remark)
            return redirect(version)
    return render(request, "datasets/upload.html", context)


def _sizes(form: SplitForm, reading: Reading) -> HttpResponse:
    """What the form would give, while it is being filled in."""
    context: dict[str, Any] = {}
    try:
        if form.is_valid():
            columns, ratios = form.settings()
            splits = splits_of(form.table, reading.model_copy(update={"columns": columns}), ratios)
            context = {
                "sizes": [
                    (split, len(splits[split]), group_count(splits[split])) for split in SPLITS
                ],
                "is_lopsided": is_lopsided(ratios, splits),
            }
        else:
            context = {"problem": " ".join(map(str, form.errors.get("heldout", ())))}
    except AssayError as error:
        context = {"problem": error.message}
    return HttpResponse(render_to_string("datasets/sizes.html", context))


def resplit(request: HttpRequest, version_id: int) -> HttpResponse:
    user, version = require(request.user, "run"), get_object_or_404(Version, pk=version_id)
    check_splittable(version := last_edit_of(version))
    reading = versions.reading_of(version)
    form = SplitAgainForm(request.POST or None, versions.table_of(version, reading), version)
    if "sizes" in request.POST:
        return _sizes(form, reading)
    with refusals_as_messages(request):
        if form.is_valid():
            began, saved = timezone.now(), split_again(version, *form.settings(), user)
            if remark := versions.already_saved(saved, began):
                messages.info(request, remark)
            return redirect(saved)
    return render(request, "datasets/split.html", {"version": version, "form": form})


@allowed("view")
def dataset(request: HttpRequest, version_id: int) -> HttpResponse:
    version = get_object_or_404(Version.objects.select_related("uploader"), pk=version_id)
    context = {
        "version": version,
        "sizes": [(split, version.sizes[split]) for split in SPLITS],
        "generated": sum(size.get("generated", 0) for size in version.sizes.values()),
        "unchecked": version.sizes["heldout"].get("unchecked", 0),
        "unsaved": Check.objects.filter(name=version.name).count(),
        "is_splittable": not why_unsplittable(version),
        "looks": looks_at(version),
        "cautions": cautions(version),
        "sample": versions.visible_sample(version),
        "runs": version.runs.without_tries().order_by("-created")[:SHOWN_RUNS],
        "shown_runs": SHOWN_RUNS,
        "versions": Version.objects.filter(name=version.name).only("name", "sha256", "created")[
            :50
        ],
    }
    return render(request, "datasets/version.html", context)


@never_cache  # Or Back would show answers that have been replaced since.
def answers(request: HttpRequest, version_id: int) -> HttpResponse:
    user, version = require(request.user, "run"), get_object_or_404(Version, pk=version_id)
    split = next((each for each in SPLITS if each == request.GET.get("split")), SPLITS[0])
    typed = {
        name.removeprefix(FIELD): text.replace("\r\n", "\n").strip()
        for name, text in request.POST.dict().items()
        if name.startswith(FIELD)
    }
    if "unseal" in request.POST:
        unseal(user, version)
        return redirect(request.get_full_path())
    opened = f"opened/{version.name}/{version.members_sha256}/{split}"
    if "open_hidden" in request.POST:
        request.session[opened] = True
        return redirect(request.get_full_path())
    newest = last_edit_of(version)
    if request.method == "POST":
        with refusals_as_messages(request):
            if (saved := save_answers(user, version, typed)) != newest:
                messages.success(request, f"Saved as {saved}.")
            else:
                messages.info(request, "Nothing was changed." if saved == version else OUTDATED)
            return _answers_of(request, saved)
    elif newest != version:
        return _answers_of(request, newest)
    sealed, bare_only = is_sealed(user, version, split), bool(request.GET.get("unanswered"))
    cases = [] if sealed else open_cases(user, version, split, opened in request.session)
    bare = [each for each in cases if not each.case.expected.strip()]
    hidden = 0 if sealed else version.sizes[split]["cases"] - len(cases)
    unanswered = count_unanswered(version, split) if hidden else len(bare)
    page = page_of(request, bare if bare_only else cases)
    context = {
        "version": version,
        "split": split,
        "splits": [(each, version.sizes[each]["cases"]) for each in SPLITS],
        "sealed": sealed,
        "hidden": hidden,
        "hidden_bare": unanswered - len(bare),
        "unanswered": unanswered,
        "bare_only": bare_only,
        "page": page,
        "rows": [(each, typed.get(each.case.id, each.case.expected)) for each in page],
    }
    return render(request, "datasets/answers.html", context)


def _answers_of(request: HttpRequest, version: Version) -> HttpResponse:
    return redirect(f"{reverse('answers', args=[version.pk])}?{urlencode(request.GET.dict())}")
