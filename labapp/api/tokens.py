from typing import Any

from rest_framework import authentication, exceptions
from rest_framework.request import Request


class TokenIfAnyHeader(authentication.TokenAuthentication):
    """A request that has the header is judged by it alone, and never falls back to a session."""

    def authenticate(self, request: Request) -> Any:
        found = super().authenticate(request)
        if found is None and "Authorization" in request.headers:
            raise exceptions.AuthenticationFailed("Write the header as `Authorization: Token KEY`.")
        return found
