"""Which files and strings are likely to be prompts, by how they are used and how they read."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from methods.core.address import suffix_of
from methods.core.errors import AssayError
from methods.core.strings.code import Code
from methods.core.strings.codecs import CODECS, SYNTAXES, messages_at, parse, read_string
from methods.core.strings.document import HOLE, Document, Literal, unnumbered
from methods.core.template import VARIABLE

NAMES = "prompt|system|instruction|persona|backstory|preamble"
OPENINGS = "You are |You're an? |Your (task|job|role|goal) is |Act as "
SIGNS = f"{NAMES}|role|goal|HumanMessage|{OPENINGS}"
"""A file that has none of these, in any letter case, need not be parsed."""
TEXT_SUFFIXES = (".md", ".mdc", ".txt")
FOR_AGENTS = re.compile(
    r"(^|/)((SKILL|AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md|\.cursorrules)$"
    r"|\.(mdc|(agent|chatmode|instructions|prompt)\.md)$|\.claude/(agents|commands|rules)/.*\.md$"
)
PROMPT_NAME = re.compile(
    r"(?i)prompt(?!_?(id|name|path|file|type|key))|instructions?|persona(?!l)|backstory|preamble"
    r"|system(_?(message|msg|template|text|content))?$|^goal$|(user|human)_?(message|msg)$"
)
FOR_PEOPLE = re.compile(
    r"(?i)(class(_?name)?|error|err|help|label|placeholder|title|description|tooltip|warning"
    r"|usage|epilog|detail|summary|sql|css|style|url|path|pattern|regex)(es|s)?$"
)
SENT = re.compile(
    rb"((System|Human|User)(Message|Prompt)\w*(\.from_template)?\(\s*(\{?\s*content\s*[=:]\s*)?"
    rb"""|Prompt\w*(\.from_template)?\(\s*(template\s*=\s*)?|["'](system|human|user)["']\s*,\s*)"""
    rb"(\(\s*)?\Z"
)
SHOWN = re.compile(
    rb"(\b(print|input|log|debug|info|warn|warning|error|echo|ask|alert|toast|confirm)"
    rb"|Error|Exception)\(\s*\Z"
)
ORDERS = re.compile(
    r"(?im)(^|[.:!] )\W*(you (are|will|must|should)|your (task|job|goal|answer|response)|do not"
    r"|never|always|use|given|based on|write|generate|answer|respond|return|output|summari[sz]e"
    r"|analy[sz]e|extract|classify|determine|evaluate|review|rewrite|translate|create|provide)\b"
)
RECORD = re.compile(r"[./]\d+[./]prompt$")
SAMPLE = re.compile(r"(?i)(examples?|samples?|suggested\w*)[./].*[./](prompt|response|content)\b")
FOR_A_SCREEN = re.compile(r"(?i)\bpress (enter|space)|arrow keys|^(please )?enter |^you are not ")
SOURCE_CODE = re.compile(r"""\s*(import |from \S+ import |export |"use \w+"|#!|<!DOCTYPE)""")
FRAGMENT = re.compile(r"(?i)guid(e|ance|elines?)|rules|context|warning|policy")
WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\d]+")
"""Chinese and Japanese have no spaces."""
QUOTE = re.compile(rb"""["'`]""")
CSS_CLASS = re.compile(r"[a-z][a-z0-9]*([-:][\w.\[\]/=%]+)+")
PASSED_ON = ("return", "then", "else", "or", "first", "content", "template", "text", "default")
"""Parts of a name that say nothing, so that the part before them counts."""
FEWEST_WORDS, LONG, MOST_ALIKE, LIKELY = 3, 25, 12, 2


def is_prompt_file(path: str) -> bool:
    """By its path alone. Most Jinja files make pages or configuration."""
    suffix, said = suffix_of(path), path.lower()
    if suffix in (".prompty", ".prompt") or FOR_AGENTS.search(path):
        return True
    return suffix in (*SYNTAXES, *TEXT_SUFFIXES) and "prompt" in said and "readme" not in said


def likely_entries(path: str, data: bytes) -> Iterator[tuple[str, int]]:
    """What `baseline.files` could name in this file, each with the weight of its signs."""
    suffix = suffix_of(path)
    if is_prompt_file(path):
        yield path, LIKELY + 1
    elif suffix in (*SYNTAXES, *TEXT_SUFFIXES):
        if re.match(rf"\s*({OPENINGS})", data.decode(errors="replace")):
            yield path, LIKELY
    elif suffix in CODECS:
        with suppress(AssayError):
            yield from _strings(parse(path, data), data)


def _strings(document: Document, data: bytes) -> Iterator[tuple[str, int]]:
    names, most = list(document.names), MOST_ALIKE
    if isinstance(document, Code):
        names = [name for name, node in document.places.items() if QUOTE.search(node.text or b"")]
        most = len(names)
    shapes = Counter(re.sub(r"\d+", "", name) for name in names)
    taken: list[Literal] = []
    lists: set[str] = set()
    for name in sorted(names, key=len):  # A string before any that stands inside it.
        alike = shapes[re.sub(r"\d+", "", name)]
        if SAMPLE.search(name) or alike > (2 if RECORD.search(name) else most):
            continue  # One of many records, and so data.
        with suppress(AssayError):
            literal = document.literal(name)
            if any(each.start <= literal.start < each.end for each in taken):
                continue
            if (weight := _weight(document, name, literal, data)) >= LIKELY:
                taken.append(literal)
                if (address := _with_its_list(document, name, data)) not in lists:
                    lists.add(address)
                    yield address, weight


def _with_its_list(document: Document, name: str, data: bytes) -> str:
    """A message is sent with the others of its list, if all of those can be read."""
    address = f"{document.path}#{name}"
    if read_string(address, data).form.role:
        whole = f"{document.path}#{name.rsplit(document.separator, 2)[0]}"
        with suppress(AssayError):
            if [read_string(each, data) for each in messages_at(whole, data)]:
                return whole.removesuffix("#")
    return address


def _weight(document: Document, name: str, literal: Literal, data: bytes) -> int:
    own = HOLE.sub(lambda found: f" {literal.constants.get(found[1], '')} ", literal.value)
    text = re.sub(r"</?\w+>|\{\w+\}", " ", VARIABLE.sub(" ", own))
    if (words := len(WORD.findall(text))) < FEWEST_WORDS:
        return 0
    if sum(bool(CSS_CLASS.fullmatch(each)) for each in text.split()) >= 0.4 * len(text.split()):
        return 0
    if SOURCE_CODE.match(text):
        return 0
    parts = re.split(r"[./]", unnumbered(name))
    key = next((p for p in reversed(parts) if not p.isdecimal() and p not in PASSED_ON), "")
    before = document.data[max(0, literal.start - 80) : literal.start]
    orders = len(ORDERS.findall(text))
    wording = 2 if re.match(rf"\W*({OPENINGS})", text) else min(orders, 1 + (words >= LONG))
    if role := read_string(f"{document.path}#{name}", data).form.role:
        return 0 if role == "assistant" else 3 + wording
    if SENT.search(before):
        return 3 + wording
    if FRAGMENT.search(key) and words >= LONG:  # Such a text is mostly put into a prompt.
        return 1 + wording
    if SHOWN.search(before) or (words < LONG and FOR_A_SCREEN.search(text)):
        return 0
    if FOR_PEOPLE.search(key) and not PROMPT_NAME.search(key):
        return 0
    if PROMPT_NAME.search(key) or (words >= LONG and _is_sent(key, document.text)):
        return 1 + (words >= 2 * FEWEST_WORDS or not literal.constants) + wording
    return wording + ("prompt" in document.path.lower() and words >= LONG)


def _is_sent(key: str, source: str) -> bool:
    """Whether the file gives that name to a model."""
    use = rf"""(system|instructions|prompt|content)["']?\s*[:=]\s*(\w+\.)?{re.escape(key)}\b"""
    return len(key) > 1 and bool(re.search(use, source) and re.search("role|HumanMessage", source))
