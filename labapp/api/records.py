"""Claims, the audit log, and the methods on offer."""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.api import serializers as shapes
from labapp.api.base import Endpoint
from labapp.base.audit.models import Entry
from labapp.claims.models import Claim
from labapp.web.filters import ClaimFilter
from methods.core.registry import METHODS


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
