from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.accounts.roles import require
from labapp.api.base import Endpoint, valid
from labapp.lifecycle.erasing import delete_and_purge, erase_runs
from labapp.lifecycle.text_search import find_holders
from labapp.runs.models import Purge, Run, find_run


class Removal(s.Serializer[Any]):
    notes = s.ListField(child=s.CharField(), help_text="What went, and what stays.")
    finished = s.BooleanField(
        required=False, help_text="False while some bytes are still on disk. They go by themselves."
    )


def _removal(notes: list[str]) -> Response:
    return Response({"notes": notes, "finished": not Purge.objects.exists()})


class Erasable(Endpoint):
    @extend_schema(responses={200: Removal})
    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a run that was never applied."""
        admin = require(request.user, "administer")
        return _removal(delete_and_purge(find_run(pk), admin))

    @extend_schema(request=None, responses=Removal)
    @action(detail=True, methods=["post"])
    def erase(self, request: Request, pk: str) -> Response:
        """Remove its cases and replies for good. Its hashes, verdict, look and spend stay."""
        return _removal(erase_runs([find_run(pk)], require(request.user, "administer")))


class Sought(s.Serializer[Any]):
    text = s.CharField()


class HolderObject(s.Serializer[Any]):
    kind = s.CharField()
    name = s.CharField()
    remedy = s.CharField()


class Holders(Endpoint):
    queryset = Run.objects.none()
    pagination_class = None

    @extend_schema(request=Sought, responses={200: HolderObject(many=True)})
    def create(self, request: Request) -> Response:
        """What holds a text. It is posted so that no log of addresses records it."""
        return Response(HolderObject(find_holders(valid(Sought, request)["text"]), many=True).data)
