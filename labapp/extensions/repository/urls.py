"""The page that reports on a mining of tasks, and its address."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from labapp.extensions.repository.models import Mining
from labapp.web.helpers import allowed, page_of


@allowed("view")
def minings(request: HttpRequest) -> HttpResponse:
    page = page_of(request, Mining.objects.select_related("repository"))
    rows = [(each, each.summary(each.rows())) for each in page]
    return render(request, "minings/list.html", {"page": page, "rows": rows})


@allowed("view")
def mining(request: HttpRequest, mining_id: int) -> HttpResponse:
    rows = (found := get_object_or_404(Mining, id=mining_id)).rows()
    totals = {"summary": found.summary(rows), "reasons": found.reasons(rows)}
    context = {"mining": found, **totals, "page": page_of(request, rows)}
    return render(request, "minings/mining.html", context)


urlpatterns = [
    path("minings/", minings, name="minings"),
    path("minings/<int:mining_id>/", mining, name="mining"),
]
