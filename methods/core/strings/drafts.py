"""Candidates that people write: a string's new text, or a new version of the file around it."""

import re
from collections.abc import Mapping
from contextlib import suppress

from methods.core.address import is_address, suffix_of
from methods.core.bundle import Bundle, with_typed
from methods.core.errors import AssayError
from methods.core.escaping import with_strays_doubled
from methods.core.form import WITH_LOGIC
from methods.core.strings.fields import as_slot_text
from methods.core.strings.files import held, holders_of
from methods.core.template import VARIABLE


def with_written(baseline: Bundle, texts: Mapping[str, str]) -> Bundle:
    holders = holders_of(baseline)
    inside = held(baseline, {path: texts[path].encode() for path in holders & texts.keys()})
    own = {p: _as_bundles_mark(baseline, p, text) for p, text in texts.items() if p not in holders}
    return with_typed(baseline, {path: data.decode() for path, data in inside.items()} | own)


def _as_bundles_mark(baseline: Bundle, path: str, text: str) -> str:
    """A person may mark variables as their own file does: `{ticket}` or `${ticket}`."""
    syntax = baseline.form(path).syntax
    if not is_address(path) or syntax in WITH_LOGIC:
        return text
    names = VARIABLE.findall(baseline.text(path))
    if not names or set(names) & set(VARIABLE.findall(text)):
        return text
    if syntax in ("percent", "substitute"):
        return as_slot_text(with_strays_doubled(text, syntax), syntax)
    if syntax == "format" or (syntax == "plain" and suffix_of(path) == ".py"):
        with suppress(AssayError):
            return as_slot_text(text, "format")
    dollar = r"\$?" if syntax in ("plain", "dollar") else ""
    return re.sub(rf"{dollar}\{{({'|'.join(map(re.escape, names))})\}}", r"{{\1}}", text)
