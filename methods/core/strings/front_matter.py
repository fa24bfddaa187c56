"""Files with front matter: Prompty, Dotprompt, and the Markdown of a skill or an agent."""

import re
from dataclasses import replace

from methods.core.bundle import BODY, FRONT_MATTER
from methods.core.errors import AssayError
from methods.core.strings.document import Document, Literal
from methods.core.strings.yaml_scalars import YamlDocument

OPENING = re.compile(r"(?:[ \t]*\r?\n|#[^\n]*\n)*---[ \t]*\r?\n")
CLOSING = re.compile(r"(?m)^---[ \t]*(?:\r?\n|\Z)")
MUSTACHE = re.compile(r"(?m)^\s*(?:template|format|kind):\s*[\"']?mustache\b")


def inside_fences(front_matter: str) -> str:
    """Its YAML. Raises unless a file that starts with this text would have just it in front."""
    if not front_matter:
        return ""
    opening = OPENING.match(front_matter)
    closing = opening and CLOSING.search(front_matter, opening.end())
    if not (opening and closing and closing.end() == len(front_matter) and "\n" in closing[0]):
        raise AssayError("Front matter starts with a line of ---, and ends with another.")
    return front_matter[opening.end() : closing.start()]


class FrontMatterDocument(Document):
    names = (BODY, FRONT_MATTER)

    def literal(self, name: str) -> Literal:
        start = 0
        if opening := OPENING.match(self.text):
            if not (closing := CLOSING.search(self.text, opening.end())):
                raise AssayError(f"The front matter of {self.path} has no closing line, ---.")
            start = closing.end()
        if found := MUSTACHE.search(self.text, 0, start):
            raise self.refusal(self.offset(found.end()), "Assay renders no Mustache, only Jinja")
        first, last = (start, len(self.text)) if name == BODY else (0, start)
        return Literal(
            self.text[first:last], self.offset(first), self.offset(last), lambda new: iter([new])
        )


class SkillDocument(Document):
    """Its one address is the `description`, from which an agent decides whether to use it."""

    names = ("description",)

    def literal(self, name: str) -> Literal:
        opening = OPENING.match(self.text)
        if not opening or not (closing := CLOSING.search(self.text, opening.end())):
            raise AssayError(f"{self.path} has no front matter between two lines of ---.")
        start = self.offset(opening.end())
        fields = YamlDocument(self.path, self.data[start : self.offset(closing.start())])
        if f"/{name}" not in fields.names:
            raise AssayError(f"The front matter of {self.path} has no {name}.")
        found = fields.literal(f"/{name}")
        return replace(found, start=start + found.start, end=start + found.end)
