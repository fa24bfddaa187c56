"""What every API view shares: the pages' errors, and checked request bodies."""

from collections.abc import Mapping
from typing import Any

from rest_framework import exceptions, serializers, views, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.accounts.roles import Action
from labapp.web.middleware import STATUS
from methods.core.errors import AssayError, Code


def handle_error(error: Exception, context: dict[str, Any]) -> Response | None:
    """Every error is `{"code": ..., "message": ...}`."""
    if isinstance(error, RecursionError):
        error = AssayError("The request is nested too deeply.")
    if isinstance(error, AssayError):
        return Response({"code": error.code, "message": error.message}, STATUS[error.code])
    response = views.exception_handler(error, context)
    if response is not None:
        codes: dict[int, Code | str] = {status: code for code, status in STATUS.items()}
        code = "not_signed_in" if response.status_code == 401 else codes.get(response.status_code)
        detail = error.detail if isinstance(error, exceptions.APIException) else "Not found."
        response.data = {"code": code or "bad_input", "message": _in_words(detail)}
    return response


def _in_words(detail: Any) -> str:
    if isinstance(detail, dict):
        return " ".join(f"{name}: {_in_words(part)}" for name, part in detail.items())
    return " ".join(map(_in_words, detail)) if isinstance(detail, list) else str(detail)


def valid(serializer: type[serializers.Serializer[Any]], request: Request) -> Any:
    given = serializer(data=request.data)
    given.is_valid(raise_exception=True)
    return given.validated_data


class Endpoint(viewsets.GenericViewSet[Any]):
    needs: Mapping[str, Action] = {}
    """By the name of the view's action; "*" for all."""

    def paged(self, rows: Any, serializer: type[serializers.BaseSerializer[Any]]) -> Response:
        page = self.paginate_queryset(rows)
        return self.get_paginated_response(serializer(page, many=True).data)
