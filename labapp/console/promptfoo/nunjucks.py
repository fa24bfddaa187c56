"""Rewriting what promptfoo's Nunjucks templates do, and Assay's Jinja does not."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from labapp.console.promptfoo.suite import as_javascript
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.form import ROLES
from methods.core.rendering.templates.jinja import ROLE_LINE
from methods.core.rendering.templates.template import ROLE_MARKS

OUTPUT, STATEMENT = r"(?>\{\{.*?\}\})", r"(?>\{%.*?%\})"
TAG = re.compile(rf"(?s)({OUTPUT}|{STATEMENT})")
STRING = rf'"(?>{OUTPUT}|{STATEMENT}|\\.|[^"\\])*"'
FIELD = rf'\s*"(role|content)"\s*:\s*({STRING}|{OUTPUT})\s*'
ITEM = re.compile(rf"(?s)[\s,\[\]]+|\{{#.*?#\}}|({STATEMENT})|\{{{FIELD},{FIELD}\}}")
DUMPED = re.compile(r"(?s)\{\{-?(.+?)\|\s*dump\s*(?:\|\s*safe\s*)?-?\}\}")
DUMP = re.compile(r"(?:(?<=\{\{)(-?\s*)([^\W\d][\w.]*)\s*)?\|\s*dump\b(?:\((\d?)\))?")
BINDING = re.compile(r"\{%-?\s*(?:for|set)\s+([\w\s,]+?)\s*(?:\bin\b|=)")
FRONT_MATTER = "---\nname: prompt\n---\n"


def builds_turns(text: str) -> bool:
    """Whether it is a list of turns that becomes JSON only once it is rendered."""
    starts_a_list = re.match(rf"(?s)(\s|{STATEMENT})*\[", text) and '"role"' in text
    return bool(starts_a_list and TAG.search(re.sub(f"(?s){STRING}", "", text)))


def as_prompty(text: str) -> str:
    """The same turns and loops, with a line for each role. No text needs escaping there."""
    return FRONT_MATTER + "".join(f"{line}\n" for line in _lines(text))


def loop_over(variable: str) -> str:
    """For a prompt that is one variable, which holds the whole conversation."""
    turn = "{{ turn.role }}:\n{{ turn.content }}"
    return f"{FRONT_MATTER}{{% for turn in {variable} %}}\n{turn}\n{{% endfor %}}\n"


def _lines(text: str) -> Iterator[str]:
    at = 0
    while at < len(text):
        found = ITEM.match(text, at)
        if not found or (found[2] and found[2] == found[4]):
            line = text.count("\n", 0, at) + 1
            raise AssayError(f"line {line} has something other than a turn with a role and content")
        at = found.end()
        if found[1]:  # Without the dashes that would pull a role's line onto another.
            yield f"{{% {found[1][2:-2].strip('-').strip()} %}}"
        elif found[2]:
            turn = {found[2]: _text(found[3]), found[4]: _text(found[5])}
            if turn["role"] not in ROLES and not ROLE_LINE.fullmatch(f"{turn['role']}:"):
                raise AssayError(f"a turn has the role {turn['role']}, which Assay cannot send")
            if ROLE_MARKS["prompty"].search(turn["content"]):
                raise AssayError("a turn's text has a line that would start another turn")
            yield f"{turn['role']}:\n{turn['content']}"


def _text(written: str) -> str:
    """A JSON string, or a tag that writes one, as a template of its text."""
    if found := DUMPED.fullmatch(written):
        return f"{{{{ {found[1].strip()} }}}}"
    if not written.startswith('"'):
        raise AssayError(f"{written} stands for a whole JSON value, without `| dump`")
    pieces = TAG.split(written[1:-1])
    try:
        return "".join(p if n % 2 else json.loads(f'"{p}"') for n, p in enumerate(pieces))
    except ValueError as error:
        raise AssayError(f"a turn's text is not a JSON string ({error})") from None


@dataclass(frozen=True)
class Dump:
    """A variable as `dump` writes it. It gets a column, since Jinja has no such filter."""

    path: str
    indent: int

    @property
    def column(self) -> str:
        return f"{self.path.replace('.', '_')}_json{self.indent or ''}"

    def cell(self, variables: Mapping[str, Json]) -> str:
        found: Json = variables
        for key in self.path.split("."):
            if not isinstance(found, Mapping) or key not in found:
                return ""
            found = found[key]
        return as_javascript(found, self.indent)


def as_jinja(text: str) -> tuple[str, frozenset[Dump]]:
    """And the columns that it needs. A `dump` of any other value becomes `tojson`."""
    bound = {name for names in BINDING.findall(text) for name in re.findall(r"\w+", names)}
    dumps = set[Dump]()

    def dumped(found: re.Match[str]) -> str:
        lead, path, indent = found.groups("")
        if not path or path.partition(".")[0] in bound:
            return f"{lead}{path} | tojson({indent})"
        dumps.add(dump := Dump(path, int(indent or 0)))
        return lead + dump.column

    def rewritten(tag: re.Match[str]) -> str:
        # A cell is text until a filter takes it for a list, and `length` alone counts characters.
        return re.sub(r"\|\s*length\b", "| list | length", DUMP.sub(dumped, tag[0]))

    return TAG.sub(rewritten, text), frozenset(dumps)
