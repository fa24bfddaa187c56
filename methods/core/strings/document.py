"""The interface of a codec: a parsed file whose strings can be named, read and replaced."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from methods.core.errors import AssayError
from methods.core.form import Step

# No text that can be sent holds half a surrogate pair, so two of them mark an expression's place.
HOLE = re.compile("\ud800([^\ud801]*)\ud801")
MAX_NAME_CHARACTERS = 50_000_000


def hole(name: str) -> str:
    return f"\ud800{name}\ud801"


def unnumbered(name: str) -> str:
    """`reply.return@2` is the second of the values that are called `reply.return`."""
    return re.sub(r"@\d+", "", name)


@dataclass(frozen=True)
class Literal:
    value: str
    """As the program gets it, with a hole for each expression."""
    start: int
    end: int
    """The bytes that a new spelling replaces."""
    spellings: Callable[[str], Iterator[str]]
    """Source for another value, the most like the old first. Only the last has to be right."""
    steps: tuple[Step, ...] = ()
    margin: str = ""
    constants: Mapping[str, str] = field(default_factory=dict)
    computed: Mapping[str, str] = field(default_factory=dict)
    formatted: bool = False
    """Whether the file is seen to pass it through `str.format`."""


class Document(ABC):
    separator: ClassVar[str] = "/"
    """Between the parts of a name."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data = path, data
        try:
            self.text = data.decode()
        except UnicodeDecodeError as error:
            raise AssayError(f"{path} is not UTF-8 text (at byte {error.start}).") from None
        self.newline = "\r\n" if "\r\n" in self.text else "\n"
        self._named = 0

    def counted(self, name: str) -> str:
        """Each name repeats those around it, so a small file can have gigabytes of them."""
        self._named += len(name)
        if self._named > MAX_NAME_CHARACTERS:
            raise AssayError(
                f"{self.path} is too deeply nested to find a string in: its addresses pass the "
                f"limit of {MAX_NAME_CHARACTERS:,} characters."
            )
        return name

    @property
    @abstractmethod
    def names(self) -> Collection[str]:
        """Of all that it holds, whether a string or not."""

    @abstractmethod
    def literal(self, name: str) -> Literal:
        """The string under one of its names. Raises AssayError for anything else."""

    def offset(self, index: int) -> int:
        """The byte at which a character starts."""
        return len(self.text[:index].encode())

    def line(self, offset: int) -> int:
        return self.data.count(b"\n", 0, offset) + 1

    def refusal(self, offset: int, problem: str) -> AssayError:
        return AssayError(f"{self.path}, line {self.line(offset)}: {problem}.")

    def whole_characters(self, offset: int, text: str) -> str:
        """Escapes may spell a character as two halves."""
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise self.refusal(offset, "the string holds half of a surrogate pair") from None


def pointer(parent: str, key: object) -> str:
    """RFC 6901."""
    return f"{parent}/{str(key).replace('~', '~0').replace('/', '~1')}"


def escaped(text: str, special: Mapping[str, str], by_number: Callable[[int], str]) -> str:
    """What a reader could not see, or an editor might mangle, goes by its number."""
    return "".join(special.get(c) or (c if c.isprintable() else by_number(ord(c))) for c in text)


USUAL_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def long_escape(number: int) -> str:
    """As Python, TOML and YAML all write it."""
    return f"\\u{number:04x}" if number < 0x10000 else f"\\U{number:08x}"


def double_quoted(text: str) -> str:
    return '"' + escaped(text, USUAL_ESCAPES | {'"': '\\"'}, long_escape) + '"'


def is_visible(text: str) -> bool:
    """Whether its lines can be written as they are."""
    return text.replace("\n", "").replace("\t", "").isprintable()
