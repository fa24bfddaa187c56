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
from methods.core.strings.document import HOLE, Document, Literal, hole, unnumbered
from methods.core.strings.expression import Expression, Quoting
from methods.core.strings.pieces import Piece
from methods.core.strings.variables import CONSTANT, Holes, Operand, reference
from methods.core.wording import first_few, one_line, shorten

MAX_DEPTH = MAX_PIECES = 2000
TOO_DEEP = f"it has more than the limit of {MAX_DEPTH:,} levels of brackets or operators"
CALLED = re.compile(r"(?:await |new )?(?:\w+\.)*(\w+)(?:<[^(]*>)?\(")


def source_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def children_of(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra] if node else []


def key_of(node: Node | None) -> str | None:
    """What a definition, an assignment or a key adds to an address."""
    written = source_of(node)
    if re.fullmatch(r"""["']?[\w$-]+["']?""", written):
        return written.strip("\"'")
    return reference(written)


def is_text(node: Node) -> bool:
    while node.type == "parenthesized_expression":
        node = children_of(node)[0]
    return node.type in ("string", "concatenated_string", "template_string")


def named(key: Node | None, value: Node | None) -> Iterator[tuple[str, Node]]:
    """What a pattern takes apart, as `{text} = ask(…)` does, is named by the function called."""
    if key and value:
        called = CALLED.match(source_of(value)) if "pattern" in key.type else None
        words = "_".join(re.findall(r"\w+", source_of(key)))[:80]
        yield key_of(key) or (called[1] if called else words or "value"), value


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
        self.places: dict[str, Node] = {}
        """Each value once, under the one name that no other has."""
        waiting = [("", self.root)]
        while waiting:
            outer, node = waiting.pop()
            for part, values in self._named_inside(node).items():
                for number, value in enumerate(values, 1):
                    own = f"{part}@{number}" if len(values) > 1 else part
                    name = self.counted(f"{outer}.{own}".strip("."))
                    self.places[name] = value
                    for each in {name, unnumbered(name)}:
                        self._bound[each].append(value)
                    waiting.append((name, value))

    def _named_inside(self, node: Node) -> dict[str, list[Node]]:
        """The nearest values that have a name, in the file's order."""
        found, waiting = defaultdict(list), [*self.members(node)][::-1]
        while waiting:
            part, child = waiting.pop()
            if part:
                found[part].append(child)
            else:
                waiting += [*self.members(child)][::-1]
        return found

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
    def string(self, node: Node, holes: Holes) -> Piece | None:
        """The piece, if this node is one quoted string. Its expressions are added to `holes`."""

    @abstractmethod
    def imports(self) -> Iterator[tuple[str, str, Sequence[str]]]:
        """Each imported name, its name where it comes from, and the files that that could be."""

    def is_formatted(self, name: str, node: Node) -> bool:
        return False

    @property
    def names(self) -> dict[str, list[Node]]:
        return self._bound

    def literal(self, name: str) -> Literal:
        node, *others = nodes = self._bound[name]
        if others:
            lines = first_few([str(n) for n in sorted(self.line(n.start_byte) for n in nodes)])
            each = first_few(sorted(n for n in self.places if unnumbered(n) == unnumbered(name)))
            raise AssayError(
                f"{self.path}: {name} is given a value on each of the lines {lines}. Address one "
                f"of them: {each}."
            )
        if (outer := name.rpartition(".")[0]) in self._bound and self._is_string(outer):
            raise self.refusal(node.start_byte, f"{name} is only a part of {outer}")
        expression = self._expression(node)
        has_text = any(piece.opening for piece in expression.pieces)
        if not has_text and expression.computed and not name.endswith(".content"):
            raise self.not_understood(node)
        own = (n for n in expression.holes if CONSTANT.fullmatch(n) and self._is_global(n, name))
        constants = {each: text for each in own if (text := self.constant(each)) is not None}
        return expression.literal(constants, self.is_formatted(unnumbered(name), node))

    def _is_global(self, variable: str, name: str) -> bool:
        """Whether the string at `name` takes that variable from the top of the file."""
        parts = unnumbered(name).split(".")
        scopes = (".".join([*parts[:n], variable]) for n in range(1, len(parts)))
        node: Node | None = self._bound[name][0]
        while node := node and node.parent:
            if variable in re.findall(r"\w+", source_of(node.child_by_field_name("parameters"))):
                return variable.isupper()
        return variable.isupper() or not any(scope in self._bound for scope in scopes)

    def _is_string(self, name: str) -> bool:
        with suppress(AssayError):
            return not self._expression(self._bound[name][0]).computed
        return False

    def constant(self, name: str) -> str | None:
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
        self._joined(node, found := Holes())  # All must be known before any is named.
        pieces = self._joined(node, holes := Holes(found.seen))
        span = node.start_byte, node.end_byte
        if joined := self.join_of(node):
            span = joined[1].start_byte + 1, joined[1].end_byte - 1
        if len(pieces) > MAX_PIECES:
            raise self.refusal(
                node.start_byte, f"the string joins more than the limit of {MAX_PIECES:,} pieces"
            )
        return Expression(self, self.quoting, span, pieces, tuple(steps), holes)

    def _joined(self, node: Node, holes: Holes) -> list[Piece]:
        if not (joined := self.join_of(node)):
            return self._pieces(node, holes)
        separator, items = joined
        joint = separator and self.string(separator, holes)
        if not joint or HOLE.search(joint.value) or not children_of(items):
            raise self.not_understood(separator or items)
        pieces: list[Piece] = []
        for item in children_of(items):
            if item.type in ("list_splat", "spread_element"):  # It may give any number of items.
                raise self.not_understood(item)
            first, *rest = self._pieces(item, holes)
            pieces += [replace(first, joint=joint.value if pieces else ""), *rest]
        return pieces

    def _pieces(self, node: Node, holes: Holes) -> list[Piece]:
        pieces, waiting = [], [node]
        while waiting:
            if operands := self.operands(node := waiting.pop()):
                waiting += reversed(operands)
            elif piece := self.string(node, holes):
                pieces.append(piece)
            else:
                source = source_of(node)
                name = holes.name(source if reference(source) else Operand(source))
                pieces.append(Piece(node.start_byte, node.end_byte, hole(name)))
        return pieces

    def not_understood(self, node: Node) -> AssayError:
        shown = shorten(one_line(source_of(node)[:1000]), 80)
        return self.refusal(
            node.start_byte,
            f"Assay cannot tell what text `{shown}` gives without running it. Address a string "
            "inside it, or the one that it reads",
        )
