"""The admin's title, and the frozen records that it shows but cannot change."""

from django.contrib import admin

from labapp.approvals.models import Review
from labapp.base.audit.models import Entry
from labapp.protocols.models import FrozenProtocol, Look
from labapp.runs.models import Run
from labapp.web.admin.read_only import ReadOnly

admin.site.site_header = admin.site.site_title = "Assay admin"
admin.site.index_title = "Models, repositories and users"


class Frozen(ReadOnly, admin.ModelAdmin):  # type: ignore[type-arg]
    pass


admin.site.register(FrozenProtocol, Frozen, list_display=["sha256", "frozen_at"])
admin.site.register(Look, Frozen, list_display=["run_id", "number", "at"])
admin.site.register(Run, Frozen, list_display=["id", "question", "method", "status", "verdict"])
admin.site.register(Review, Frozen, list_display=["change", "reviewer", "approved", "at"])
admin.site.register(Entry, Frozen, list_display=["at", "actor", "action", "subject"])
