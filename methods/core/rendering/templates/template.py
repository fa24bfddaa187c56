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
from methods.core.rendering.prompt_files.settings import header_of
from methods.core.rendering.templates import jinja
from methods.core.rendering.templates.engine import TURN, Engine, TemplateError, turn_mark, typed
from methods.core.strings.fields import MARKS, as_slot_text
from methods.core.template import VARIABLE, fill, variable_name, variables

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
def _engine(text: str, syntax: Syntax, has_history: bool) -> Engine:
    # Imported here, so that an application with a plain prompt loads neither.
    from methods.core.rendering.templates.handlebars import Handlebars
    from methods.core.rendering.templates.jinja import Jinja

    if syntax == "dotprompt":
        return Handlebars(text.strip())
    if syntax == "prompty":
        text = ROLE_MARKS[syntax].sub(lambda found: turn_mark(found[1].lower()), text)
    return Jinja(jinja.with_role_marks(text) if has_history else text)


class Template:
    """Raises TemplateError for a text that does not parse, or that fails on these values."""

    def __init__(self, bundle: Bundle, path: str) -> None:
        self.path, self.text, self.form = path, bundle.text(path), bundle.form(path)
        given = bundle.constants(path) | self.form.values
        self._fixed = {variable_name(name): value for name, value in given.items()}
        self._is_as_written = not is_address(path) and self.form.syntax in MARKS
        # A bundle that was frozen without its front matter resumes with its history as text.
        self._has_history = self.form.syntax == "prompty" and path in bundle.front_matter
        self._threads = sorted(map(variable_name, header_of(bundle, path).threads))
        with self._naming():
            text = as_slot_text(self.text, self.form.syntax) if self._is_as_written else self.text
            self._source = self.form.before_filling(text)
            has_logic = self.form.syntax in WITH_LOGIC
            self._engine = (
                _engine(self._source, self.form.syntax, self._has_history) if has_logic else None
            )
        self.names = (
            set(map(variable_name, self._engine.kinds)) if self._engine else variables(text)
        )
        self._unplaced = [name for name in self._threads if self.names and name not in self.names]
        self.names |= set(self._unplaced)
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
            values |= {name: f"{jinja.THREAD}{name}{jinja.THREAD}" for name in self._threads}
            text = self._engine.render(
                {n: typed(values[variable_name(n)], kinds[n]) for n in kinds}
            )
        # Prompty puts a thread last if the template has no place for it.
        return jinja.with_roles_read(text) + "".join(values[name] for name in self._unplaced)

    def turns(self, values: Mapping[str, str]) -> list[Message]:
        parts, turns = [self.role or "user", *self.filled(values).split(TURN)], []
        for role, text in zip(parts[::2], parts[1::2], strict=True):
            if role not in ROLES:
                raise TemplateError(f"{self.path}: {role[:40]!r} is not a role.")
            for position, piece in enumerate(pieces := text.split(jinja.THREAD)):
                if position % 2:
                    with self._naming():
                        turns += jinja.thread_turns(piece, {**values, **self._fixed}[piece])
                elif piece.strip():
                    if self.form.syntax == "prompty":
                        piece = piece.strip() if len(pieces) > 1 else piece.strip("\n")
                    turns.append(Message(role=ROLES[role], content=piece))
        return turns

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except AssayError as error:
            raise TemplateError(f"{self.path}, as {self.form.syntax}: {error.message}.") from None


def templates_of(bundle: Bundle) -> list[Template]:
    """Those that make the messages."""
    elsewhere = {*bundle.descriptions, *bundle.parts}
    return [Template(bundle, path) for path in bundle.prompts if path not in elsewhere]
