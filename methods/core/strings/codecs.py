"""Reading and writing one addressed string. Every write is read back."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, takewhile

from methods.core.address import split_address, suffix_of
from methods.core.errors import AssayError
from methods.core.form import PLAIN, ROLES, WITH_LOGIC, Form, Role, Syntax
from methods.core.strings import fields
from methods.core.strings.code import Code
from methods.core.strings.document import HOLE, Document, Literal, unnumbered
from methods.core.strings.front_matter import FrontMatterDocument, SkillDocument
from methods.core.strings.javascript import ScriptDocument
from methods.core.strings.json_toml import JsonDocument, TomlDocument
from methods.core.strings.python import PythonDocument
from methods.core.strings.yaml_scalars import YamlDocument
from methods.core.wording import suggest

CODECS: dict[str, type[Document]] = {
    **dict.fromkeys((".py", ".pyi"), PythonDocument),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), ScriptDocument),
    **dict.fromkeys((".yaml", ".yml"), YamlDocument),
    **dict.fromkeys((".prompty", ".prompt"), FrontMatterDocument),
    ".md": SkillDocument,
    ".json": JsonDocument,
    ".toml": TomlDocument,
}
SYNTAXES: dict[str, Syntax] = {
    **dict.fromkeys((".j2", ".jinja", ".jinja2"), "jinja"),
    ".prompty": "prompty",
    ".prompt": "dotprompt",
}
MAX_BYTES = 2 * 2**20


@dataclass(frozen=True)
class PromptString:
    text: str
    form: Form
    line: int
    is_guess: bool
    """Whether the application may fill it in another way than the form says."""
    expressions: frozenset[str]
    """The variables that its own code fills, as an f-string does, other than constants."""


@lru_cache(4)
def parse(path: str, data: bytes) -> Document:
    if len(data) > MAX_BYTES:
        raise AssayError(f"{path} is too large to find a string in: the limit is 2 MB.")
    return CODECS[suffix_of(path)](path, data.removeprefix(BOM_UTF8))


def read_string(address: str, data: bytes, syntax: Syntax | None = None) -> PromptString:
    """The string at an address, from its file's bytes. With no `syntax`, the likely one holds."""
    document, name, literal = _find(address, data)
    in_python = isinstance(document, PythonDocument)
    known = "format" if literal.formatted else syntax or SYNTAXES.get(suffix_of(address))
    syntax = known or fields.likely_syntax(literal.value, in_python)
    try:
        text = fields.as_slot_text(literal.value, syntax)
    except AssayError as error:
        raise document.refusal(literal.start, error.message) from None
    if fields.as_value(text, syntax, HOLE.findall(literal.value)) != fields.with_usual_fields(
        literal.value, syntax
    ):
        raise document.refusal(literal.start, "its {{braces}} cannot be told from its variables")
    for constant, value in literal.constants.items():
        if fields.FIELD.search(value) or (syntax != "plain" and {"{", "}"} & set(value)):
            raise document.refusal(literal.start, f"{constant} is a template too, so address that")
    role, turns = _turn(document, name)
    is_quoted = set(document.data[literal.start : literal.end]) & set(b"\"'`")
    if not role and not is_quoted and HOLE.fullmatch(literal.value):
        raise document.refusal(
            literal.start, f"{name} only passes on {text[2:-2]}, so address that"
        )
    form = Form(
        syntax=syntax,
        role=role,
        turns=turns,
        steps=literal.steps,
        margin=literal.margin,
        constants=dict(literal.constants),
        computed=dict(literal.computed),
    )
    # Nobody doubles braces, or writes Jinja's tags, in a string that is filled otherwise.
    is_evident = syntax in WITH_LOGIC or (syntax == "format" and "{{" in literal.value)
    expressions = frozenset(HOLE.findall(literal.value)) - set(literal.constants)
    return PromptString(
        text, form, document.line(literal.start), not (known or is_evident), expressions
    )


def write_string(
    address: str, data: bytes, text: str, form: Form = PLAIN, like: bytes = b""
) -> bytes:
    """The file with that string changed, and no other byte.

    If `like`, an earlier version of the file, has the same text there, its spelling comes back.
    """
    document, _, literal = _find(address, data)
    old = read_string(address, data, form.syntax)
    if old.text == text:
        return data
    earlier = []
    with suppress(AssayError):
        was, _, then = _find(address, like)
        earlier.append(was.data[then.start : then.end].decode())
    value = fields.as_value(text, old.form.syntax, HOLE.findall(literal.value))
    mark = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
    before, after = document.data[: literal.start], document.data[literal.end :]
    for spelling in [*earlier, *literal.spellings(value)]:
        changed = mark + before + spelling.encode() + after
        with suppress(AssayError):
            new = read_string(address, changed, form.syntax)
            (reread, _, _) = _find(address, changed)
            form_now = new.form.model_copy(
                update={"computed": old.form.computed | new.form.computed}
            )
            if (new.text, form_now) == (text, old.form) and _alike(document, reread, address):
                return changed
    raise document.refusal(literal.start, "the new text cannot be written so that it reads back")


def read_constant(address: str, data: bytes) -> str | None:
    """The whole text of a constant in code, if nothing fills it."""
    path, name = split_address(address)
    return code.constant(name or "") if isinstance(code := parse(path, data), Code) else None


def messages_at(address: str, data: bytes) -> list[str]:
    """The address of each message's content, if this one names a list of role messages."""
    path, name = split_address(address)
    document = parse(path, data)
    items, joint = _items(document, name or ""), document.separator
    if not any(f"{item}{joint}role" in document.names for item in items):
        return []
    for item in items:
        if not _turn(document, f"{item}{joint}content")[0]:
            raise AssayError(
                f"{path}#{item} is not a message with `content` and one of the roles "
                f"{', '.join(ROLES)}. Address each content that is to be sent."
            )
    return [f"{path}#{item}{joint}content" for item in items]


def _find(address: str, data: bytes) -> tuple[Document, str, Literal]:
    path, name = split_address(address)
    document, name = parse(path, data), name or ""
    if name not in document.names:
        raise AssayError(f"{path} has nothing at #{name}. {suggest(name, document.names)}".strip())
    return document, name, document.literal(name)


def _alike(old: Document, new: Document, address: str) -> bool:
    """Whether all else still has its name, so that nothing has leaked out of the string."""
    inside = unnumbered(f"{split_address(address)[1]}{old.separator}")

    def outside(names: Iterable[str]) -> set[str]:
        return {name for name in names if not unnumbered(name).startswith(inside)}

    return outside(old.names) == outside(new.names)


def _items(document: Document, name: str) -> list[str]:
    numbered = (f"{name}{document.separator}{number}" for number in count())
    return list(takewhile(document.names.__contains__, numbered))


def _turn(document: Document, name: str) -> tuple[Role | None, int]:
    """The role of a message's content, and how many messages its list has."""
    message, joint, last = name.rpartition(document.separator)
    if last == "content" and name in document.names and f"{message}{joint}role" in document.names:
        with suppress(AssayError):
            role = ROLES.get(document.literal(f"{message}{joint}role").value)
            return role, len(_items(document, message.rpartition(joint)[0])) if role else 0
    return None, 0
