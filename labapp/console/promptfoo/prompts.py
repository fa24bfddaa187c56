"""A suite's prompts as files."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from labapp.console.promptfoo import nunjucks
from labapp.console.promptfoo.suite import FILE, Suite, listed, read_document, read_text
from labapp.console.promptfoo.tests import ImportedCase
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.rendering.templates.template import templates_of
from methods.core.settings import read_yaml
from methods.core.strings.bundles import Stated, bundle_of

PATH = re.compile(r"\S+\.(txt|md|j2|json|jsonl|ya?ml|csv|[cm]?[jt]s|py)(:\w+)?")
LIST_OF_TURNS = re.compile(r'\s*(- role:|\[\s*\{\s*"(role|content)")')
PLAIN_VARIABLE = re.compile(r"\{\{ *[^\W\d]\w* *\}\}")
LONE_VARIABLE = re.compile(r"\s*\{\{ *([^\W\d]\w*) *\}\}\s*")
PROMPTY = "prompt.prompty"


@dataclass(frozen=True)
class ImportedPrompt:
    name: str
    text: str
    dumps: frozenset[nunjucks.Dump] = frozenset()

    @property
    def has_logic(self) -> bool:
        return bool(re.search(r"\{[{%#]", PLAIN_VARIABLE.sub("", self.text)))

    @property
    def is_prompty(self) -> bool:
        return self.name.endswith(".prompty")

    @property
    def needs_jinja(self) -> bool:
        """Whether the protocol must say so, as the file's name does not."""
        return self.has_logic and not self.is_prompty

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
                    prompts.append(_renderable(_as_file(content), suite, place))
    return prompts


def _renderable(prompt: ImportedPrompt, suite: Suite, place: str) -> ImportedPrompt:
    """Nunjucks is close to Jinja, but has filters and syntax of its own."""
    if prompt.uses("_conversation"):
        raise AssayError("it uses `_conversation`, and no case here depends on another's reply")
    prompt = ImportedPrompt(prompt.name, *nunjucks.as_jinja(prompt.text))
    if prompt.has_logic:
        files = {prompt.name: prompt.text.encode()}
        stated = Stated("jinja" if prompt.needs_jinja else None)
        templates_of(bundle_of([prompt.name], lambda _: files, stated, str))
    if "| tojson(" in prompt.text:
        suite.lose("a `dump` became `tojson`, which sorts keys and adds spaces and escapes", place)
    return prompt


def for_cases(
    prompts: Sequence[ImportedPrompt], cases: Sequence[ImportedCase], suite: Suite
) -> tuple[list[ImportedPrompt], list[ImportedCase]]:
    """With the columns that `dump` needs, and with turns where a variable holds them."""
    dumps = sorted({dump for prompt in prompts for dump in prompt.dumps}, key=str)
    cases = [
        replace(case, variables=case.variables | {d.column: d.cell(case.values) for d in dumps})
        for case in cases
    ]

    def with_turns(prompt: ImportedPrompt) -> ImportedPrompt:
        lone = LONE_VARIABLE.fullmatch(prompt.text)
        if lone and all(_turns_in(case.variables.get(lone[1], "")) for case in cases):
            return ImportedPrompt(PROMPTY, nunjucks.loop_over(lone[1]))
        return prompt

    prompts = [*map(with_turns, prompts)]
    looping, kept = [prompt for prompt in prompts if prompt.is_prompty], []
    for case in cases:
        used = (cell for name, cell in case.variables.items() if any(p.uses(name) for p in looping))
        if all(isinstance(turn.get("content"), str) for cell in used for turn in _turns_in(cell)):
            kept.append(case)
        else:
            suite.lose("left out, with a turn whose content is not text", f"test {case.test}")
    return prompts, kept


def _turns_in(cell: str) -> list[dict[str, Json]]:
    try:
        turns = json.loads(cell) if LIST_OF_TURNS.match(cell) else []
    except ValueError:
        return []
    return turns if all(isinstance(turn, dict) and "role" in turn for turn in turns) else []


def _contents(source: str, suite: Suite) -> Iterator[Json]:
    if not (
        source.startswith(FILE) or PATH.fullmatch(source) or re.fullmatch(r"\w+://\S+", source)
    ):
        yield source
        return
    for path in suite.paths(source):
        if path.suffix == ".json" and nunjucks.builds_turns(text := read_text(path)):
            yield text
        elif path.suffix in (".json", ".yaml", ".yml"):
            yield read_document(path)
        elif path.suffix == ".txt":
            yield from filter(None, map(str.strip, re.split(r"(?m)^\s*---\s*$", read_text(path))))
        elif path.suffix in (".md", ".j2"):
            yield read_text(path)
        else:
            raise AssayError(f"prompts are not read from {path.suffix} files")


def _as_file(content: Json) -> ImportedPrompt:
    if isinstance(content, str) and nunjucks.builds_turns(content):
        return ImportedPrompt(PROMPTY, nunjucks.as_prompty(content))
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
