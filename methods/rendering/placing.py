"""Where a method puts text of its own inside a prompt, such as a playbook or examples."""

import re

from methods.core.address import is_address, suffix_of
from methods.core.bundle import Bundle
from methods.core.form import WITH_LOGIC
from methods.core.template import VARIABLE
from methods.rendering.templates.template import ROLE_MARKS, Template

STRUCTURED_SUFFIXES = {".json", ".jsonl", ".yaml", ".yml", ".toml", ".py", ".js", ".ts"}
WHOLE_TAG = re.compile(r"(?s)\{\{.*?\}\}+|\{%.*?%\}")
TAG = re.compile(r"\{[{%]")


def prose_prompts(bundle: Bundle) -> list[str]:
    """Of those that may change: the ones that more words would not break, and that are no reply."""
    return [
        path
        for path in bundle.changeable
        if is_address(path) or suffix_of(path) not in STRUCTURED_SUFFIXES
        if bundle.form(path).role != "assistant"
    ]


def with_block(bundle: Bundle, path: str, block: str) -> Bundle:
    """A copy with one more paragraph, put so that the question still comes last."""
    text = bundle.text(path)
    newline = "\r\n" if "\r\n" in text else "\n"
    block = block.replace("\n", newline)
    if (start := _place(Template(bundle, path))) is not None:
        lead = newline * (start > 0 and text[start - 1] != "\n")
        return bundle.with_text(path, text[:start] + lead + block + newline * 2 + text[start:])
    gap = "" if not text else newline if text.endswith("\n") else newline * 2
    return bundle.with_text(path, text + gap + block + newline)


def without_words(template: Template) -> str:
    """Only what places the case: its variables, or its tags and the marks of its turns."""
    syntax = template.form.syntax
    if syntax not in WITH_LOGIC:
        return "\n\n".join(dict.fromkeys(found[0] for found in VARIABLE.finditer(template.text)))
    marks = ROLE_MARKS.get(syntax, WHOLE_TAG).finditer(template.text)
    kept = {found.start(): found[0] for found in (*marks, *WHOLE_TAG.finditer(template.text))}
    return "\n".join(kept[start] for start in sorted(kept))


def _place(template: Template) -> int | None:
    """Before the first paragraph or turn that depends on the case. None stands for the end."""
    text, syntax = template.text, template.form.syntax
    marks = list(ROLE_MARKS[syntax].finditer(text)) if syntax in ROLE_MARKS else []
    opening = marks.pop(0).end() if marks and not text[: marks[0].start()].strip() else 0
    if syntax in WITH_LOGIC:
        first = TAG.search(text, opening)
    else:
        found = VARIABLE.finditer(text)
        first = next((each for each in found if not template.is_fixed(each[1])), None)
    if marks and (not first or marks[0].start() <= first.start()):
        return marks[0].start()
    if not first:
        return None
    breaks = re.compile(r"\n[ \t\r]*\n").finditer(text, opening, first.start())
    after_mark = opening and opening + text.startswith("\n", opening)
    return max((each.end() for each in breaks), default=after_mark)
