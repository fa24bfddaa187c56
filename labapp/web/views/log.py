from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from labapp.approvals.models import Change
from labapp.base.audit.models import Entry
from labapp.base.search import has_words
from labapp.runs.models import Run
from labapp.web.helpers import allowed, page_of


@allowed("view")
def log(request: HttpRequest) -> HttpResponse:
    matching = has_words(request.GET.get("q", ""), "actor", "action", "subject", "detail")
    page = page_of(request, Entry.objects.filter(matching))
    subjects = [entry.subject for entry in page]
    context = {
        "page": page,
        "runs": set(Run.objects.filter(id__in=subjects).values_list("id", flat=True)),
        "corrections": set(
            Change.objects.filter(run=None, id__in=subjects).values_list("id", flat=True)
        ),
    }
    return render(request, "audit/log.html", context)
