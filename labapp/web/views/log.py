from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from labapp.approvals.models import Change
from labapp.base.audit.models import Entry
from labapp.web.helpers import allowed, page_of


@allowed("view")
def log(request: HttpRequest) -> HttpResponse:
    entries = Entry.objects.all()
    if text := request.GET.get("q", "").strip():
        exact = Q(actor=text) | Q(action=text) | Q(subject=text)
        entries = entries.filter(exact | Q(detail__icontains=text))
    page = page_of(request, entries)
    corrections = Change.objects.filter(run=None, id__in=[entry.subject for entry in page])
    context = {"page": page, "corrections": set(corrections.values_list("id", flat=True))}
    return render(request, "audit/log.html", context)
