from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.api.base import Endpoint, valid
from labapp.labels.labelling import Standing, give_labels, open_pairs
from labapp.labels.models import BlindPair, Choice
from labapp.runs.models import find_run


class WaitingPair(s.ModelSerializer[BlindPair]):
    pair = s.CharField(source="name")

    class Meta:
        model = BlindPair
        fields = ["pair", "input", "left", "right"]


class Choices(s.Serializer[Any]):
    choices = s.DictField(child=s.ChoiceField(Choice.values), help_text="By pair.")


class LabelsSoFar(s.Serializer[Any]):
    pairs = s.IntegerField()
    left = s.IntegerField(help_text="Those with no label yet. At 0, resume the run.")
    agreement = s.FloatField(source="so_far.agreement", allow_null=True)


class Labelled(Endpoint):
    @extend_schema(responses=WaitingPair(many=True))
    @action(detail=True, filterset_class=None)
    def pairs(self, request: Request, pk: str) -> Response:
        """The blind pairs that wait for people."""
        return self.paged(open_pairs(find_run(pk)), WaitingPair)

    @extend_schema(request=Choices, responses=LabelsSoFar)
    @action(detail=True, methods=["post"])
    def labels(self, request: Request, pk: str) -> Response:
        """Record your choices, all or none."""
        give_labels(run := find_run(pk), request.user, valid(Choices, request)["choices"])
        return Response(LabelsSoFar(Standing.of(run)).data)
