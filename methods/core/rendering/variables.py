"""A method's candidate keeps its variables, and any stays a text that its file can hold."""

from methods.core.address import is_address
from methods.core.bundle import Bundle
from methods.core.form import WITH_LOGIC
from methods.core.rendering.templates.template import Template
from methods.core.strings.fields import as_slot_text, as_value
from methods.core.template import VARIABLE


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
