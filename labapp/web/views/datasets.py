from typing import Any

from django import forms
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from labapp.accounts.roles import require
from labapp.datasets.columns import Columns
from labapp.datasets.models import Upload, Version
from labapp.datasets.reading import SUFFIXES, Reading
from labapp.datasets.splits import Ratios
from labapp.datasets.table import Table
from labapp.datasets.versions import preview, receive, split_upload, table_of, visible_sample
from labapp.protocols.looks import looks_at
from labapp.web.helpers import allowed, page_of, refusals_as_messages
from methods.core.cases import SPLITS
from methods.core.settings import validate

PARTS = {
    "input": "What the model is given.",
    "expected": "The right answer.",
    "context": "Extra input, if any.",
    "id": "Else the row's number.",
    "group": "Related cases stay in one split.",
    "weight": "How much the case counts.",
    "slice": "Classes to report apart. Else the answers.",
}


class UploadForm(forms.Form):
    file = forms.FileField(
        widget=forms.FileInput({"accept": ",".join(SUFFIXES)}),
        help_text="CSV, TSV, JSON, JSONL or XLSX, up to 200 MB.",
    )
    name = forms.CharField(
        required=False, help_text="Else the file's name. A name in use gets a new version."
    )


class SplitForm(forms.Form):
    train = forms.FloatField(label="Train %", initial=40, min_value=0, max_value=100)
    validation = forms.FloatField(label="Validation %", initial=20, min_value=0, max_value=100)
    heldout = forms.FloatField(label="Held-out %", initial=40, min_value=0.01, max_value=100)
    seed = forms.IntegerField(label="Split seed", initial=0)

    def __init__(self, data: Any, table: Table) -> None:
        super().__init__(data)
        guesses = Columns().candidates(table.columns)
        for part, help_text in PARTS.items():
            self.fields[part] = forms.ChoiceField(
                choices=[("", "None"), *((column, column) for column in table.columns)],
                required=part in ("input", "expected"),
                initial=guesses[part][0] if len(guesses[part]) == 1 else "",
                help_text=help_text,
            )

    def settings(self) -> tuple[Columns, Ratios]:
        data = self.cleaned_data
        shares = {split: data[split] / 100 for split in SPLITS}
        columns = Columns(**{part: data[part] for part in PARTS})
        return columns, validate(Ratios, {**shares, "seed": data["seed"]}, "The split")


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
    upload = get_object_or_404(Upload, pk=upload_id, uploader=request.user.pk)
    if "discard" in request.POST:
        upload.delete()
        return redirect("datasets")
    reading = Reading(
        encoding=request.GET.get("encoding") or None, sheet=request.GET.get("sheet") or None
    )
    context: dict[str, Any] = {"upload": upload, "reading": reading}
    with refusals_as_messages(request):
        table = table_of(upload, reading)
        form = SplitForm(request.POST or None, table)
        context |= {"table": table, "rows": preview(table), "form": form}
        context["mapping"] = [form[part] for part in PARTS]
        if form.is_valid():
            columns, ratios = form.settings()
            return redirect(
                split_upload(upload, reading.model_copy(update={"columns": columns}), ratios)
            )
    return render(request, "datasets/upload.html", context)


@allowed("view")
def dataset(request: HttpRequest, version_id: int) -> HttpResponse:
    version = get_object_or_404(Version.objects.select_related("uploader"), pk=version_id)
    context = {
        "version": version,
        "sizes": [(split, version.sizes[split]) for split in SPLITS],
        "looks": looks_at(version),
        "sample": visible_sample(version),
        "versions": Version.objects.filter(name=version.name).only("name", "sha256", "created")[
            :50
        ],
    }
    return render(request, "datasets/version.html", context)
