"""Whether a change to a prompt is safe, given how the application fills its variables."""

import re
from collections import Counter

from methods.core.address import is_address
from methods.core.bundle import Bundle
from methods.core.escaping import ESCAPINGS
from methods.core.form import WITH_LOGIC
from methods.core.rendering.templates.template import Template
from methods.core.strings.fields import FIELD, as_slot_text, as_value
from methods.core.template import VARIABLE
from methods.core.wording import one_line, shorten

FORMAT_ACCEPTS = re.compile(r"\{\{|\}\}|\{[\w.\[\]]*(?:![rsa])?(?::[^{}]*)?\}")
JINJA_OPENS = re.compile(r"\{[{%#]")
PERCENT_FIELD = re.compile(r"%%|%(?:\(\w+\))?(?:\.\d+)?[sdrif]")
ANSWERS = {
    "format": "`format` if LangChain or str.format fills it",
    "jinja": "`jinja` if Jinja fills it",
    "percent": "`percent` if % fills it",
    "substitute": "`substitute` if string.Template fills it",
}


def moved_variables(baseline: Bundle, candidate: Bundle, path: str) -> list[str]:
    before, after = _kept(Template(baseline, path)), _kept(Template(candidate, path))
    dropped = [f"{path} drops {name}" for name in sorted(before - after)]
    return dropped + [f"{path} invents {name}" for name in sorted(after - before)]


def variable_problems(
    baseline: Bundle, candidate: Bundle, path: str, may_move: bool = False
) -> list[str]:
    """Raises TemplateError for a text that does not parse."""
    old, new = Template(baseline, path), Template(candidate, path)
    problems = [] if may_move else moved_variables(baseline, candidate, path)
    if problems or old.text == new.text or not is_address(path):
        return problems
    text, syntax = new.text, new.form.syntax
    if syntax == "fields" and {"{", "}"} & set(VARIABLE.sub("", text)):
        return [
            f"{path} adds braces, and Assay cannot see whether your application wants them "
            "doubled (say so with baseline.template: format or replace)"
        ]
    if as_slot_text(as_value(text, syntax), syntax) != text:
        return [f"{path} has braces that your application would take for a variable"]
    if new.form.settled(text) != text or candidate.files[path] != text.encode():
        return [f"{path} has blank space that your code would take off"]
    return []


def _kept(template: Template) -> set[str]:
    if template.form.syntax not in WITH_LOGIC and is_address(template.path):
        # These become names in a program, so their spelling counts.
        return {found[0] for found in VARIABLE.finditer(template.text)}
    return {f"{{{{{name}}}}}" for name in template.variables}


def filling_question(baseline: Bundle, candidate: Bundle, path: str) -> str | None:
    """What the user must say before this prompt may change so. None if nothing depends on it."""
    if path not in baseline.unknown_filling:
        return None
    template = Template(baseline, path)
    old, new = (VARIABLE.sub(" ", each.text(path)) for each in (baseline, candidate))
    for syntax, moved in {
        "jinja": _jinja_tags_added(template, old, new),
        "format": _braces_moved(template, old, new),
        "percent": _percents_moved(old, new),
        "substitute": _dollars_moved(template, old, new),
    }.items():
        if moved:
            other = {"plain": "plain", "dollar": "dollar"}.get(template.form.syntax, "replace")
            return (
                f"{path} adds or drops `{shorten(one_line(moved[0]), 40)}`, and Assay cannot see "
                "how your application fills that text. Say so with baseline.template: "
                f"{ANSWERS[syntax]}, or `{other}` if such characters are only text there"
            )
    return None


def _has_double_brace_variables(template: Template) -> bool:
    return template.form.syntax == "plain" and bool(template.variables)


def _jinja_tags_added(template: Template, old: str, new: str) -> list[str]:
    if not _has_double_brace_variables(template):
        return []
    return list(Counter(JINJA_OPENS.findall(new)) - Counter(JINJA_OPENS.findall(old)))


def _braces_moved(template: Template, old: str, new: str) -> list[str]:
    before, after = _tokens("format", old), _tokens("format", new)
    # If str.format filled today's text, it would fail on these, or leave the variables unfilled.
    if _has_double_brace_variables(template) or not all(map(FORMAT_ACCEPTS.fullmatch, before)):
        return []
    return [*(after - before), *filter(FIELD.fullmatch, before - after)]


def _percents_moved(old: str, new: str) -> list[str]:
    fields = PERCENT_FIELD.findall(old)
    if not fields or "%" in PERCENT_FIELD.sub("", old):
        return []
    if "%" in PERCENT_FIELD.sub("", new):
        return ["%"]
    return _either_way(Counter(fields), Counter(PERCENT_FIELD.findall(new)))


def _dollars_moved(template: Template, old: str, new: str) -> list[str]:
    if template.form.syntax != "plain" and "${{" in template.text:
        # Python's `${name}` was taken for a dollar sign and a field.
        return ["$"] if new.count("$") != old.count("$") else []
    before = _tokens("substitute", old)
    if "$" in before or not (before or template.form.syntax == "dollar"):
        return []
    return _either_way(before, _tokens("substitute", new))


def _tokens(syntax: str, text: str) -> Counter[str]:
    return Counter(found[0] for found in ESCAPINGS[syntax].token.finditer(text))


def _either_way(before: Counter[str], after: Counter[str]) -> list[str]:
    return [*(after - before), *(before - after)]
