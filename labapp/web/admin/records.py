"""The admin's title, and the frozen records that it shows but cannot change."""

from django.contrib import admin
from django.http import HttpRequest

from labapp.approvals.models import Review
from labapp.base.audit.models import Entry
from labapp.protocols.models import FrozenProtocol, Look
from labapp.runs.models import Run

admin.site.site_header = admin.site.site_title = "Assay admin"
admin.site.index_title = "Models, repositories and users"


class ReadOnly:
    """For the admin of a record that is frozen."""

    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission


class Frozen(ReadOnly, admin.ModelAdmin):  # type: ignore[type-arg]
    pass


admin.site.register(FrozenProtocol, Frozen, list_display=["sha256", "frozen_at"])
admin.site.register(Look, Frozen, list_display=["run_id", "number", "at"])
admin.site.register(Run, Frozen, list_display=["id", "question", "method", "status", "verdict"])
admin.site.register(Review, Frozen, list_display=["change", "reviewer", "approved", "at"])
admin.site.register(Entry, Frozen, list_display=["at", "actor", "action", "subject"])
