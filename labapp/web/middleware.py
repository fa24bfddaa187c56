from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from methods.core.errors import AssayError, Code

STATUS: dict[Code, int] = {"bad_input": 400, "forbidden": 403, "not_found": 404, "conflict": 409}
TITLES: dict[Code, str] = {
    "bad_input": "That cannot be used",
    "forbidden": "Not allowed",
    "not_found": "Not found",
    "conflict": "That cannot be done now",
}
# A second line of defence behind escaping: no inline script runs, and nothing loads from elsewhere.
POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'"


class PagesMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "%00" in request.META.get("QUERY_STRING", "") or "\0" in request.path:
            return HttpResponse("An address cannot hold a NUL.", "text/plain", 400)
        response = self.get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, AssayError):
            return None
        context = {"title": TITLES[error.code], "message": error.message}
        return render(request, "error.html", context, status=STATUS[error.code])
