"""Between a string's own way of marking variables and a bundle's, which is `{{name}}`."""

import re
from collections.abc import Collection

from methods.core.errors import AssayError
from methods.core.form import WITH_LOGIC, Syntax
from methods.core.template import VARIABLE
from methods.core.wording import shorten
from methods.slots.document import HOLE, hole

NAME = r"[^\W\d][\w.]{0,100}"
FIELD = re.compile(rf"(?<!\{{)\{{({NAME})\}}")
DOLLAR = re.compile(rf"\$\{{({NAME})\}}")
FORMAT = re.compile(rf"\{{\{{|\}}\}}|\{{({NAME})\}}|\{{[^{{}}]*\}}?|\}}")
JINJA = re.compile(rf"\{{%-?\s*(?:if|for|set|raw|macro|include|extends)\b|\{{\{{-?\s*{NAME}\s*[|[]")
MARKS: dict[Syntax, tuple[re.Pattern[str], str]] = {
    "replace": (FIELD, "{%s}"),
    "fields": (FIELD, "{%s}"),
    "format": (FIELD, "{%s}"),
    "dollar": (DOLLAR, "${%s}"),
}


def likely_syntax(value: str, in_python: bool) -> Syntax:
    """For a string whose filling is out of sight."""
    if JINJA.search(value):
        return "jinja"
    if DOLLAR.search(value) and not in_python:
        return "dollar"
    if not FIELD.search(value) or HOLE.search(value):
        return "plain"
    others = {found[0] for found in FORMAT.finditer(value) if not found[1]}
    if others - {"{{", "}}"}:
        return "replace"
    return "format" if others or in_python else "fields"


def as_slot_text(value: str, syntax: Syntax) -> str:
    if syntax in WITH_LOGIC and HOLE.search(value):
        raise AssayError("a template that the code also fills cannot be rendered")
    if syntax == "format":
        value = FORMAT.sub(_unformatted, value)
    elif syntax in MARKS:
        value = MARKS[syntax][0].sub(lambda found: hole(found[1]), value)
    return HOLE.sub(r"{{\1}}", value)


def _unformatted(found: re.Match[str]) -> str:
    if not found[1] and found[0] not in ("{{", "}}"):
        raise AssayError(
            f"`{shorten(found[0], 60)}` is not a field with a plain name, such as {{ticket}}"
        )
    return hole(found[1]) if found[1] else found[0][0]


def as_value(text: str, syntax: Syntax, holes: Collection[str] = ()) -> str:
    """The string that the program must hold. `holes` are the names of its own expressions."""
    if syntax in WITH_LOGIC:
        return text
    parts = VARIABLE.split(text)
    if syntax == "format":
        parts[::2] = (part.replace("{", "{{").replace("}", "}}") for part in parts[::2])
    mark = MARKS[syntax][1] if syntax in MARKS else None
    parts[1::2] = (
        hole(name) if name in holes else mark % name if mark else found[0]
        for name, found in zip(parts[1::2], VARIABLE.finditer(text), strict=True)
    )
    return "".join(parts)
