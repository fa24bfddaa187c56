from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from labapp.extensions.research.notebook import cells, entries
from labapp.runs.models import Run
from labapp.web.helpers import Context, run_page

CELLS_A_PAGE = 40


@run_page("research/notebook.html")
def notebook(request: HttpRequest, run: Run) -> Context | HttpResponse:
    if "HX-Request" in request.headers and not run.is_active:
        return HttpResponse(headers={"HX-Refresh": "true"})
    pages = Paginator(entries(run), CELLS_A_PAGE)
    page = pages.get_page(request.GET.get("page") or (pages.num_pages if run.is_active else 1))
    return {"page": page, "cells": cells(run, list(page))}
