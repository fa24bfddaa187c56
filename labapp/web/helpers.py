"""Helpers that several views share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from labapp.accounts.roles import Action, require
from labapp.approvals.dependents import dependents_of
from labapp.approvals.following import follow
from labapp.approvals.models import State
from labapp.approvals.undoing import rollback_of
from labapp.base.audit.models import Entry
from labapp.evidence.summary import run_context
from labapp.runs.models import Run, find_run
from labapp.web.watching import shared
from methods.core.errors import AssayError

PAGE_SIZE = 50
Context = dict[str, Any]
View = TypeVar("View", bound=Callable[..., HttpResponseBase])


def page_of(request: HttpRequest, rows: Any) -> "Page[Any]":
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    """Show a refusal on the page that the person is on, where they can act on it."""
    try:
        yield
    except AssayError as error:
        messages.error(request, error.message)


def allowed(action: Action) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            require(request.user, action)
            return view(request, *args, **kwargs)

        return cast(View, guarded)

    return decorate


def _erased_page(request: HttpRequest, run: Run) -> HttpResponse:
    if change := getattr(run, "change", None):
        follow(change)
    context = {
        "run": run,
        "change": change,
        "rollback": change and rollback_of(change),
        "dependents": dependents_of(change) if change and change.state == State.APPLIED else [],
        "history": Entry.objects.filter(subject=run.id).reverse(),
    }
    return render(request, "erasing/erased.html", context)


def run_page(
    template: str, is_shared: bool = False
) -> Callable[[Callable[..., Context | HttpResponse]], Callable[..., HttpResponse]]:
    """For a view that takes the run, and gives what its template adds to every page of a run.

    With `is_shared`, those who watch an unfinished run in one role are given one drawing.
    """

    def decorate(view: Callable[..., Context | HttpResponse]) -> Callable[..., HttpResponse]:
        @allowed("view")
        def page(request: HttpRequest, run_id: str, **route: object) -> HttpResponse:
            if (run := find_run(run_id)).erased:
                return _erased_page(request, run)

            def draw(reader: Context) -> HttpResponse:
                if not isinstance(own := view(request, run, **route), dict):
                    return own
                return render(request, template, run_context(run) | own | reader)

            if is_shared and not run.is_over:  # Only afterwards is there a review, by name.
                return shared(request, draw, run.outcome, run.requested)
            return draw({})

        return page

    return decorate
