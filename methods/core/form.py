"""A prompt's form: what the application does with its text on the way to the model."""

import inspect
import re
import textwrap
from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel

Syntax = Literal[
    "plain",
    "format",
    "percent",
    "substitute",
    "replace",
    "fields",
    "dollar",
    "jinja",
    "prompty",
    "dotprompt",
]
Role = Literal["system", "user", "assistant"]
ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
WITH_LOGIC: tuple[Syntax, ...] = ("jinja", "prompty", "dotprompt")
"""These keep their own syntax in a bundle, as whole files do. Elsewhere, a variable is {{name}}."""


class Step(NamedTuple):
    """One thing that the code does to a literal. `fill` is where its variables get their values."""

    name: Literal["fill", "dedent", "cleandoc", "strip", "lstrip", "rstrip"]
    characters: str | None = None

    @property
    def dedents(self) -> bool:
        return self.name in ("dedent", "cleandoc")

    def __call__(self, text: str) -> str:
        if self.dedents:
            return textwrap.dedent(text) if self.name == "dedent" else inspect.cleandoc(text)
        return text if self.name == "fill" else str(getattr(text, self.name)(self.characters))


FILL = Step("fill")


def after_steps(steps: Iterable[Step], text: str) -> str:
    for step in steps:
        text = step(text)
    return text


def indented(text: str, margin: str) -> str:
    return re.sub(r"(?m)^(?=[^\n])", margin, text)


class Form(BaseModel, frozen=True, extra="forbid"):
    syntax: Syntax = "plain"
    role: Role | None = None
    """With none, a text that has variables is the user's message, and any other the system's."""
    turns: int = 0
    """The length of the list of messages that it is in."""
    steps: tuple[Step, ...] = ()
    margin: str = ""
    """The indentation that is still there when the variables are filled."""
    constants: dict[str, str] = {}
    """Variables whose values stand in the same file."""
    parts: tuple[str, ...] = ()
    """Constants that the bundle holds as prompts of their own, so that they may change."""
    values: dict[str, str] = {}
    """Variables whose values the protocol gives, or that the file imports."""
    imports: dict[str, str] = {}
    """The address of each imported one."""
    computed: dict[str, str] = {}
    """The source of each variable that is more than a name, since it may hold text of its own."""

    def settled(self, text: str) -> str:
        """The text as the code would pass it on: after `.strip()`, none can end in a line break."""
        while (tidy := after_steps(self.steps, self._lead(self.steps) + text)) != text:
            text = tidy
        return text

    def before_filling(self, text: str) -> str:
        return self._lead(self._late_steps) + indented(text, self.margin)

    def after_filling(self, text: str) -> str:
        return after_steps(self._late_steps, text)

    @property
    def _late_steps(self) -> tuple[Step, ...]:
        return self.steps[self.steps.index(FILL) :] if FILL in self.steps else ()

    @staticmethod
    def _lead(steps: Iterable[Step]) -> str:
        # cleandoc treats the first line apart, so the text starts on the second.
        return "\n" if Step("cleandoc") in steps else ""


PLAIN = Form()


class Tools(BaseModel, frozen=True):
    """The function definitions that go with each call. Their descriptions are prompts."""

    file: str
    outline: str
    """The file's list as JSON, in its own order, with every description empty."""


class ModelName(BaseModel, frozen=True):
    """The string by which the application names its model."""

    address: str
    spellings: dict[str, str]
    """By registered name. Under "" is today's."""
