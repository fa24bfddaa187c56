from copy import copy
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import JSONField, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from labapp.accounts.roles import require
from labapp.base.audit.models import logging_rules
from labapp.catalog.configuring import configure
from labapp.catalog.models import PRICES, Fingerprint, LanguageModel, Repository, listed_models
from labapp.catalog.prices import describe_prices
from labapp.providers.advice import Fields
from labapp.providers.probe import probe
from labapp.web.admin.records import ReadOnly
from labapp.web.advice import for_a_page
from methods.core.canonical import canonical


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


class FingerprintHistory(ReadOnly, admin.TabularInline):  # type: ignore[type-arg]
    model = Fingerprint
    fields = readonly_fields = ("since", "fingerprint", "settings")
    verbose_name_plural = "Fingerprint history"
    classes = ["collapse"]

    def fingerprint(self, row: Fingerprint) -> str:
        return str(row)

    def settings(self, row: Fingerprint) -> str:
        if not row.spec:  # The blank row of a form that is drawn again.
            return ""
        facts = {name: row.spec[name] for name in ("provider", "model", "revision")}
        return ", ".join(f"{k} {canonical(v)}" for k, v in (facts | row.spec["generation"]).items())


class JsonField(forms.JSONField):
    def prepare_value(self, value: Any) -> str:
        """Half of a character, which no page can hold, is shown as it was typed."""
        return str(super().prepare_value(value)).encode(errors="backslashreplace").decode()


class ModelForm(forms.ModelForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            if isinstance(field.widget, forms.Textarea):
                field.widget.attrs["rows"] = 2
        for name in self.fields.keys() & {"base_url", "api"}:
            self.fields[name].required = False

    def add_error(self, field: str | None, error: Any) -> None:
        super().add_error(field, error)
        for errors in self.errors.values():
            errors.data = list(map(for_a_page, map(str, errors)))

    def clean(self) -> dict[str, Any]:
        """What was left as it was counts as not chosen, so the provider may fill it in."""
        super().clean()  # Without it, Django does not check that the name is free.
        given = {n: self.cleaned_data[n] for n in self.changed_data if n in self.cleaned_data}
        if not given.get("api"):
            given.pop("api", None)
        configure(model := copy(self.instance), given)
        self.instance.set_by, self.instance.prices_date = model.set_by, model.prices_date
        return {name: getattr(model, name) for name in self.cleaned_data}


@admin.register(LanguageModel)
class LanguageModelAdmin(LogsRules):
    list_display = ["name", "model", "base_url", "input_price", "output_price", "fingerprint"]
    form = ModelForm
    formfield_overrides = {JSONField: {"form_class": JsonField}}
    readonly_fields = ["in_effect"]
    inlines = [FingerprintHistory]
    fieldsets = [
        (
            None,
            {
                "description": "A provider fills in all the rest. For any other server, leave it "
                "empty and give the base URL under Endpoint.",
                "fields": ["provider", "model", "api_key_env", "name"],
            },
        ),
        (
            "Endpoint",
            {"classes": ["collapse"], "fields": ["base_url", "api", "application", "revision"]},
        ),
        (
            "Prices",
            {"classes": ["collapse"], "fields": ["in_effect", *PRICES, "long_prompt_prices"]},
        ),
        (
            "Generation",
            {
                "classes": ["collapse"],
                "description": "A change here makes a new fingerprint. Earlier runs keep theirs.",
                "fields": [
                    *("max_output_tokens", "output_cap_parameter", "temperature", "send_seed"),
                    *("json_schema", "tools", "cache_marks", "extra_body"),
                ],
            },
        ),
        (
            "Calling",
            {
                "classes": ["collapse"],
                "fields": [
                    *("expected_name", "timeout", "stream", "retries"),
                    *("headers", "query", "check_prompt_tokens"),
                ],
            },
        ),
        (
            "Limits",
            {
                "classes": ["collapse"],
                "fields": ["concurrency", "requests_per_minute", "monthly_usd"],
            },
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[LanguageModel]:
        return listed_models()

    def fingerprint(self, model: LanguageModel) -> str:
        return model.spec().fingerprint[:12]

    def in_effect(self, model: LanguageModel) -> str:
        if not model.pk:
            return "A provider's are filled in when you save."
        return for_a_page(describe_prices(model))

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if obj.provider and {"provider", "model"} & set(form.changed_data):
            self.message_user(request, for_a_page(describe_prices(obj)))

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
        for finding in probe(model, Fields):
            level = messages.SUCCESS if finding.passed else messages.ERROR
            self.message_user(request, f"{finding.name}: {finding.detail}", level)


@admin.register(Repository)
class RepositoryAdmin(LogsRules):
    list_display = ["name", "location", "second_person"]
