"""Keeping what a person typed, when a form is refused or their session has ended."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from labapp.web.forms.login import ThrottledLogin

TYPED = "typed"
SECRET = re.compile(r"csrfmiddlewaretoken|(old_|new_)?password\d?")


def typed_in(request: HttpRequest) -> list[tuple[str, str]]:
    """The posted fields, without those that are secret."""
    fields = (each for each in request.POST.lists() if not SECRET.fullmatch(each[0]))
    return [(name, value) for name, values in fields for value in values]


def back_to(request: HttpRequest, page: Any) -> HttpResponse:
    """After a refusal. The page's template finds the form's fields under `typed`."""
    request.session[TYPED] = dict(typed_in(request))
    return redirect(page)


def typed(request: HttpRequest) -> dict[str, dict[str, str]]:
    """A context processor. A live page's refresh leaves them for the page that they are for."""
    is_for_it = hasattr(request, "session") and "Assay-Live" not in request.headers
    return {TYPED: request.session.pop(TYPED, {}) if is_for_it else {}}


class SignInFirst(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        if request.method == "POST":
            return _hold(request)
        return super().handle_no_permission(request, view_func)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponseBase:
    """Signing in anew, in any tab, outdates the token of each form that is open."""
    # What another site has posted is never offered for sending.
    if request.headers.get("Origin") == f"{request.scheme}://{request.get_host()}":
        return _hold(request)
    message = f"This form did not come from a page of this server, so nothing was done. {reason}"
    return render(request, "error.html", {"title": "Not allowed", "message": message}, status=403)


def _hold(request: HttpRequest) -> HttpResponseBase:
    """The form travels in the next page, so the server keeps nothing of a stranger's."""
    if request.path == reverse("login"):
        unsent, action = request.POST.get("unsent", ""), request.POST.get("next", "")
    elif fields := typed_in(request):
        unsent, action = json.dumps(fields), request.get_full_path()
    else:  # Only a button. Its address takes no GET, so signing in leads back to its page.
        came_from = urlsplit(request.headers.get("Referer", "/"))._replace(scheme="", netloc="")
        return redirect_to_login(came_from.geturl())
    if request.user.is_authenticated and request.path != reverse("login"):
        return offer_to_send(request, action, unsent, status=403)
    context = {"form": ThrottledLogin(request), "next": action, "unsent": unsent}
    return render(request, "accounts/login.html", context, status=401)


def offer_to_send(
    request: HttpRequest, action: str, unsent: str, status: int = 200
) -> HttpResponse:
    try:
        fields = [(str(name), str(value)) for name, value in json.loads(unsent)]
    except (ValueError, TypeError, RecursionError):
        return redirect("home")
    context = {"action": action, "fields": fields}
    return render(request, "accounts/unsent.html", context, status=status)
