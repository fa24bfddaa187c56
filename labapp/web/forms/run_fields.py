"""The new-run form's fields. Nearly each is one key of a protocol, and is named after it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from django import forms
from pydantic import BaseModel, ValidationError

from labapp.catalog.models import Repository
from labapp.datasets.columns import Columns
from labapp.datasets.models import Version
from labapp.datasets.reading import Reading
from labapp.datasets.splits import Ratios
from labapp.inboxes.models import Inbox
from labapp.protocols.schema import Baseline, Data, Draft, Protocol
from labapp.web.advice import for_a_page
from labapp.web.forms.documents import Path
from labapp.web.forms.settings_fields import (
    Choice,
    LinesField,
    PairsField,
    TextField,
    UploadInput,
    field_for,
    lines,
)
from labapp.web.setting_names import KINDS, title_of
from methods.core import roles
from methods.core.errors import AssayError
from methods.core.framework.balance import BalancesCases
from methods.core.framework.optional import CallsApplication, HoldsConversations
from methods.core.registry import MEASURING_METHOD, WRITTEN_METHOD
from methods.core.request_settings import RequestSettings
from methods.core.spend import Budget
from methods.core.stats.decision import Decision
from methods.core.stats.guardrails import Guardrail

Fields = dict[str, TextField]
VERSIONS_OFFERED = 100
SET_BY_ASSAY = ("name", "version", "location", "source_sha256")
OF_A_TASK_SET_BY_ASSAY = (*SET_BY_ASSAY, "request", "has_user", "closing_prompt")
# Changing one of these brings other fields, so the form is drawn again.
REDRAWS = {"hx-post": ""}
CHOOSE_SCORER = ("", "Let Assay choose")
USUAL_ROLES = (roles.OPTIMIZER, "judge", roles.FALLBACK, roles.GATEWAY, roles.EMBEDDER)
KEYS = {
    "target": "models.target",
    "repo": "baseline.repo",
    "paths": "baseline.files",
    "text": "baseline.text",
    "tools": "baseline.tools",
    "tools_text": "baseline.tools",
    "draft": "candidate.text",
    "other_models": "candidate.model",
    "dataset": "data.dataset",
}
"""Of the fields with a short name. In the name of any other, a hyphen stands for a key's dot."""


def key_of(name: str) -> str:
    return KEYS.get(name) or name.replace("-", ".")


def path_of(name: str) -> Path:
    return (name, "name") if name in ("scorer", "task") else tuple(key_of(name).split("."))


def settings_of(model: type[BaseModel], prefix: str, skip: Collection[str] = ()) -> Fields:
    fields = model.model_fields.items()
    return {f"{prefix}-{name}": field_for(info) for name, info in fields if name not in skip}


def some_of(model: type[BaseModel], prefix: str, *names: str) -> Fields:
    return {prefix + name: field_for(model.model_fields[name]) for name in names}


def installed(section: str, name: str) -> Any:
    """None for one that is unknown or broken. The plan says which."""
    with suppress(AssayError):
        return KINDS[section].get(name)
    return None


def described(section: str, fits: Callable[[Any], bool] = bool) -> Iterator[tuple[str, str]]:
    for name in KINDS[section]:
        if (kind := installed(section, name)) and fits(kind):
            does = for_a_page((kind.__doc__ or "").strip().partition("\n")[0])
            title = title_of(name, kind)
            known_as = "" if title.casefold() == name.replace("_", " ") else f" ({name})"
            yield name, f"{title}{known_as} – {does}"


def _choice(*choices: tuple[str, str], wide: bool = False) -> TextField:
    return TextField(widget=Choice(REDRAWS | ({"class": "whole"} if wide else {}), choices))


def model_field(kind: type[TextField] = TextField) -> TextField:
    return kind(widget=forms.TextInput({"list": "models"}))


def method_choice(usual: str) -> TextField:
    searches = described("method", lambda m: m.name not in (WRITTEN_METHOD, MEASURING_METHOD))
    return _choice(("", usual), *searches, wide=True)


def task_fields(name: str, offers_choice: bool) -> Fields:
    def reads_tables(task: type) -> bool:
        has_rows = issubclass(task, HoldsConversations | BalancesCases)
        return has_rows and not issubclass(task, CallsApplication)

    choice = _choice(("", "One reply to each case"), *described("task", reads_tables), wide=True)
    fields = {"task": choice} if offers_choice else {}
    if task := installed("task", name):
        fields |= settings_of(task, "task", OF_A_TASK_SET_BY_ASSAY)
        if "task-user_prompt" in fields:
            fields["task-user_prompt"].widget = lines(2)
            fields[f"models-{roles.USER}"] = model_field()
    return fields


def prompt_fields(in_repository: bool) -> Fields:
    names = Repository.objects.values_list("name", flat=True)
    fields = {
        "repo": _choice(
            *((name, f"In the repository {name}") for name in names), ("", "I paste it")
        )
    }
    if in_repository:
        fields |= {"paths": LinesField(), "tools": TextField()}
        fields |= some_of(Baseline, "baseline-", "ref", "model")
    else:
        fields |= {"text": TextField(widget=lines(6), strip=False)}
        fields |= {"tools_text": TextField(widget=lines(3), strip=False)}
    fields |= {"baseline-values": PairsField(), "baseline-protected": LinesField()}
    fields |= {"baseline-change": LinesField(), "baseline-roles": PairsField()}
    fields |= some_of(Baseline, "baseline-", "template", "max_bytes")
    fields["baseline-template"].widget = forms.TextInput({"placeholder": "Found from the code"})
    return fields


def draft_fields(in_repository: bool) -> Fields:
    others = some_of(Draft, "candidate-", *(["ref"] if in_repository else []), "whole")
    return {"draft": TextField(widget=lines(6), strip=False), **others}


def case_fields(from_a_file: bool) -> Fields:
    versions = Version.objects.only("name", "sha256")[:VERSIONS_OFFERED]
    inboxes = Inbox.objects.filter(rows__gt=0).values_list("name", flat=True)
    saved = [(name, name) for name in (*inboxes, *map(str, versions))]
    fields = {"dataset": _choice(("", "I upload a file"), *saved)}
    if from_a_file:
        fields |= {"data-file": TextField(widget=UploadInput)}
        fields |= settings_of(Columns, "data-columns") | settings_of(Ratios, "data-split")
        fields |= settings_of(Reading, "data", ["columns"])
        for share in Ratios.model_fields:  # The goal has its own.
            fields[f"data-split-{share}"].widget.attrs.pop("placeholder")
    return fields | some_of(Data, "data-", "unanswered", "duplicates", "failure_kinds", "protocol")


def scorer_fields(name: str) -> Fields:
    fields = {"scorer": _choice(CHOOSE_SCORER, *described("scorer"), wide=True)}
    scorer = installed("scorer", name)
    return fields | (settings_of(scorer, "scorer", SET_BY_ASSAY) if scorer else {})


def rule_fields(guardrails: int) -> Fields:
    fields = settings_of(RequestSettings, "request")
    fields |= settings_of(Decision, "decision", SET_BY_ASSAY)
    objective: Any = fields["decision-objective"].widget
    usual = ("", "quality, or cost if it aims to save")
    objective.choices = [usual, ("quality", "quality"), *objective.choices[1:]]
    for row in range(guardrails):
        fields |= settings_of(Guardrail, f"guardrails-{row}")
        fields[f"guardrails-{row}-check"].widget.attrs |= REDRAWS | {"class": "whole"}
    return fields | some_of(Protocol, "", "aa", "stop_after")


def common_fields(method: Any) -> Fields:
    method_roles: set[str] = set()
    with suppress(ValidationError, AssayError):  # One that needs options has no usual roles.
        method_roles = method().roles() if method else set()
    fields = {"question": TextField(widget=forms.TextInput({"class": "whole"}))}
    others = dict.fromkeys([*USUAL_ROLES, *sorted(method_roles - {roles.TARGET})])
    fields |= {f"models-{role}": model_field() for role in others}
    return fields | settings_of(Budget, "budget") | some_of(Protocol, "", "seed", "reuse")


def has_one_choice(field: forms.Field) -> bool:
    return isinstance(field.widget, Choice) and len(list(field.widget.choices)) == 1
