"""Where a method puts text of its own inside a prompt, such as a playbook or examples."""

import re

from methods.core.address import is_address, suffix_of
from methods.core.bundle import Bundle
from methods.core.escaping import ESCAPINGS
from methods.core.form import WITH_LOGIC
from methods.core.rendering.templates.template import ROLE_MARKS, Template, templates_of

STRUCTURED_SUFFIXES = {".json", ".jsonl", ".yaml", ".yml", ".toml", ".py", ".js", ".ts"}
WHOLE_TAG = re.compile(r"(?s)\{\{.*?\}\}+|\{%.*?%\}")
TAG = re.compile(r"\{[{%]")
WORD = re.compile(r"\w+")
OPENING_LINE = re.compile(r"\s*(?:#+ .*\s+)*\w(?!.*\{%|.*\{\{[#^]).*(?<!:)(?<!:\r)(?:\n|\Z)")
"""After any headings. It opens no block of the template, and does not lead up to the next line."""


def prose_prompts(bundle: Bundle) -> list[str]:
    """Of those that may change: the ones that more words would not break, and that are no reply."""
    return [
        path
        for path in bundle.changeable
        if is_address(path) or suffix_of(path) not in STRUCTURED_SUFFIXES
        if bundle.form(path).role != "assistant"
    ]


def with_block(bundle: Bundle, path: str, block: str, before_case: bool = False) -> Bundle:
    """A copy with one more paragraph, put so that the question still comes last.

    It stays below a first line that has words, such as an agent's role. With `before_case`, it
    goes above one that already holds the case.
    """
    text = bundle.text(path)
    newline = "\r\n" if "\r\n" in text else "\n"
    block = block.replace("\n", newline)
    if not is_address(path) and (escaping := ESCAPINGS.get(bundle.form(path).syntax)):
        block = escaping.doubled(block)
    if (start := _place(Template(bundle, path), before_case)) is not None:
        lead = newline if start > 0 and text[start - 1] != "\n" else ""
        return bundle.with_text(path, text[:start] + lead + block + newline * 2 + text[start:])
    gap = "" if not text else newline if text.endswith("\n") else newline * 2
    return bundle.with_text(path, text + gap + block + newline)


def without_words(template: Template) -> str:
    """Only what places the case: its variables, or its tags and the marks of its turns."""
    syntax = template.form.syntax
    if syntax not in WITH_LOGIC:
        return "\n\n".join(dict.fromkeys(found[0] for _, found in template.places()))
    marks = ROLE_MARKS.get(syntax, WHOLE_TAG).finditer(template.text)
    kept = {found.start(): found[0] for found in (*marks, *WHOLE_TAG.finditer(template.text))}
    return "\n".join(kept[start] for start in sorted(kept))


def is_emptied(baseline: Bundle, candidate: Bundle, path: str) -> bool:
    """Whether the prompt had words of its own, and has none left.

    A turn that is only `{{ticket}}` still does its job, as long as another prompt has words.
    """
    if baseline.files.get(path) == candidate.files.get(path):
        return False
    old, new = Template(baseline, path), Template(candidate, path)
    if not _has_words(old) or _has_words(new):
        return False
    return not (new.variables and any(map(_has_words, templates_of(candidate))))


def _has_words(template: Template) -> bool:
    return set(WORD.findall(template.text)) != set(WORD.findall(without_words(template)))


def _place(template: Template, before_case: bool) -> int | None:
    """Before the first paragraph or turn that depends on the case. None stands for the end."""
    text, syntax = template.text, template.form.syntax
    marks = list(ROLE_MARKS[syntax].finditer(text)) if syntax in ROLE_MARKS else []
    opening = marks.pop(0).end() if marks and not text[: marks[0].start()].strip() else 0
    if syntax in WITH_LOGIC:
        varying = list(TAG.finditer(text, opening))
    else:
        varying = [at for name, at in template.places() if not template.is_fixed(name)]
    line = OPENING_LINE.match(text, opening)
    if line and before_case and varying and varying[-1].start() < line.end():
        line = None
    start = line.end() if line else opening
    first = next((at for at in varying if at.start() >= start), None)
    if marks and (not first or marks[0].start() <= first.start()):
        return marks[0].start()
    if not first:
        return None
    breaks = re.compile(r"\n[ \t\r]*\n").finditer(text, opening, first.start())
    after_mark = opening and opening + text.startswith("\n", opening)
    return max((each.end() for each in breaks), default=start if line else after_mark)
