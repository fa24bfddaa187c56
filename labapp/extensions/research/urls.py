"""The pages of a `research` run, and their addresses."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from labapp.extensions.research.notebook import cells, entries
from labapp.runs.models import Run
from labapp.web.helpers import Context, run_page

CELLS_A_PAGE = 40


@run_page("research/notebook.html")
def notebook(request: HttpRequest, run: Run) -> Context | HttpResponse:
    pages = Paginator(entries(run), CELLS_A_PAGE)
    if run.is_active and "page" not in request.GET and "Assay-Live" not in request.headers:
        # The newest page, by its number, so that it stays the reader's when another begins.
        return redirect(f"{request.path}?page={pages.num_pages}")
    page = pages.get_page(request.GET.get("page"))
    return {"page": page, "cells": cells(run, list(page))}


urlpatterns = [path("runs/<slug:run_id>/notebook/", notebook, name="notebook")]
