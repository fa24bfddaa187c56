from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from labapp.extensions.research.models import Capability, LiteratureService, literature_services


@admin.register(Capability)
class CapabilityAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["name", "executable", "checked", "fault"]
    readonly_fields = ["files_sha256", "checked", "fault"]


@admin.register(LiteratureService)
class LiteratureServiceAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """There are always two, so they are edited but never added or deleted."""

    list_display = ["name", "base_url", "api_key_env", "contact"]
    readonly_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[LiteratureService]:
        literature_services()
        return LiteratureService.objects.all()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
