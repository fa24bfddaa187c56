from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import parsers
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.api.base import Endpoint, valid
from labapp.api.serializers import Binary
from labapp.protocols import uploaded


class OptionFile(s.Serializer[Any]):
    file = Binary(write_only=True)
    name = s.CharField(read_only=True, help_text="To put in a protocol, in place of a path.")


class Files(Endpoint):
    """Files that a protocol's options name, such as a corpus."""

    serializer_class = OptionFile
    parser_classes = [parsers.MultiPartParser]
    needs = {"*": "run"}

    @extend_schema(responses={201: OptionFile})
    def create(self, request: Request) -> Response:
        return Response({"name": uploaded.keep(valid(OptionFile, request)["file"])}, 201)
