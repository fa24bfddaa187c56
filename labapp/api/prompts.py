from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.api.base import Endpoint
from labapp.catalog.models import Repository, find_repository
from labapp.lifecycle.history import history_of, tested_prompts


class TestedPromptObject(s.Serializer[Any]):
    repository = s.CharField()
    path = s.CharField()
    runs = s.IntegerField()
    last = s.DateTimeField()


class PromptVersionObject(s.Serializer[Any]):
    commit = s.CharField()
    at = s.DateTimeField()
    author = s.CharField()
    subject = s.CharField()
    runs = s.ListField(child=s.CharField(), help_text="Those that had it as their baseline.")
    change = s.CharField(source="made_by.change_id", allow_null=True, help_text="That made it.")


class Prompts(Endpoint):
    """The prompts in repositories that a run has tested."""

    queryset = Repository.objects.none()

    @extend_schema(responses=TestedPromptObject(many=True))
    def list(self, request: Request) -> Response:
        return self.paged(tested_prompts(), TestedPromptObject)

    @extend_schema(
        responses=PromptVersionObject(many=True),
        parameters=[OpenApiParameter(key, required=True) for key in ("repository", "path")],
    )
    @action(detail=False)
    def history(self, request: Request) -> Response:
        """One prompt's versions, newest first."""
        repository, path = (request.query_params.get(key, "") for key in ("repository", "path"))
        versions = history_of(find_repository(repository), path).versions
        return self.paged(versions, PromptVersionObject)
