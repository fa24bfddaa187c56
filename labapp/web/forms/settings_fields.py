"""Form fields made from a pydantic model, so that a method's options need no form of their own."""

import json
import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args, get_origin

import yaml
from django import forms
from django.utils.html import format_html
from django.utils.safestring import SafeString
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.settings import NAMES_A_FILE, read_yaml

UPLOAD = "upload-"


class YamlField(forms.CharField):
    """Any value, written as in a protocol file."""

    def clean(self, value: Any) -> Json:
        text = super().clean(value)
        try:
            return read_yaml(text, "This") if text else None
        except AssayError as error:
            raise forms.ValidationError(error.message) from None


class ListField(YamlField):
    """The brackets may be left out."""

    def to_python(self, value: Any) -> str:
        text = super().to_python(value) or ""
        return text if not text or text.startswith(("[", "{", "- ")) else f"[{text}]"


class NumberField(YamlField):
    """As people write one: 2,000 or $5."""

    def clean(self, value: Any) -> Json:
        text = (value or "").strip().removeprefix("$").strip()
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
            text = text.replace(",", "")
        if text and not re.fullmatch(r"null|[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
            raise forms.ValidationError("Give a number, such as 2000 or 0.5.")
        return super().clean(text)


class PathInput(forms.TextInput):
    """The name of a file, and a way to upload one. Choosing it redraws the form with its name."""

    several = False

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        chooser = format_html(
            '<input type="file" name="{}" aria-label="Upload" hx-post="" '
            'hx-encoding="multipart/form-data" {}>',
            UPLOAD + name,
            ("multiple" if self.several else ""),
        )
        return super().render(name, value, attrs, renderer) + chooser


FIELDS: Mapping[object, type[forms.CharField]] = {
    str: forms.CharField,
    **dict.fromkeys((list, tuple), ListField),
    **dict.fromkeys((int, float, Decimal), NumberField),
}


def _names_a_file(annotation: Any) -> bool:
    return annotation == NAMES_A_FILE or any(map(_names_a_file, get_args(annotation)))


def written(value: object) -> str:
    """A default, as one would type it."""
    value = to_jsonable_python(value)
    if isinstance(value, list | dict):
        return yaml.safe_dump(value, default_flow_style=True, width=1000).strip()
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _field(name: str, info: FieldInfo) -> forms.Field:
    kinds = [kind for kind in get_args(info.annotation) if kind is not type(None)]
    optional = type(None) in get_args(info.annotation) and len(kinds) == 1
    kind = kinds[0] if optional else info.annotation
    kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    default = "" if info.is_required() else written(info.get_default(call_default_factory=True))
    label = name.replace("_", " ").capitalize()
    help_text = (info.description or "").replace("`", "")
    common: dict[str, Any] = {"label": label, "help_text": help_text, "required": False}
    if kind is bool or get_origin(kind) is Literal:
        values = [written(value) for value in ((True, False) if kind is bool else get_args(kind))]
        words = {"true": "yes", "false": "no"}
        choices = [("", words.get(default, default))]
        choices += [(value, words.get(value, value)) for value in values if value != default]
        return YamlField(widget=forms.Select(choices=choices), **common)
    field = FIELDS.get(get_origin(kind) or kind, YamlField)
    if field is YamlField and str not in kinds and any(get_origin(k) is list for k in kinds):
        field = ListField
    widget = forms.TextInput({"placeholder": default})
    if _names_a_file(info.annotation):
        widget = PathInput(widget.attrs)
        widget.several = field is ListField
    return field(widget=widget, **common)


def settings_fields(
    model: type[BaseModel], prefix: str, skip: Collection[str] = ()
) -> dict[str, forms.Field]:
    """All optional: an empty field means the default, and pydantic does the checking."""
    fields = model.model_fields.items()
    return {f"{prefix}-{name}": _field(name, info) for name, info in fields if name not in skip}


def settings_from(cleaned: Mapping[str, Json], prefix: str) -> dict[str, Json]:
    return {
        name.removeprefix(f"{prefix}-"): value
        for name, value in cleaned.items()
        if name.startswith(f"{prefix}-") and value is not None and value != ""
    }
