"""Registered models."""

from copy import copy
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.api.catalog import Catalog
from labapp.base.lookup import as_refusal
from labapp.catalog.configuring import configure
from labapp.catalog.models import LanguageModel, listed_models
from labapp.catalog.validators import validate_long_prompt_prices
from labapp.providers.probe import probe


class ModelObject(s.ModelSerializer[LanguageModel]):
    fingerprint = s.CharField(source="spec.fingerprint", read_only=True)
    cache_marks = s.BooleanField(required=False, allow_null=True)
    long_prompt_prices = s.DictField(
        required=False, allow_null=True, validators=[validate_long_prompt_prices]
    )

    class Meta:
        model = LanguageModel
        exclude = ["id", "identity", "set_by", "rerouted"]
        extra_kwargs = {"base_url": {"required": False}}

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        model = copy(self.instance) or LanguageModel()
        if self.instance and not self.partial:  # A PUT repeats much that nobody chose.
            attrs = {name: value for name, value in attrs.items() if value != getattr(model, name)}
        configure(model, attrs)
        with as_refusal():
            model.clean()
        fields = LanguageModel._meta.fields
        return {field.name: getattr(model, field.name) for field in fields if not field.primary_key}


class FindingObject(s.Serializer[Any]):
    name = s.CharField()
    passed = s.BooleanField()
    detail = s.CharField()


class Models(Catalog):
    queryset = listed_models()
    serializer_class = ModelObject

    @extend_schema(request=None, responses=FindingObject(many=True))
    @action(detail=True, methods=["post"], pagination_class=None)
    def check(self, request: Request, name: str) -> Response:
        """Probe the endpoint, with three small calls."""
        return Response(FindingObject(probe(self.get_object()), many=True).data)
