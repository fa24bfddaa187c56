"""Answers to requests that no view could serve: JSON for the API, and otherwise a page.

None of them reads the database, which may be what has failed.
"""

import errno
import sys
from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import DisallowedHost, RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

POSTGRES_DISK_FULL = "53100"


@dataclass(frozen=True)
class Failure:
    status: int
    code: str
    title: str
    message: str

    def answer(self, request: HttpRequest) -> HttpResponse:
        if is_for_api(request):
            return JsonResponse({"code": self.code, "message": self.message}, status=self.status)
        page = render_to_string("error.html", {"title": self.title, "message": self.message})
        return HttpResponse(page, status=self.status)


DISK_FULL = Failure(
    507, "disk_full", "The disk is full", "The server's disk is full. Free some room and try again."
)
DATABASE_DOWN = Failure(
    503,
    "unavailable",
    "The database is unavailable",
    "The database is down or busy. Try again, and if it lasts, run `assay doctor` on the server.",
)
CRASH = Failure(
    500, "server_error", "Something went wrong", "Assay failed. The server's log has the cause."
)


def is_for_api(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")


def too_large(most: int, of: str) -> Failure:
    message = f"The request is larger than the limit of {most // 2**20} MB {of}."
    return Failure(413, "too_large", "That is too large", message)


def unusable(message: str) -> Failure:
    return Failure(400, "bad_input", "That cannot be used", message)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Django's handler400."""
    if isinstance(exception, RequestDataTooBig):
        return too_large(settings.DATA_UPLOAD_MAX_MEMORY_SIZE, "without its files").answer(request)
    if isinstance(exception, DisallowedHost):
        return unusable("This server does not answer to that name. See ASSAY_HOSTS.").answer(
            request
        )
    return unusable("The request is malformed, or has too many fields or files.").answer(request)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's handler500. It is called while the error is being handled."""
    error = sys.exception()
    if _is_disk_full(error):
        return DISK_FULL.answer(request)
    if isinstance(error, OperationalError | InterfaceError):
        return DATABASE_DOWN.answer(request)
    return CRASH.answer(request)


def _is_disk_full(error: BaseException | None) -> bool:
    """Tidying up after it may have failed too, so earlier errors count."""
    while error:
        if (
            getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"
            or getattr(error, "sqlstate", None) == POSTGRES_DISK_FULL
        ):
            return True
        error = error.__context__
    return False
