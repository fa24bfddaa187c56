"""Between a string's own way of marking variables and a bundle's, which is `{{name}}`."""

import re
from collections.abc import Collection
from functools import partial

from methods.core.errors import AssayError
from methods.core.escaping import ESCAPINGS, NAME, Escaping, field_name
from methods.core.form import WITH_LOGIC, Syntax
from methods.core.strings.document import HOLE, hole
from methods.core.template import VARIABLE
from methods.core.wording import shorten

FIELD = re.compile(rf"(?<!\{{)\{{({NAME})\}}")
DOLLAR = re.compile(rf"\$\{{({NAME})\}}")
FORMAT = ESCAPINGS["format"].token
DOUBLED_JSON = re.compile(r'\{\{\s*"')
JINJA = re.compile(rf"\{{%-?\s*(?:if|for|set|raw|macro|include|extends)\b|\{{\{{-?\s*{NAME}\s*[|[]")
MARKS: dict[str, tuple[re.Pattern[str], str]] = {
    "replace": (FIELD, "{%s}"),
    "fields": (FIELD, "{%s}"),
    "dollar": (DOLLAR, "${%s}"),
    **{syntax: (each.token, each.field) for syntax, each in ESCAPINGS.items()},
}


def likely_syntax(value: str, in_python: bool) -> Syntax:
    """For a string whose filling is out of sight."""
    if JINJA.search(value):
        return "jinja"
    if DOLLAR.search(value) and not in_python:
        return "dollar"
    others = {found[0] for found in FORMAT.finditer(value) if not found[1]}
    is_escaped = (
        DOUBLED_JSON.search(value) and others == {"{{", "}}"} and not VARIABLE.search(value)
    )
    if not (FIELD.search(value) or is_escaped) or HOLE.search(value):
        return "plain"
    if others - {"{{", "}}"}:
        return "replace"
    return "format" if others or in_python else "fields"


def as_slot_text(value: str, syntax: Syntax) -> str:
    if syntax in WITH_LOGIC and HOLE.search(value):
        raise AssayError("a template that the code also fills cannot be rendered")
    if escaping := ESCAPINGS.get(syntax):
        value = escaping.token.sub(partial(_unescaped, escaping), value)
    elif syntax in MARKS:
        value = MARKS[syntax][0].sub(lambda found: hole(found[1]), value)
    return HOLE.sub(r"{{\1}}", value)


def _unescaped(escaping: Escaping, found: re.Match[str]) -> str:
    if name := field_name(found):
        return hole(name)
    if not escaping.is_doubled(found[0]):
        raise AssayError(
            f"`{shorten(found[0], 60)}` is not a field with a plain name, such as "
            f"{escaping.field % 'ticket'}"
        )
    return found[0][0]


def with_usual_fields(value: str, syntax: Syntax) -> str:
    """Each field as `as_value` writes it, since `$name` and `${name}` are the same."""
    if not (escaping := ESCAPINGS.get(syntax)):
        return value
    return escaping.token.sub(
        lambda found: escaping.field % name if (name := field_name(found)) else found[0], value
    )


def as_value(text: str, syntax: Syntax, holes: Collection[str] = ()) -> str:
    """The string that the program must hold. `holes` are the names of its own expressions."""
    if syntax in WITH_LOGIC:
        return text
    parts = VARIABLE.split(text)
    if escaping := ESCAPINGS.get(syntax):
        parts[::2] = map(escaping.doubled, parts[::2])
    mark = MARKS[syntax][1] if syntax in MARKS else None
    parts[1::2] = (
        hole(name) if name in holes else mark % name if mark else found[0]
        for name, found in zip(parts[1::2], VARIABLE.finditer(text), strict=True)
    )
    return "".join(parts)
