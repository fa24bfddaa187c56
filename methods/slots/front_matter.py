"""The body of a `.prompty` or Dotprompt file. Its front matter is no part of the prompt."""

import re

from methods.core.errors import AssayError
from methods.slots.document import Document, Literal

BODY = "body"
OPENING = re.compile(r"(?:[ \t]*\r?\n|#[^\n]*\n)*---[ \t]*\r?\n")
CLOSING = re.compile(r"(?m)^---[ \t]*(?:\r?\n|\Z)")
MUSTACHE = re.compile(r"(?m)^\s*(?:template|format|kind):\s*[\"']?mustache\b")


class FrontMatterDocument(Document):
    names = (BODY,)

    def literal(self, name: str) -> Literal:
        start = 0
        if opening := OPENING.match(self.text):
            if not (closing := CLOSING.search(self.text, opening.end())):
                raise AssayError(f"The front matter of {self.path} has no closing line, ---.")
            start = closing.end()
        if found := MUSTACHE.search(self.text, 0, start):
            raise self.refusal(self.offset(found.end()), "Assay renders no Mustache, only Jinja")
        return Literal(
            self.text[start:], self.offset(start), len(self.data), lambda value: iter([value])
        )
