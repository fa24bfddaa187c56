from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.api.base import Endpoint
from labapp.extensions.repository.models import MinedCommit, Mining


class MiningObject(s.ModelSerializer[Mining]):
    repository = s.CharField(source="repository.name")
    summary = s.SerializerMethodField()

    class Meta:
        model = Mining
        fields = ["id", "repository", "recipe", "started", "summary"]

    def get_summary(self, mining: Mining) -> str:
        return mining.summary(mining.rows())


class MinedCommitObject(s.ModelSerializer[MinedCommit]):
    split = s.CharField(help_text="Empty until the tasks are written.")

    class Meta:
        model = MinedCommit
        fields = ["sha", "subject", "dropped", "detail", "tests", "seconds", "split"]


class Minings(Endpoint):
    """What `assay tasks mine` has found in each repository's history."""

    queryset = Mining.objects.select_related("repository")

    @extend_schema(responses=MiningObject(many=True))
    def list(self, request: Request) -> Response:
        return self.paged(self.get_queryset(), MiningObject)

    @extend_schema(responses=MinedCommitObject(many=True))
    @action(detail=True)
    def commits(self, request: Request, pk: str) -> Response:
        """Those checked so far, newest first."""
        return self.paged(self.get_object().rows(), MinedCommitObject)


ENDPOINTS = [Minings]
