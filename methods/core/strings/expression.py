"""A string expression in code: its value, and source for another one in the same manner."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from methods.core.form import FILL, Step, after_steps, indented
from methods.core.strings.document import HOLE, Document, Literal
from methods.core.strings.pieces import COMMENT, Piece, respelled
from methods.core.strings.variables import Operand, reference

Quoting = Callable[[str, Piece, Mapping[str, str], str], str]
"""From a value, the piece to be like, each hole's expression and the line end, to source."""


@dataclass(frozen=True)
class Expression:
    document: Document
    quoting: Quoting
    span: tuple[int, int]
    pieces: Sequence[Piece]
    steps: tuple[Step, ...]
    holes: Mapping[str, str]

    @property
    def raw(self) -> str:
        return "".join(piece.joint + piece.value for piece in self.pieces)

    @property
    def computed(self) -> dict[str, str]:
        """The source of each expression in it that is more than a name."""
        return {name: str(source) for name, source in self.holes.items() if not reference(source)}

    def literal(self, constants: Mapping[str, str], formatted_later: bool) -> Literal:
        tidying = [step for step in self.steps if step != FILL]
        # An expression gets its value first, so one of several lines defeats a dedent.
        steps = (FILL, *tidying) if self.holes and FILL not in self.steps else self.steps
        late = steps[steps.index(FILL) :] if FILL in steps else ()
        return Literal(
            after_steps(steps, self.raw),
            *self.span,
            self.spellings,
            steps=steps if tidying else (),
            margin=self._margin() if any(step.dedents for step in late) else "",
            constants=constants,
            computed=self.computed,
            formatted=formatted_later or FILL in self.steps,
        )

    def spellings(self, value: str) -> Iterator[str]:
        data, (start, end), raw = self.document.data, self.span, self._laid_out(value)
        before, after = data[start : self.pieces[0].start], data[self.pieces[-1].end : end]
        yield before.decode() + respelled(data, self.pieces, raw, self._quote) + after.decode()
        gaps = [before, *(data[a.end : b.start] for a, b in pairwise(self.pieces)), after]
        comments = (comment for gap in gaps for comment in COMMENT.findall(gap.decode()))
        source = self._quote(raw, Piece(0, 0, ""))
        kept = "".join(comment + self.document.newline for comment in comments)
        yield f"({source}{kept})" if kept or len(self.pieces) > 1 else source

    def _quote(self, value: str, like: Piece) -> str:
        if len(self.pieces) == 1 and "\n" in value.rstrip("\n") and "\n" not in like.value.strip():
            like = like if like.is_tall or not like.opening else Piece(0, 0, "", '"""')
        parts, start = [], 0
        for found in HOLE.finditer(value):
            if isinstance(source := self.holes[found[1]], Operand):
                text, start = value[start : found.start()], found.end()
                parts += [self._text(text, like), f"({source})"] if text else [f"({source})"]
        rest = [self._text(value[start:], like)] if value[start:] or not parts else []
        return " + ".join([*parts, *rest])

    def _text(self, value: str, like: Piece) -> str:
        return self.quoting(value, like, self.holes, self.document.newline)

    def _laid_out(self, value: str) -> str:
        """With the old one's indentation and blank ends, as far as the steps take them off."""
        raw, bodies = self.raw, (indented(value, self._margin()), value)
        lead, tail = raw[: len(raw) - len(raw.lstrip())], raw[len(raw.rstrip()) :]
        leads = lead[: lead.rfind("\n") + 1], "", "\n"
        tails = tail, tail.rpartition("\n")[2], ""
        layouts = (one + body + other for body, one, other in product(bodies, leads, tails))
        return next((each for each in layouts if after_steps(self.steps, each) == value), value)

    def _margin(self) -> str:
        text = self.raw
        for step in self.steps:
            if step.dedents:
                was, now = _last_indent(text), _last_indent(step(text))
                return was[: len(was) - len(now)]
            text = step(text)
        return ""


def _last_indent(text: str) -> str:
    return str(["", *re.findall(r"(?m)^([ \t]*+)\S", text)][-1])


def by_line(atoms: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From the value and the source of each small part of a string, those of each line."""
    lines, value, source = {}, "", ""
    for part, written in atoms:
        value, source = value + part, source + written
        if part == "\n":
            lines[value], value, source = source, "", ""
    return lines
