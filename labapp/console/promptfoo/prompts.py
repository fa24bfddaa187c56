"""A suite's prompts as files."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from labapp.console.promptfoo.suite import FILE, Suite, listed, read_document, read_text
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.rendering.templates.template import templates_of
from methods.core.settings import read_yaml
from methods.core.strings.bundles import Stated, bundle_of

PATH = re.compile(r"\S+\.(txt|md|j2|json|jsonl|ya?ml|csv|[cm]?[jt]s|py)(:\w+)?")
LIST_OF_TURNS = re.compile(r'\s*(- role:|\[\s*\{\s*"(role|content)")')
PLAIN_VARIABLE = re.compile(r"\{\{ *[^\W\d]\w* *\}\}")


@dataclass(frozen=True)
class ImportedPrompt:
    name: str
    text: str

    @property
    def has_logic(self) -> bool:
        return bool(re.search(r"\{[{%#]", PLAIN_VARIABLE.sub("", self.text)))

    def uses(self, variable: str) -> bool:
        return bool(re.search(rf"\{{[{{%][^}}]*\b{re.escape(variable)}\b", self.text))


def read_prompts(written: Json, suite: Suite) -> list[ImportedPrompt]:
    prompts: list[ImportedPrompt] = []
    for number, entry in enumerate([*written] if isinstance(written, dict) else listed(written), 1):
        with suite.or_lose(place := f"prompt {number}"):
            if isinstance(entry, dict) and entry.get("config"):
                suite.lose("`config` is not used", place)
            source = entry.get("raw") or entry["id"] if isinstance(entry, dict) else entry
            for content in _contents(source, suite):
                with suite.or_lose(place):
                    prompts.append(_renderable(_as_file(content)))
    return prompts


def _renderable(prompt: ImportedPrompt) -> ImportedPrompt:
    """Nunjucks is close to Jinja, but has filters and syntax of its own."""
    if prompt.has_logic:
        files = {prompt.name: prompt.text.encode()}
        templates_of(bundle_of([prompt.name], lambda _: files, Stated("jinja"), str))
    return prompt


def _contents(source: str, suite: Suite) -> Iterator[Json]:
    if not (
        source.startswith(FILE) or PATH.fullmatch(source) or re.fullmatch(r"\w+://\S+", source)
    ):
        yield source
        return
    for path in suite.paths(source):
        if path.suffix in (".json", ".yaml", ".yml"):
            yield read_document(path)
        elif path.suffix == ".txt":
            yield from filter(None, map(str.strip, re.split(r"(?m)^\s*---\s*$", read_text(path))))
        elif path.suffix in (".md", ".j2"):
            yield read_text(path)
        else:
            raise AssayError(f"prompts are not read from {path.suffix} files")


def _as_file(content: Json) -> ImportedPrompt:
    if isinstance(content, str) and LIST_OF_TURNS.match(content):
        content = read_yaml(content, "The prompt")
    if isinstance(content, str):
        return ImportedPrompt("prompt.md", content)
    turns = listed(content)
    if not all(
        isinstance(t, dict) and "role" in t and isinstance(t.get("content"), str) for t in turns
    ):
        raise AssayError("it is neither text nor a list of turns whose content is text")
    return ImportedPrompt("prompt.json", json.dumps(turns, indent=2, ensure_ascii=False) + "\n")
