"""Claims, the audit log, spend and its caps, and the methods on offer."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.accounts.roles import require
from labapp.accounts.users import find_user
from labapp.api import serializers as shapes
from labapp.api.base import Endpoint, valid
from labapp.base.audit.models import Entry
from labapp.claims.models import Claim
from labapp.limits.caps import set_cap
from labapp.limits.models import Cap
from labapp.limits.spending import PARTS, SpendObject, lines, spend_object
from labapp.web.downloads import spend_download
from labapp.web.filters import ClaimFilter
from methods.core.registry import METHODS

MONTH = OpenApiParameter("month", description="Such as 2026-01. By default, all.")


class Claims(mixins.ListModelMixin, Endpoint):
    queryset = Claim.objects.order_by("-id")
    serializer_class = shapes.ClaimObject
    filterset_class = ClaimFilter


class Log(mixins.ListModelMixin, Endpoint):
    queryset = Entry.objects.all()
    serializer_class = shapes.EntryObject
    filterset_fields = ["actor", "action", "subject"]


class Methods(Endpoint):
    pagination_class = None
    filter_backends = []

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def list(self, request: Request) -> Response:
        """The JSON schema of each method's options."""
        return Response({name: method.model_json_schema() for name, method in METHODS.items()})


class Spend(Endpoint):
    pagination_class = None
    filter_backends = []

    @extend_schema(
        responses={200: resolve_type_hint(SpendObject)},
        parameters=[OpenApiParameter("by", enum=PARTS), MONTH],
    )
    def list(self, request: Request) -> Response:
        """What was spent, deleted runs included."""
        query = request.query_params
        return Response(spend_object(lines(query.get("month", "")), query.get("by", "month")))

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.BINARY}, parameters=[MONTH])
    @action(detail=False)
    def csv(self, request: Request) -> HttpResponse:
        return spend_download(request.query_params.get("month", ""))


class CapObject(s.Serializer[Any]):
    person = s.CharField(allow_null=True, help_text="Null for the team.")
    monthly_usd = s.CharField(allow_null=True, help_text="Null removes it.")


class Caps(mixins.ListModelMixin, Endpoint):
    """The monthly caps of the team and of people. A model's is among its settings."""

    queryset = Cap.objects.select_related("person")
    serializer_class = CapObject

    def create(self, request: Request) -> Response:
        given = valid(CapObject, request)
        person = find_user(given["person"]) if given["person"] else None
        set_cap(person, given["monthly_usd"], require(request.user, "administer"))
        return Response(given, 201)
