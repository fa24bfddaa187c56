"""The difference between two bundles, for people."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from methods.core.bundle import Bundle

SIGNS = {"added": "+", "removed": "-", "same": " ", "gap": "@"}


@dataclass(frozen=True)
class Line:
    kind: Literal["added", "removed", "same", "gap"]
    text: str
    old: int | None = None
    new: int | None = None

    @property
    def sign(self) -> str:
        return SIGNS[self.kind]


@dataclass(frozen=True)
class FileDiff:
    path: str
    status: Literal["new", "changed", "deleted"]
    lines: list[Line]
    line_ends_change: bool

    @property
    def added(self) -> int:
        return sum(line.kind == "added" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.kind == "removed" for line in self.lines)

    def __str__(self) -> str:
        lines = (line.sign + line.text for line in self.lines)
        return "\n".join([f"--- {self.path}", f"+++ {self.path}", *lines])


def diff_bundles(before: Bundle, after: Bundle) -> list[FileDiff]:
    diffs = []
    for path in before.changed_paths(after):
        old, new = before.files.get(path), after.files.get(path)
        diffs.append(
            FileDiff(
                path=path,
                status="new" if old is None else "deleted" if new is None else "changed",
                lines=list(_lines(_split(old or b""), _split(new or b""))),
                line_ends_change=bool(old and new and (b"\r\n" in old) != (b"\r\n" in new)),
            )
        )
    return diffs


def _split(data: bytes) -> list[str]:
    text = data.decode(errors="backslashreplace").replace("\r\n", "\n")
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _visible(line: str) -> str:
    """A model reads characters that a person cannot see, so a reviewer is shown them by number."""
    text = line.removesuffix("\n")
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\t" else f"<U+{ord(c):04X}>" for c in text)


def _lines(old: list[str], new: list[str]) -> Iterator[Line]:
    for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes():
        if hunk[0][1]:
            yield Line("gap", f"@ from line {hunk[0][3] + 1}")
        for tag, old_start, old_end, new_start, new_end in hunk:
            olds, news = range(old_start, old_end), range(new_start, new_end)
            if tag == "equal":
                pairs = zip(olds, news, strict=True)
                yield from (Line("same", _visible(old[o]), o + 1, n + 1) for o, n in pairs)
            else:
                yield from (Line("removed", _visible(old[o]), old=o + 1) for o in olds)
                yield from (Line("added", _visible(new[n]), new=n + 1) for n in news)
