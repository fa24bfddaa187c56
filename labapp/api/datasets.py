from typing import Any

from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, parsers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.api import serializers as shapes
from labapp.api.base import Endpoint, valid
from labapp.datasets.models import Upload, Version
from labapp.datasets.reading import Reading
from labapp.datasets.splits import Ratios
from labapp.datasets.versions import preview, receive, split_upload, table_of, visible_sample
from labapp.protocols.looks import looks_at
from methods.core.settings import validate


class VersionObject(shapes.VersionObject):
    def to_representation(self, instance: Version) -> dict[str, Any]:
        return super().to_representation(instance) | {"sample": visible_sample(instance)}


class Uploads(mixins.DestroyModelMixin, Endpoint):
    """Your files that are not split yet."""

    queryset = Upload.objects.all()
    serializer_class = shapes.Preview
    parser_classes = [parsers.JSONParser, parsers.MultiPartParser]
    needs = {"*": "run"}

    def get_queryset(self) -> QuerySet[Upload]:
        return Upload.objects.filter(uploader=self.request.user.pk)

    @extend_schema(
        request={"multipart/form-data": shapes.NewUpload}, responses={201: OpenApiTypes.OBJECT}
    )
    def create(self, request: Request) -> Response:
        upload = receive(request.user, **valid(shapes.NewUpload, request))
        return Response({"id": upload.pk, "name": upload.name}, 201)

    @extend_schema(parameters=[OpenApiParameter("encoding"), OpenApiParameter("sheet")])
    def retrieve(self, request: Request, pk: str) -> Response:
        table = table_of(self.get_object(), validate(Reading, request.query_params.dict()))
        return Response(
            {"columns": table.columns, "cases": len(table.rows), "rows": preview(table)}
        )

    @extend_schema(request=shapes.SplitRequest, responses={201: VersionObject})
    @action(detail=True, methods=["post"])
    def split(self, request: Request, pk: str) -> Response:
        """Turn it into a version of a data set."""
        settings = valid(shapes.SplitRequest, request)
        ratios = validate(Ratios, settings.pop("split"), "split")
        version = split_upload(self.get_object(), validate(Reading, settings), ratios)
        return Response(VersionObject(version).data, 201)


class Datasets(mixins.ListModelMixin, Endpoint):
    queryset = Version.objects.defer("heldout_hashes")
    serializer_class = VersionObject
    filterset_fields = ["name"]

    def retrieve(self, request: Request, pk: str) -> Response:
        """Also gives `looks`: how often its held-out cases have been looked at."""
        looks = looks_at(version := self.get_object())
        met = {"looks": looks.number, "heldout_cases_met": looks.cases_met}
        return Response({**VersionObject(version).data, **met})
