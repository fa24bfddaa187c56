from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from labapp.catalog.models import Fingerprint, LanguageModel
from labapp.journal.probe import probe
from labapp.web.admin.records import ReadOnly
from methods.core.canonical import canonical


class FingerprintHistory(ReadOnly, admin.TabularInline):  # type: ignore[type-arg]
    model = Fingerprint
    fields = readonly_fields = ("since", "fingerprint", "settings")
    verbose_name_plural = "Fingerprint history"

    def fingerprint(self, row: Fingerprint) -> str:
        return str(row)

    def settings(self, row: Fingerprint) -> str:
        facts = {name: row.spec[name] for name in ("provider", "model", "revision")}
        return ", ".join(f"{k} {canonical(v)}" for k, v in (facts | row.spec["generation"]).items())


@admin.register(LanguageModel)
class LanguageModelAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["name", "model", "base_url", "input_price", "output_price", "fingerprint"]
    inlines = [FingerprintHistory]
    fieldsets = [
        (None, {"fields": ["name", "base_url", "application", "api_key_env", "model", "revision"]}),
        ("Prices", {"fields": ["input_price", "output_price"]}),
        (
            "Generation",
            {
                "description": "A change here makes a new fingerprint. Earlier runs keep theirs.",
                "fields": [
                    *("max_output_tokens", "output_cap_parameter", "temperature", "send_seed"),
                    *("json_schema", "tools", "extra_body"),
                ],
            },
        ),
        ("Calling", {"fields": ["expected_name", "timeout", "retries"]}),
        ("Limits", {"fields": ["concurrency", "requests_per_minute", "monthly_usd"]}),
    ]

    def fingerprint(self, model: LanguageModel) -> str:
        return model.spec().fingerprint[:12]

    def response_add(self, request: HttpRequest, obj: Any, *args: Any) -> HttpResponse:
        return self._checked(request, obj) or super().response_add(request, obj, *args)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        return self._checked(request, obj) or super().response_change(request, obj)

    def _checked(self, request: HttpRequest, model: LanguageModel) -> HttpResponse | None:
        if "_check" not in request.POST:
            return None
        # After the commit: a slow endpoint must not hold the database's write lock.
        transaction.on_commit(lambda: self._report(request, model))
        return HttpResponseRedirect(reverse("admin:catalog_languagemodel_change", args=[model.pk]))

    def _report(self, request: HttpRequest, model: LanguageModel) -> None:
        for finding in probe(model):
            level = messages.SUCCESS if finding.passed else messages.ERROR
            self.message_user(request, f"{finding.name}: {finding.detail}", level)
