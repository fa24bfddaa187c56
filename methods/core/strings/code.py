"""What the codecs for programming languages share: names, joined pieces and expressions."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tree_sitter import Language, Node, Parser

from methods.core.errors import AssayError
from methods.core.form import Step
from methods.core.strings.document import HOLE, Document, Literal, hole
from methods.core.strings.expression import Expression, Quoting
from methods.core.strings.pieces import Piece
from methods.core.wording import first_few, one_line, shorten

PART = r"[^\W\d]\w*"
REFERENCE = re.compile(rf"""{PART}(?:\??\.{PART}|\[(?:\d+|"\w+"|'\w+')\])*""")
MAX_DEPTH = MAX_PIECES = 2000
TOO_DEEP = f"it has more than the limit of {MAX_DEPTH:,} levels of brackets or operators"
NOT_NAMES = {"None", "True", "False", "null", "undefined", "true", "false"}


def source_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def children_of(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra] if node else []


def reference(source: str) -> str | None:
    """`row["text"]` is the variable `row.text`. None for an expression that computes something."""
    known = REFERENCE.fullmatch(source) and source not in NOT_NAMES
    return ".".join(re.findall(r"\w+", source)) if known else None


def key_of(node: Node | None) -> str | None:
    """What a definition, an assignment or a key adds to an address."""
    written = source_of(node)
    if re.fullmatch(r"""["']?[\w$-]+["']?""", written):
        return written.strip("\"'")
    return reference(written)


class Code(Document):
    separator = "."

    def __init__(self, path: str, data: bytes, grammar: object, quoting: Quoting) -> None:
        super().__init__(path, data)
        self.grammar, self.quoting = Language(grammar), quoting
        self._check_brackets()
        self.root = node = Parser(self.grammar).parse(data).root_node
        self._check_depth()
        if node.has_error:
            while broken := [child for child in node.children if child.has_error]:
                node = broken[0]
            raise self.refusal(node.start_byte, "Assay cannot parse this")
        self._bound: dict[str, list[Node]] = defaultdict(list)
        waiting = [("", self.root)]
        while waiting:
            name, node = waiting.pop()
            for part, child in self.members(node):
                full = self.counted(f"{name}.{part}".strip(".")) if part else name
                if part:
                    self._bound[full].append(child)
                waiting.append((full, child))

    def _check_brackets(self) -> None:
        """Before the parser builds its tree. Those in strings count too, hence the wide margin."""
        depth = 0
        for bracket in re.finditer(rb"([\[({])|[])}]", self.data):
            depth = depth + 1 if bracket[1] else max(0, depth - 1)
            if depth > 50 * MAX_DEPTH:
                raise self.refusal(bracket.start(), TOO_DEEP)

    def _check_depth(self) -> None:
        """Each `+` of a sum is a level too. The parser's queries crawl in a deep tree."""
        level = [self.root]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in node.children if child.child_count]
            if not level:
                return
        raise self.refusal(level[0].start_byte, TOO_DEEP)

    @abstractmethod
    def members(self, node: Node) -> Iterator[tuple[str, Node]]:
        """What is inside a node, each with what it adds to an address, which may be nothing."""

    @abstractmethod
    def unwrap(self, node: Node) -> tuple[Node, Step | None] | None:
        """The string inside brackets, or inside a call that only tidies or fills it."""

    @abstractmethod
    def operands(self, node: Node) -> Sequence[Node]:
        """What this node puts end to end, if it does."""

    @abstractmethod
    def join_of(self, node: Node) -> tuple[Node | None, Node] | None:
        """The separator and the list, if this node joins one."""

    @abstractmethod
    def string(self, node: Node, holes: dict[str, str]) -> Piece | None:
        """The piece, if this node is one quoted string. Its expressions are added to `holes`."""

    def is_formatted(self, name: str, node: Node) -> bool:
        return False

    @property
    def names(self) -> dict[str, list[Node]]:
        return self._bound

    def literal(self, name: str) -> Literal:
        node, *others = nodes = self._bound[name]
        if others:
            lines = first_few([str(n) for n in sorted(self.line(n.start_byte) for n in nodes)])
            raise AssayError(f"{self.path}: {name} is given a value on each of the lines {lines}.")
        if (outer := name.rpartition(".")[0]) in self._bound and self._is_string(outer):
            raise self.refusal(node.start_byte, f"{name} is only a part of {outer}")
        expression = self._expression(node)
        constants = {name: self._constant(name) for name in expression.holes if name.isupper()}
        return expression.literal(
            {name: text for name, text in constants.items() if text is not None},
            self.is_formatted(name, node),
        )

    def _is_string(self, name: str) -> bool:
        with suppress(AssayError):
            return bool(self._expression(self._bound[name][0]))
        return False

    def _constant(self, name: str) -> str | None:
        if len(nodes := self._bound.get(name, [])) != 1:
            return None
        if re.fullmatch(r"[1-9]\d{0,14}|0", source_of(nodes[0])):
            return source_of(nodes[0])
        with suppress(AssayError):
            literal = self._expression(nodes[0]).literal({}, False)
            return None if HOLE.search(literal.value) or literal.formatted else literal.value
        return None

    def _expression(self, node: Node) -> Expression:
        steps: list[Step] = []
        while inside := self.unwrap(node):
            node, step = inside
            steps = [step, *steps] if step else steps
        if Step("cleandoc") in [step for step in steps if step.name != "fill"][1:]:
            raise self.not_understood(node)
        holes: dict[str, str] = {}
        if joined := self.join_of(node):
            separator, items = joined
            pieces = self._items(separator, items, holes)
            span = items.start_byte + 1, items.end_byte - 1
        else:
            pieces, span = self._pieces(node, holes), (node.start_byte, node.end_byte)
        if len(pieces) > MAX_PIECES:
            raise self.refusal(
                node.start_byte, f"the string joins more than the limit of {MAX_PIECES:,} pieces"
            )
        return Expression(self, self.quoting, span, pieces, tuple(steps), holes)

    def _items(self, separator: Node | None, items: Node, holes: dict[str, str]) -> list[Piece]:
        joint = separator and self.string(separator, holes)
        if not joint or holes or not children_of(items):
            raise self.not_understood(separator or items)
        pieces: list[Piece] = []
        for item in children_of(items):
            first, *rest = self._pieces(item, holes)
            pieces += [replace(first, joint=joint.value if pieces else ""), *rest]
        return pieces

    def _pieces(self, node: Node, holes: dict[str, str]) -> list[Piece]:
        pieces, waiting = [], [node]
        while waiting:
            if operands := self.operands(node := waiting.pop()):
                waiting += reversed(operands)
            else:
                piece = self.string(node, holes)
                if not piece:
                    hole = self.hole(node, source_of(node), holes)
                    piece = Piece(node.start_byte, node.end_byte, hole)
                pieces.append(piece)
        return pieces

    def hole(self, node: Node, source: str, holes: dict[str, str]) -> str:
        if not (name := reference(source := source.strip())):
            raise self.not_understood(node)
        holes.setdefault(name, source)
        return hole(name)

    def not_understood(self, node: Node) -> AssayError:
        shown = shorten(one_line(source_of(node)), 80)
        return self.refusal(
            node.start_byte,
            f"Assay cannot tell what text `{shown}` gives without running it. Give that part a "
            "name on a line of its own, or address a string inside it",
        )
