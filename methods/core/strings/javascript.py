"""Strings in JavaScript and TypeScript."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from tree_sitter import Node
from tree_sitter_typescript import language_tsx, language_typescript

from methods.core.form import Step
from methods.core.strings.code import Code, children_of, is_text, named, source_of
from methods.core.strings.document import HOLE, USUAL_ESCAPES, escaped, hole
from methods.core.strings.expression import by_line
from methods.core.strings.pieces import Piece, lines_of
from methods.core.strings.variables import Holes

NAMED = {
    "function_declaration": ("name", "body"),
    "generator_function_declaration": ("name", "body"),
    "class_declaration": ("name", "body"),
    "method_definition": ("name", "body"),
    "variable_declarator": ("name", "value"),
    "public_field_definition": ("name", "value"),
    "assignment_expression": ("left", "right"),
    "augmented_assignment_expression": ("left", "right"),
    "pair": ("key", "value"),
}
BRANCHES = {"ternary_expression": ("if", "then", "else")}
MODULE_ENDS = (".ts", ".tsx", ".js", ".mjs", "/index.ts", "/index.js")
TRANSPARENT = ("parenthesized_expression", "as_expression", "satisfies_expression")
# ECMA-262's WhiteSpace and LineTerminator, which are not quite Python's.
SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
TRIMS = {
    "trim": Step("strip", SPACE),
    "trimStart": Step("lstrip", SPACE),
    "trimEnd": Step("rstrip", SPACE),
}
DEDENTED = "`\n"
"""The opening of a template that the `dedent` package takes. Its margin follows."""
IMPORTS_DEDENT = re.compile(r"""import dedent from ["']dedent["']""")
HEX = "[0-9a-fA-F]"
ATOM = re.compile(
    rf"(?s)\\u[dD][89abAB]{HEX}{{2}}\\u{HEX}{{4}}"
    rf"|\\(?:x{HEX}{{2}}|u{HEX}{{4}}|u\{{{HEX}+\}}|0\d|\r\n|.)|\r\n|."
)
LETTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "0": "\0"}


def quoted(value: str, like: Piece, holes: Mapping[str, str], newline: str) -> str:
    quote = "`" if like.is_tall or HOLE.search(value) else like.opening or '"'
    special = USUAL_ESCAPES | {quote: f"\\{quote}"} | ({"\n": newline} if like.is_tall else {})

    def spelled(line: str) -> str:
        parts = HOLE.split(line)
        parts[::2] = (escaped(part, special, _by_number) for part in parts[::2])
        if quote == "`":
            parts[::2] = (part.replace("${", "\\${") for part in parts[::2])
        parts[1::2] = ("${" + holes[name] + "}" for name in parts[1::2])
        return "".join(parts)

    if like.opening.startswith(DEDENTED):
        margin = like.opening.removeprefix(DEDENTED)
        lines = (
            margin + spelled(line) if line.strip("\n") else spelled(line)
            for line in lines_of(value)
        )
        return f"`{newline}{''.join(lines)}{newline}{margin[:-2]}`"
    known = like.lines if quote == like.opening else {}
    return quote + "".join(known.get(line) or spelled(line) for line in lines_of(value)) + quote


def _by_number(number: int) -> str:
    return f"\\u{number:04x}" if number < 0x10000 else f"\\u{{{number:x}}}"


class ScriptDocument(Code):
    def __init__(self, path: str, data: bytes) -> None:
        # In a .ts file `<T>x` is a cast. In any other it opens JSX.
        grammar = language_typescript if path.lower().endswith("ts") else language_tsx
        super().__init__(path, data, grammar(), quoted)

    def members(self, node: Node) -> Iterator[tuple[str, Node]]:
        if node.type in NAMED:
            yield from named(*map(node.child_by_field_name, NAMED[node.type]))
        elif node.type == "arrow_function" and (body := node.child_by_field_name("body")):
            yield ("return" if body.type != "statement_block" else ""), body
        else:
            for index, child in enumerate(children_of(node)):
                # An object among a call's arguments stands for keywords.
                counts = node.type == "array" or (
                    node.type == "arguments" and child.type != "object"
                )
                if node.type == "return_statement":
                    yield "return", child
                elif node.type in BRANCHES and is_text(child):
                    yield BRANCHES[node.type][index], child
                else:
                    yield str(index) if counts else "", child

    def imports(self) -> Iterator[tuple[str, str, Sequence[str]]]:
        folders = list(PurePosixPath(self.path).parents)
        for node in self.root.children:
            if node.type == "import_statement" and (
                names := re.search(r"(?s)\{(.*)\}", source_of(node))
            ):
                module = re.sub(r"\.m?js$", "", source_of(node.child_by_field_name("source"))[1:-1])
                stems = [posixpath.normpath(folders[0] / module)] if module[:1] == "." else []
                if module[:2] in ("@/", "~/"):  # By custom, the project's root or its `src`.
                    stems = [str(f / top / module[2:]) for f in folders for top in ("", "src")]
                files = [stem + end for stem in stems for end in MODULE_ENDS]
                for words in filter(None, map(str.split, names[1].split(","))):
                    yield words[-1], words[0], files

    def unwrap(self, node: Node) -> tuple[Node, Step | None] | None:
        if node.type in TRANSPARENT:
            return children_of(node)[0], None
        if node.type == "call_expression" and self._is_dedented(node.children[-1]):
            return node.children[-1], TRIMS["trim"]
        owner, called, _ = _call(node)
        return (owner, TRIMS[called]) if owner and called in TRIMS else None

    def operands(self, node: Node) -> Sequence[Node]:
        adds = (
            node.type == "binary_expression"
            and source_of(node.child_by_field_name("operator")) == "+"
        )
        return children_of(node) if adds or node.type == "parenthesized_expression" else ()

    def join_of(self, node: Node) -> tuple[Node | None, Node] | None:
        owner, called, arguments = _call(node)
        if owner and owner.type == "array" and called == "join":
            return next(iter(arguments), None), owner
        return None

    def string(self, node: Node, holes: Holes) -> Piece | None:
        if node.type not in ("string", "template_string"):
            return None
        atoms, start = [], node.start_byte + 1
        for child in [*(c for c in node.children if c.type == "template_substitution"), None]:
            end = child.start_byte if child else node.end_byte - 1
            for written in ATOM.findall(self.data[start:end].decode()):
                atoms.append((self._value(node, written), written))
            if child:
                inside = source_of(child)[2:-1]
                name = holes.name(inside if "//" in inside else inside.strip())
                atoms.append((hole(name), source_of(child)))
                start = child.end_byte
        value = "".join(part for part, _ in atoms)
        if self._is_dedented(node):
            return self._dedented(node, value, atoms)
        return Piece(
            node.start_byte, node.end_byte, value, source_of(node)[0], lines=by_line(atoms)
        )

    def _is_dedented(self, node: Node) -> bool:
        is_tagged = node.type == "template_string" and source_of(node.prev_sibling) == "dedent"
        return is_tagged and bool(IMPORTS_DEDENT.search(self.text))

    def _dedented(self, node: Node, value: str, atoms: Sequence[tuple[str, str]]) -> Piece:
        """The package takes off the smallest indentation, not counting lines that have none."""
        for _, written in atoms:
            if (
                written[0] == "\\" and written[1] not in "`$"
            ):  # Its versions read these differently.
                raise self.refusal(
                    node.start_byte, f"Assay cannot tell what dedent makes of {written}"
                )
        margin = min(re.findall(r"(?m)^([ \t]+)\S", value), key=len, default="")
        value = re.sub(rf"(?m)^[ \t].{{0,{len(margin) - 1}}}", "", value) if margin else value
        return Piece(
            node.start_byte, node.end_byte, value.strip(SPACE), DEDENTED + (margin or "  ")
        )

    def _value(self, node: Node, written: str) -> str:
        if written[0] != "\\":
            return "\n" if written[0] == "\r" else written
        if written[1] in "\r\n\u2028\u2029":
            return ""
        if written[1] in "xu" and len(written) > 2:
            numbers = [int(digits, 16) for digits in re.findall(f"{HEX}+", written)]
            if max(numbers) < 0x110000:
                return self.whole_characters(node.start_byte, "".join(map(chr, numbers)))
        if len(written) > 2 or written[1] in "123456789xu":
            raise self.refusal(node.start_byte, f"{written} is not an escape of today's JavaScript")
        return LETTERS.get(written[1], written[1])


def _call(node: Node) -> tuple[Node | None, str, list[Node]]:
    """For a call: what its method belongs to, the method's name, and its arguments."""
    if node.type != "call_expression":
        return None, "", []
    owner, called = map(node.children[0].child_by_field_name, ("object", "property"))
    return owner, source_of(called), children_of(node.child_by_field_name("arguments"))
