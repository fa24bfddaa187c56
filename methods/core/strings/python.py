"""Strings in Python. A grammar of its own reads files that are newer than this interpreter."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath

import tree_sitter_python
from tree_sitter import Node, Query, QueryCursor

from methods.core.form import FILL, Step
from methods.core.strings.code import Code, children_of, is_text, named, source_of
from methods.core.strings.document import (
    HOLE,
    USUAL_ESCAPES,
    escaped,
    hole,
    is_visible,
    long_escape,
)
from methods.core.strings.expression import by_line
from methods.core.strings.pieces import Piece, lines_of
from methods.core.strings.variables import Holes, reference

NAMED = {
    "function_definition": ("name", "body"),
    "class_definition": ("name", "body"),
    "assignment": ("left", "right"),
    "augmented_assignment": ("left", "right"),
    "keyword_argument": ("name", "value"),
    "pair": ("key", "value"),
}
BRANCHES = {"conditional_expression": ("then", "if", "else"), "boolean_operator": ("first", "or")}
DEDENTS = {
    **dict.fromkeys(("dedent", "textwrap.dedent"), Step("dedent")),
    **dict.fromkeys(("cleandoc", "inspect.cleandoc"), Step("cleandoc")),
}
STRIPS = {"strip": Step("strip"), "lstrip": Step("lstrip"), "rstrip": Step("rstrip")}
ESCAPE = r"\\(?:\r?\n|[\\'\"abfnrtv]|[0-7]{1,3}|x\w\w|u\w{4}|U\w{8}|N\{[^}]*\})"
OPENING = re.compile(r"([A-Za-z]*)(\"\"\"|'''|\"|')(\\\r?\n)?")
CODING = re.compile(r"(?:[^\n]*\n)??[ \t]*#[^\n]*?coding[:=][ \t]*+(?!(?i:utf-?8))")
FILLINGS = """
(attribute object: (_) @format attribute: (_) @name (#any-of? @name "format" "format_map"))
(binary_operator left: (_) @percent operator: "%")
"""


def quoted(value: str, like: Piece, holes: Mapping[str, str], newline: str) -> str:
    found = OPENING.match(like.opening)
    prefix, quote, lead = found.groups("") if found else ("", '"', "")
    # Before Python 3.12, an expression cannot hold the quote of the string around it.
    computed = [holes[name] for name in HOLE.findall(value) if not reference(holes[name])]
    if any(quote in source or (len(quote) == 1 and "\n" in source) for source in computed):
        quote = next((q for q in ('"""', "'''") if not any(q in s for s in computed)), quote)
        like = Piece(0, 0, "", quote)
    fills = "f" in prefix.lower() or bool(HOLE.search(value))
    bare = HOLE.sub("", value)
    stays_raw = is_visible(bare) and not re.search(
        rf"{quote}|[\\{quote[0]}]\Z|\\[{{}}\ud800]", value
    )
    if "r" in prefix.lower() and not (stays_raw and (like.is_tall or "\n" not in value)):
        prefix = re.sub("[rR]", "", prefix)
    if fills and "f" not in prefix.lower():
        prefix = re.sub("[uU]", "", prefix) + "f"
    special = {"\t": "\t"} if "r" in prefix.lower() else dict(USUAL_ESCAPES)
    special |= {"\n": newline} if like.is_tall else {quote: f"\\{quote}"}
    special |= {"{": "{{", "}": "}}"} if fills else {}
    other = "'" if quote[0] == '"' else '"'

    def field(source: str) -> str:
        return "{" + (source.replace(quote, other) if reference(source) else source) + "}"

    def spelled(line: str) -> str:
        parts = HOLE.split(line)
        parts[::2] = (escaped(part, special, long_escape) for part in parts[::2])
        if like.is_tall:
            parts[::2] = (re.sub(rf"{quote[0]}(?={quote[1:]})", r"\\\g<0>", p) for p in parts[::2])
            parts[-1] = re.sub(rf"{quote[0]}\Z", r"\\\g<0>", parts[-1])
        parts[1::2] = (field(holes[name]) for name in parts[1::2])
        return "".join(parts)

    known = like.lines if (opening := prefix + quote + lead) == like.opening else {}
    return opening + "".join(known.get(line) or spelled(line) for line in lines_of(value)) + quote


class PythonDocument(Code):
    def __init__(self, path: str, data: bytes) -> None:
        super().__init__(path, data, tree_sitter_python.language(), quoted)
        if found := CODING.match(self.text):
            raise self.refusal(found.end(), "the file declares another encoding than UTF-8")

    def members(self, node: Node) -> Iterator[tuple[str, Node]]:
        if node.type in NAMED:
            yield from named(*map(node.child_by_field_name, NAMED[node.type]))
            return
        numbered = node.type in ("list", "tuple", "argument_list")
        for index, child in enumerate(children_of(node)):
            counts = numbered and child.type != "keyword_argument"
            if node.type == "return_statement":
                yield "return", child
            elif node.type in BRANCHES and is_text(child):
                yield BRANCHES[node.type][index], child
            else:
                yield str(index) if counts else "", child

    def imports(self) -> Iterator[tuple[str, str, Sequence[str]]]:
        for node in self.root.children:
            if node.type == "import_from_statement":
                module = source_of(node.child_by_field_name("module_name"))
                dots, path = len(module) - len(module.lstrip(".")), module.lstrip(".").split(".")
                folders = list(PurePosixPath(self.path).parents)
                stems = [f.joinpath(*path) for f in (folders[dots - 1 : dots] if dots else folders)]
                files = [f"{stem}{end}" for stem in stems for end in (".py", "/__init__.py")]
                for name in node.children_by_field_name("name"):
                    words = source_of(name).split()
                    yield words[-1], words[0], files

    def unwrap(self, node: Node) -> tuple[Node, Step | None] | None:
        if node.type == "parenthesized_expression":
            return children_of(node)[0], None
        owner, called, arguments = _call(node)
        if len(arguments) == 1 and (step := DEDENTS.get(source_of(node.children[0]))):
            return arguments[0], step
        if owner and called in ("format", "format_map"):
            return owner, FILL
        if owner and called in STRIPS and len(arguments) < 2:
            given = self.string(arguments[0], Holes()) if arguments else None
            if not arguments or (given and given.value.isspace()):
                return owner, STRIPS[called]._replace(characters=given.value if given else None)
        return None

    def operands(self, node: Node) -> Sequence[Node]:
        adds = (
            node.type == "binary_operator"
            and source_of(node.child_by_field_name("operator")) == "+"
        )
        groups = node.type in ("concatenated_string", "parenthesized_expression")
        return children_of(node) if adds or groups else ()

    def join_of(self, node: Node) -> tuple[Node | None, Node] | None:
        owner, called, arguments = _call(node)
        listed = called == "join" and len(arguments) == 1 and arguments[0].type == "list"
        return (owner, arguments[0]) if listed else None

    def string(self, node: Node, holes: Holes) -> Piece | None:
        if node.type != "string" or not (found := OPENING.match(source_of(node))):
            return None
        prefix, quote = found[1].lower(), found[2]
        if set(prefix) - set("rfu"):
            return None
        opening = found[1] + quote if "r" in prefix else found[0]
        escapes = [ESCAPE] if "r" not in prefix else []
        braces = [r"\{\{|\}\}"] if "f" in prefix else []
        atom = "|".join([*escapes, *braces, r"\r\n|."])
        atoms, start = [], node.start_byte + len(opening)
        for child in [*(c for c in node.children if c.type == "interpolation"), None]:
            end = child.start_byte if child else node.end_byte - len(quote)
            for written in re.findall(atom, self.data[start:end].decode(), re.DOTALL):
                atoms.append((self._value(node, written), written))
            if child:
                inside = source_of(child)[1:-1]
                name = holes.name(inside.strip() if reference(inside.strip()) else inside)
                atoms.append((hole(name), source_of(child)))
                start = child.end_byte
        value = "".join(part for part, _ in atoms)
        return Piece(node.start_byte, node.end_byte, value, opening, lines=by_line(atoms))

    def _value(self, node: Node, written: str) -> str:
        if written[0] != "\\" or len(written) == 1:
            return "\n" if written[0] == "\r" else written[0]
        try:
            value = codecs.decode(written.replace("\r", ""), "unicode_escape")
            return value.encode().decode()
        except UnicodeError:
            raise self.refusal(node.start_byte, f"{written} spells no character") from None

    def is_formatted(self, name: str, node: Node) -> bool:
        scope, last = node, name.rpartition(".")[2]
        while scope.parent and (scope.type != "function_definition" or ".self." in name):
            scope = scope.parent

        def uses(kind: str) -> list[Node]:
            return [
                use
                for use in self._fillings.get(kind, ())
                if scope.start_byte <= use.start_byte < scope.end_byte
                and (reference(source_of(self._innermost(use))) or "").rpartition(".")[2] == last
            ]

        for use in uses("percent"):
            raise self.refusal(
                use.start_byte, f"{last} is filled with %. Use an f-string or .format"
            )
        return bool(uses("format"))

    def _innermost(self, node: Node) -> Node:
        while inside := self.unwrap(node):
            node = inside[0]
        return node

    @cached_property
    def _fillings(self) -> dict[str, list[Node]]:
        return QueryCursor(Query(self.grammar, FILLINGS)).captures(self.root)


def _call(node: Node) -> tuple[Node | None, str, list[Node]]:
    """For a call: what its method belongs to, the method's name, and its arguments."""
    if node.type != "call":
        return None, "", []
    function, arguments = node.children[0], children_of(node.child_by_field_name("arguments"))
    owner, called = map(function.child_by_field_name, ("object", "attribute"))
    return owner, source_of(called), arguments
