from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from labapp.accounts.roles import require
from labapp.base.audit.models import logging_rules


class LogsRules(admin.ModelAdmin):  # type: ignore[type-arg]
    """For a model that has `RULES`, whose changes belong in the audit log."""

    def _logging(self, request: HttpRequest) -> Any:
        return logging_rules(require(request.user, "administer"), self.model.objects)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        with self._logging(request):
            super().save_model(request, obj, form, change)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        with self._logging(request):
            super().delete_model(request, obj)

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        with self._logging(request):
            super().delete_queryset(request, queryset)
