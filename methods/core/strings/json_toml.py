"""Strings in JSON and TOML, by JSON pointer. The standard library says what each one holds."""

import json
import tomllib
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import ClassVar

import regex  # Before Python 3.11.5, `re` gets possessive groups wrong.

from methods.core.errors import AssayError
from methods.core.strings import document

QUOTED = r'"(?:[^"\\]++|\\.)*+"'
AFTER_A_KEY = regex.compile(r"\s*+[:=.]")
MAX_KEY_PARTS = 50
LONG_KEY = regex.compile(rf"\.(?:[ \t]*+[\w-]++[ \t]*+\.){{{MAX_KEY_PARTS - 1}}}")


def flattened(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    yield name, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flattened(item, document.pointer(name, key))


class Parsed(document.Document):
    """Their parsers give no positions. A string's token is the one whose change changes it."""

    language: ClassVar[str]
    token: ClassVar[regex.Pattern[str]]

    def __init__(self, path: str, data: bytes) -> None:
        super().__init__(path, data)
        try:
            values = flattened(self.parse(self.text))
            self._values = {self.counted(name): value for name, value in values}
        except (ValueError, RecursionError) as error:
            raise AssayError(f"{path} is not valid {self.language}: {error}.") from None

    @abstractmethod
    def parse(self, text: str) -> object: ...

    @abstractmethod
    def value_of(self, token: str) -> object: ...

    @abstractmethod
    def spellings(self, old: str, value: str) -> Iterator[str]: ...

    @property
    def names(self) -> dict[str, object]:
        return self._values

    def literal(self, name: str) -> document.Literal:
        if not isinstance(value := self._values[name], str):
            raise AssayError(f"{self.path}#{name} is not a string.")
        alike = [each for each in self.token.finditer(self.text) if self.value_of(each[0]) == value]
        # All at once, unless that renames a key on the way to it.
        values = [each for each in alike if not AFTER_A_KEY.match(self.text, each.end())]
        for tokens in chain([values], ([each] for each in values)):
            if found := self._deciding(tokens, name, value):
                start, end = map(self.offset, found.span())
                value = self.whole_characters(start, value)
                return document.Literal(value, start, end, partial(self.spellings, found[0]))
        raise AssayError(f"{self.path}#{name} cannot be found in the file's text.")

    def _deciding(
        self, tokens: list[regex.Match[str]], name: str, value: str
    ) -> regex.Match[str] | None:
        """Give each token a value of its own, and see which one shows under the name."""
        by_value = {f"{value}?{number}": token for number, token in enumerate(tokens)}
        parts, end = [], 0
        for other, token in by_value.items():
            parts += [self.text[end : token.start()], list(self.spellings('""', other))[-1]]
            end = token.end()
        try:
            shown = dict(flattened(self.parse("".join(parts) + self.text[end:]))).get(name)
        except ValueError:
            return None
        return by_value.get(shown) if isinstance(shown, str) else None


class JsonDocument(Parsed):
    language = "JSON"
    token = regex.compile(QUOTED)

    def parse(self, text: str) -> object:
        return json.loads(text)

    def value_of(self, token: str) -> object:
        return json.loads(token)

    def spellings(self, old: str, value: str) -> Iterator[str]:
        yield json.dumps(value, ensure_ascii="\\u" in old and old.isascii())


class TomlDocument(Parsed):
    language = "TOML"
    token = regex.compile(
        rf'(?s)#[^\n]*|"""(?:[^"\\]++|\\.|"(?!""))*+"{{3,5}}|\'\'\'.*?\'{{3,5}}|{QUOTED}|\'[^\']*\''
    )

    def parse(self, text: str) -> object:
        if LONG_KEY.search(self.token.sub("x", text)):  # The parser keeps each prefix of a key.
            raise AssayError(f"{self.path} has a key past the limit of {MAX_KEY_PARTS} parts.")
        return tomllib.loads(text)

    def value_of(self, token: str) -> object:
        return None if token[0] == "#" else tomllib.loads(f"value = {token}")["value"]

    def spellings(self, old: str, value: str) -> Iterator[str]:
        tall = "\n" in value or old[:3] in ('"""', "'''")
        # A line break right after the opening quotes is no part of the value.
        lead = self.newline if "\n" in value else ""
        if old[0] == "'" and document.is_visible(value) and "'" * (3 if tall else 1) not in value:
            quote = "'''" if tall else "'"
            yield quote + lead + value.replace("\n", self.newline) + quote
        if tall:
            body = document.escaped(
                value, document.USUAL_ESCAPES | {"\n": self.newline}, document.long_escape
            )
            yield '"""' + lead + regex.sub(r'"(?=""|"?\Z)', r'\\"', body) + '"""'
        yield document.double_quoted(value)
