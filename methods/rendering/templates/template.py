"""One prompt of a bundle, ready to fill: its variables, and the turns that it makes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

from methods.core.address import is_address
from methods.core.bundle import Bundle
from methods.core.chat import Message
from methods.core.errors import AssayError
from methods.core.escaping import field_name
from methods.core.form import ROLES, WITH_LOGIC, Syntax
from methods.core.template import VARIABLE, fill, variable_name, variables
from methods.rendering.templates.engine import TURN, Engine, TemplateError, turn_mark, typed
from methods.slots.fields import MARKS, as_slot_text

LEARNED = "learned_context"
"""The one variable that generated code fills, rather than a case."""
ROLE_MARKS: dict[Syntax, re.Pattern[str]] = {
    "prompty": re.compile(
        r"(?im)^[ \t]*+#?[ \t]*+(system|developer|user|assistant)(?:\[[^\]\n]*\])?[ \t]*:[ \t]*\r?$"
    ),
    "dotprompt": re.compile(r"""\{\{~?\s*role\s+["'](\w+)["']\s*~?\}\}"""),
}
FIRST_ROLES: dict[Syntax, str] = {"prompty": "system", "dotprompt": "user"}


@lru_cache(64)
def _engine(text: str, syntax: Syntax) -> Engine:
    # Imported here, so that an application with a plain prompt loads neither.
    from methods.rendering.templates.handlebars import Handlebars
    from methods.rendering.templates.jinja import Jinja

    if syntax == "dotprompt":
        return Handlebars(text.strip())
    if syntax == "prompty":
        text = ROLE_MARKS[syntax].sub(lambda found: turn_mark(found[1].lower()), text)
    return Jinja(text)


class Template:
    """Raises TemplateError for a text that does not parse, or that fails on these values."""

    def __init__(self, bundle: Bundle, path: str) -> None:
        self.path, self.text, self.form = path, bundle.text(path), bundle.form(path)
        given = self.form.constants | self.form.values
        self._fixed = {variable_name(name): value for name, value in given.items()}
        self._is_as_written = not is_address(path) and self.form.syntax in MARKS
        with self._naming():
            text = as_slot_text(self.text, self.form.syntax) if self._is_as_written else self.text
            self._source = self.form.before_filling(text)
            has_logic = self.form.syntax in WITH_LOGIC
            self._engine = _engine(self._source, self.form.syntax) if has_logic else None
        self.names = (
            set(map(variable_name, self._engine.kinds)) if self._engine else variables(text)
        )
        self.variables = self.names - {LEARNED, *self._fixed}
        """Those that it takes from a case."""
        self.role = self.form.role or FIRST_ROLES.get(self.form.syntax)
        """Of its first turn, where that is stated."""

    @property
    def asks(self) -> bool:
        """Whether it ends in a message of the user that holds something of the case."""
        marks = ROLE_MARKS.get(self.form.syntax)
        roles = [self.role or "user", *(marks.findall(self.text) if marks else ())]
        return bool(self.variables) and roles[-1].lower() == "user"

    def places(self) -> list[tuple[str, re.Match[str]]]:
        """Each variable's name, and where the text has it. Not for a syntax with logic."""
        pattern = MARKS[self.form.syntax][0] if self._is_as_written else VARIABLE
        return [(name, at) for at in pattern.finditer(self.text) if (name := field_name(at))]

    def is_fixed(self, name: str) -> bool:
        return variable_name(name) in self._fixed

    def filled(self, values: Mapping[str, str]) -> str:
        values = {**values, **self._fixed}
        if not self._engine:
            return self.form.after_filling(fill(self._source, values))
        with self._naming():
            if missing := sorted(self.names - values.keys()):
                raise TemplateError(f"no value was given for {missing[0]}")
            kinds = self._engine.kinds
            return self._engine.render(
                {n: typed(values[variable_name(n)], kinds[n]) for n in kinds}
            )

    def turns(self, values: Mapping[str, str]) -> list[Message]:
        parts, turns = [self.role or "user", *self.filled(values).split(TURN)], []
        for role, text in zip(parts[::2], parts[1::2], strict=True):
            if role not in ROLES:
                raise TemplateError(f"{self.path}: {role[:40]!r} is not a role.")
            if self.form.syntax == "prompty":
                text = text.strip("\n")
            if text.strip():
                turns.append(Message(role=ROLES[role], content=text))
        return turns

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except AssayError as error:
            raise TemplateError(f"{self.path}, as {self.form.syntax}: {error.message}.") from None


def templates_of(bundle: Bundle) -> list[Template]:
    """Those that make the messages."""
    described = set(bundle.descriptions)
    return [Template(bundle, path) for path in bundle.prompts if path not in described]
