"""Strings in YAML, by JSON pointer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import yaml

from methods.core.errors import AssayError
from methods.core.strings.document import Document, Literal, double_quoted, is_visible, pointer
from methods.core.wording import one_line

TEXT = "tag:yaml.org,2002:str"
COMMENT = re.compile(r"(?:[ \t]+#[^\r\n]*|[ \t]*)(?=\r?\n|\Z)")
# Plain in YAML 1.1 and 1.2 alike. Reading back rules out words such as `no`.
PLAIN = re.compile(r"[^\W\d_][^\n\t]+")


@dataclass(frozen=True)
class Scalar:
    """How a string was written, which its successor follows."""

    style: str | None
    indent: int
    """Of its lines, if it is or becomes a block."""
    outer: int
    """Of the collection that holds it."""
    comment: str
    ends_its_line: bool
    newline: str

    def spellings(self, value: str) -> Iterator[str]:
        is_block = self.style in ("|", ">")
        if is_visible(value) and "\n" not in value and not is_block:
            if self.style is None and PLAIN.fullmatch(value):
                yield value + self.comment
            if self.style == "'":
                yield "'" + value.replace("'", "''") + "'" + self.comment
        elif (
            is_visible(value)
            and value.rstrip("\n").rpartition("\n")[2].strip()
            and self.ends_its_line
        ):
            yield self._block(value)
        yield double_quoted(value) + self.comment

    def _block(self, value: str) -> str:
        step = str(self.indent - self.outer) if value.lstrip("\n")[0] in " \t" else ""
        ending = "+" if value.endswith("\n\n") else "" if value.endswith("\n") else "-"
        lines = (line and " " * self.indent + line for line in value.removesuffix("\n").split("\n"))
        return self.newline.join([f"|{step}{ending}{self.comment}", *lines])


class YamlDocument(Document):
    def __init__(self, path: str, data: bytes) -> None:
        super().__init__(path, data)
        self._nodes: dict[str, tuple[yaml.Node, yaml.Node | None]] = {}
        self._aliases: set[str] = set()
        try:
            # Nodes and not values: the application may have tags of its own.
            if root := yaml.compose(self.text, yaml.SafeLoader):
                self._walk(root, None, "", set())
        except (yaml.YAMLError, RecursionError) as error:
            said = one_line(re.sub(r'in "<unicode string>", |:\n.*\n *\^', "", str(error)))
            raise AssayError(f"{path} is not one valid YAML document: {said}.") from None

    def _walk(self, node: yaml.Node, parent: yaml.Node | None, name: str, seen: set[int]) -> None:
        self._nodes[self.counted(name)] = node, parent
        if id(node) in seen:
            self._aliases.add(name)
            return
        seen.add(id(node))
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode):
                    seen.add(id(key))
                    self._walk(value, node, pointer(name, key.value), seen)
        elif isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._walk(item, node, pointer(name, index), seen)

    @property
    def names(self) -> dict[str, tuple[yaml.Node, yaml.Node | None]]:
        return self._nodes

    @cached_property
    def _starts(self) -> dict[int, int]:
        """Of each scalar, by its end. A node's own start includes its anchor and tag."""
        tokens = yaml.scan(self.text, yaml.SafeLoader)
        scalars = (token for token in tokens if isinstance(token, yaml.ScalarToken))
        return {token.end_mark.index: token.start_mark.index for token in scalars}

    def literal(self, name: str) -> Literal:
        node, parent = self._nodes[name]
        place = self.offset(node.start_mark.index)
        if name in self._aliases:
            raise self.refusal(place, f"{name} is an alias of what stands here, so address that")
        end = node.end_mark.index
        if not isinstance(node, yaml.ScalarNode) or node.tag != TEXT or end not in self._starts:
            raise self.refusal(place, f"{name} is not a string")
        start, outer = self._starts[end], self._column(parent)
        indent, written = outer + 2, self.text[start:end]
        if node.style in ("|", ">"):
            header = re.match(r"[|>][-+\d]*", written)
            comment = COMMENT.match(written, header.end() if header else 0)
            # Blank lines after a block belong to it only if it says so.
            spare = r"\r?\n\Z" if header and "+" in header[0] else r"(?:\r?\n *)+\Z"
            end = start + len(re.sub(spare, "", written))
            first, own = re.search(r"\n( *)\S", written), re.search(r"( *)\S", node.value)
            indent = len(first[1]) - len(own[1]) if first and own else indent
        elif comment := COMMENT.match(self.text, end):
            end = comment.end()
        scalar = Scalar(
            node.style, indent, outer, comment[0] if comment else "", bool(comment), self.newline
        )
        value = self.whole_characters(place, node.value)
        return Literal(value, self.offset(start), self.offset(end), scalar.spellings)

    @staticmethod
    def _column(collection: yaml.Node | None) -> int:
        if isinstance(collection, yaml.MappingNode):
            return int(collection.value[0][0].start_mark.column)
        return collection.start_mark.column if collection else 0
