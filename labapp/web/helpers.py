"""What several views do alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from methods.core.errors import AssayError

PAGE_SIZE = 50


def page_of(request: HttpRequest, rows: Any) -> "Page[Any]":
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    """Show a refusal on the page that the person is on, where they can act on it."""
    try:
        yield
    except AssayError as error:
        if error.code == "forbidden":
            raise
        messages.error(request, error.message)


def download(content: bytes | str, filename: str, content_type: str) -> HttpResponse:
    response = HttpResponse(content, content_type)
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return response
