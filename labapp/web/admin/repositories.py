from django.contrib import admin

from labapp.catalog.models import Repository


@admin.register(Repository)
class RepositoryAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["name", "path", "second_person"]
