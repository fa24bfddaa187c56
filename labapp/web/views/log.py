from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from labapp.approvals.models import Change
from labapp.base.audit.models import Entry
from labapp.runs.models import Run
from labapp.web.helpers import allowed, page_of


@allowed("view")
def log(request: HttpRequest) -> HttpResponse:
    entries = Entry.objects.all()
    if text := request.GET.get("q", "").strip():
        exact = Q(actor=text) | Q(action=text) | Q(subject=text) | Q(subject__endswith=f" {text}")
        entries = entries.filter(exact | Q(detail__icontains=text))
    page = page_of(request, entries)
    subjects = [entry.subject for entry in page]
    context = {
        "page": page,
        "runs": set(Run.objects.filter(id__in=subjects).values_list("id", flat=True)),
        "corrections": set(
            Change.objects.filter(run=None, id__in=subjects).values_list("id", flat=True)
        ),
    }
    return render(request, "audit/log.html", context)
