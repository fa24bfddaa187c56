from django.contrib import admin

from labapp.catalog.models import Repository
from labapp.web.admin.rules import LogsRules


@admin.register(Repository)
class RepositoryAdmin(LogsRules):
    list_display = ["name", "path", "second_person"]
