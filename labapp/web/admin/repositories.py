from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from labapp.catalog.models import Repository


@admin.register(Repository)
class RepositoryAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["name", "path", "second_person"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # Frozen protocols and approved changes know it by its name.
        return ["name"] if obj else []
