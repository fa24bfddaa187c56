"""Form fields for settings. Each reads what is typed, and spells a value as one would type it.

They can be made from a pydantic model, so that a method's options need no form of their own.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args, get_origin

import yaml
from django import forms
from django.utils.html import format_html
from django.utils.safestring import SafeString
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from labapp.lifecycle.drafting import as_yaml
from labapp.web.advice import for_a_page
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.settings import NAMES_A_FILE, read_yaml

UPLOAD = "upload-"
WORDS = {"true": "yes", "false": "no", "drop": "leave out", "refuse": "refuse to run"}


def lines(rows: int) -> forms.Textarea:
    return forms.Textarea({"class": "mono", "rows": rows})


class TextField(forms.CharField):
    """Empty means the default, and the protocol's own checks do the checking."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(required=False, **settings)

    def to_python(self, value: Any) -> str:
        text = (super().to_python(value) or "").replace("\r\n", "\n")
        return text if text.strip() else ""

    def spellings(self, value: Json) -> list[str]:
        return [written(value)]

    def spelled(self, value: Json) -> str | None:
        """What to type for exactly this value. None if nothing would give it."""
        # A browser changes line ends, and no page can hold half of a character.
        unfit = "[\r\ud800-\udfff]" + ("" if isinstance(self.widget, forms.Textarea) else "|\n")
        with suppress(forms.ValidationError, ValueError):
            for text in self.spellings(value):
                if text and not re.search(unfit, text) and self.clean(text) == value:
                    return text
        return None


class LinesField(TextField):
    widget: Any = lines(2)
    separator = "\n"

    def clean(self, value: Any) -> Json:
        items = map(str.strip, super().clean(value).split(self.separator.strip(" ")))
        return list(filter(None, items)) or None

    def spellings(self, value: Json) -> list[str]:
        return [self.separator.join(map(str, value))] if isinstance(value, list) else []


class NamesField(LinesField):
    separator = ", "


class PairsField(LinesField):
    """A name and its text on each line. The text is taken as it stands."""

    def clean(self, value: Any) -> Json:
        pairs = [line.partition(":") for line in super().clean(value) or ()]
        if not all(name and colon for name, colon, _ in pairs):
            raise forms.ValidationError("Write each line as a name, a colon and its value.")
        return {name.strip(): text.strip() for name, _, text in pairs} or None

    def spellings(self, value: Json) -> list[str]:
        pairs = value.items() if isinstance(value, dict) else ()
        return ["\n".join(f"{name}: {text}" for name, text in pairs)]


class YamlField(TextField):
    """Any value, written as in a protocol file."""

    def spellings(self, value: Json) -> list[str]:
        block = [as_yaml(value).strip()] if isinstance(value, list | dict) else []
        return [*block, written(value), json.dumps(to_jsonable_python(value), ensure_ascii=False)]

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
            '<input type="file" name="{}" aria-label="Upload" hx-post="" {}>',
            UPLOAD + name,
            ("multiple" if self.several else ""),
        )
        return super().render(name, value, attrs, renderer) + chooser


class UploadInput(forms.TextInput):
    """A file that is sent as soon as it is chosen, so that it outlasts Back and a refusal."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        sent = format_html('<p class="small">{} is uploaded.</p>', str(value).rpartition("/")[2])
        chooser = forms.FileInput({"hx-post": ""}).render(UPLOAD + name, None, attrs)
        kept = forms.HiddenInput().render(name, value)
        return format_html("{}{}{}", chooser, kept, sent if value else "")


class Choice(forms.Select):
    """It also offers the value that it is given, which a browser would otherwise replace."""

    def optgroups(self, name: str, value: list[str], attrs: Any = None) -> Any:
        offered = dict(self.choices)
        others = [(each, WORDS.get(each, each)) for each in value if each not in offered]
        self.choices = [*offered.items(), *others]
        return super().optgroups(name, value, attrs)


FIELDS: Mapping[object, type[TextField]] = {
    str: TextField,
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


def _is_nested(annotation: Any) -> bool:
    is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return is_model or get_origin(annotation) is dict or any(map(_is_nested, get_args(annotation)))


def field_for(info: FieldInfo) -> TextField:
    kinds = [kind for kind in get_args(info.annotation) if kind is not type(None)]
    optional = type(None) in get_args(info.annotation) and len(kinds) == 1
    kind = kinds[0] if optional else info.annotation
    kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    default = "" if info.is_required() else written(info.get_default(call_default_factory=True))
    help_text = for_a_page(info.description or "")
    if kind is bool or get_origin(kind) is Literal:
        values = [written(value) for value in ((True, False) if kind is bool else get_args(kind))]
        choices = [("", WORDS.get(default, default) or "not set")]
        choices += [(value, WORDS.get(value, value)) for value in values if value != default]
        return YamlField(widget=Choice(choices=choices), help_text=help_text)
    field = FIELDS.get(get_origin(kind) or kind, YamlField)
    if field is YamlField and str not in kinds and any(get_origin(k) is list for k in kinds):
        field = ListField
    widget: forms.Widget = forms.TextInput({"placeholder": default})
    if _names_a_file(info.annotation):
        widget = PathInput(widget.attrs)
        widget.several = field is ListField
    elif _is_nested(info.annotation):
        widget = lines(4)
    return field(widget=widget, help_text=help_text)
