"""One drawing of a live page serves everyone who watches it in the same role."""

import secrets
from collections.abc import Callable
from functools import lru_cache
from threading import Lock
from typing import Any, get_args

from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token

from labapp.accounts.roles import Action, may
from methods.core.canonical import digest

FRESH_SECONDS = 1
TOKEN = secrets.token_hex(32)
"""Stands in a shared page for each reader's own CSRF token. It never leaves this process."""
FOR_ANYONE = {"user": None, "csrf_token": TOKEN}


@lru_cache(256)
def _lock(key: str) -> Lock:
    return Lock()


def shared(
    request: HttpRequest, draw: Callable[[dict[str, Any]], HttpResponse], *state: str
) -> HttpResponse:
    """For a page that differs only by its reader's role, and records nothing of being read.

    `draw` lays what it is given over its context. A change of `state` shows at once.
    """
    if request.method != "GET" or "Assay-Live" not in request.headers:
        return draw({})
    rights = [may(request.user, action) for action in get_args(Action)]
    key = f"watched/{digest([request.get_full_path(), rights, state])}"
    with _lock(key):  # The others wait for this drawing, rather than make their own.
        if (page := cache.get(key)) is None:
            if (drawn := draw(FOR_ANYONE)).status_code != 200:
                return drawn
            cache.set(key, page := drawn.content, FRESH_SECONDS)
    return HttpResponse(page.replace(TOKEN.encode(), get_token(request).encode()))
