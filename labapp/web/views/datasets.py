from typing import Any

from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from labapp.accounts.roles import require
from labapp.datasets.answers import cautions
from labapp.datasets.models import Upload, Version
from labapp.datasets.versions import (
    already_saved,
    preview,
    receive,
    split_upload,
    table_of,
    visible_sample,
)
from labapp.fields import storable
from labapp.protocols.looks import looks_at
from labapp.web.forms.datasets import PARTS, ReadingForm, SplitForm, UploadForm
from labapp.web.helpers import allowed, page_of, refusals_as_messages
from methods.core.cases import SPLITS

SHOWN_RUNS = 20


@allowed("view")
def datasets(request: HttpRequest) -> HttpResponse:
    form = UploadForm()
    if request.method == "POST":
        require(request.user, "run")
        form = UploadForm(request.POST, request.FILES)
    if form.is_valid():
        with refusals_as_messages(request):
            return redirect(
                receive(request.user, form.cleaned_data["name"], form.cleaned_data["file"])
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
        "uploads": Upload.objects.filter(uploader=request.user.pk),
    }
    return render(request, "datasets/list.html", context)


@allowed("run")
def upload(request: HttpRequest, upload_id: int) -> HttpResponse:
    if not Upload.objects.filter(pk=upload_id).exists():  # After Back, or a form sent twice.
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
        table = table_of(upload, reading := reading_form.reading())
        form = SplitForm(request.POST or None, table)
        context |= {"table": table, "rows": preview(table), "form": form}
        context["mapping"] = [form[part] for part in PARTS]
        if form.is_valid():
            columns, ratios = form.settings()
            reading = reading.model_copy(update={"columns": columns, "log": table.is_log})
            began, version = timezone.now(), split_upload(upload, reading, ratios)
            if remark := already_saved(version, began):
                messages.info(request, remark)
            return redirect(version)
    return render(request, "datasets/upload.html", context)


@allowed("view")
def dataset(request: HttpRequest, version_id: int) -> HttpResponse:
    version = get_object_or_404(Version.objects.select_related("uploader"), pk=version_id)
    context = {
        "version": version,
        "sizes": [(split, version.sizes[split]) for split in SPLITS],
        "looks": looks_at(version),
        "cautions": cautions(version),
        "sample": visible_sample(version),
        "runs": version.runs.without_tries().order_by("-created")[:SHOWN_RUNS],
        "shown_runs": SHOWN_RUNS,
        "versions": Version.objects.filter(name=version.name).only("name", "sha256", "created")[
            :50
        ],
    }
    return render(request, "datasets/version.html", context)
