"""Python's three ways to fill a string. In each, a special character is written twice."""

import re
from typing import NamedTuple

NAME = r"[^\W\d][\w.]{0,100}"


class Escaping(NamedTuple):
    special: str
    token: re.Pattern[str]
    """A field, a doubled character, or what is neither. Only a field has a group: its name."""
    field: str
    """How to write a field, for `%`."""

    def doubled(self, text: str) -> str:
        return "".join(2 * each if each in self.special else each for each in text)

    def is_doubled(self, token: str) -> bool:
        return len(token) == 2 and token[0] == token[1]


ESCAPINGS = {
    "format": Escaping(
        "{}", re.compile(rf"\{{\{{|\}}\}}|\{{({NAME})\}}|\{{[^{{}}]*\}}?|\}}"), "{%s}"
    ),
    "percent": Escaping("%", re.compile(rf"%%|%\(({NAME})\)s|%(?:\(\w*\))?\w?"), "%%(%s)s"),
    "substitute": Escaping(
        "$", re.compile(r"\$\$|\$\{([A-Za-z_]\w*)\}|\$([A-Za-z_]\w*)|\$", re.ASCII), "${%s}"
    ),
}


def field_name(token: re.Match[str]) -> str | None:
    return token[token.lastindex] if token.lastindex else None


def with_strays_doubled(text: str, syntax: str) -> str:
    """The text, with each special character doubled that is in no field and not doubled yet."""
    if syntax == "format":
        return _with_stray_braces_doubled(text)
    if not (escaping := ESCAPINGS.get(syntax)):
        return text

    def mended(token: re.Match[str]) -> str:
        is_right = field_name(token) or escaping.is_doubled(token[0])
        return token[0] if is_right else escaping.doubled(token[0])

    return escaping.token.sub(mended, text)


def _with_stray_braces_doubled(text: str) -> str:
    """Braces are paired, because the `}}` that ends nested JSON is two strays."""
    token, opened = re.compile(rf"\{{\{{|\{{{NAME}\}}|[{{}}]"), list[str]()
    mended, position = [], 0
    while found := token.search(text, position):
        mended.append(text[position : found.start()])
        position = found.end()
        if found[0] in ("{", "{{"):
            opened.append(found[0])
            mended.append("{{")
        elif found[0] == "}":
            closes_a_stray = bool(opened) and opened.pop() == "{"
            if not closes_a_stray and text.startswith("}", position):
                position += 1
            mended.append("}}")
        else:
            mended.append(found[0])
    return "".join([*mended, text[position:]])
