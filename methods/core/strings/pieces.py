"""Spreading a new value over the pieces of a joined string, so that untouched ones stay."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from methods.core.strings.document import HOLE

WORD = re.compile(rf"(?s)(?:{HOLE.pattern}|\w+|.)")
COMMENT = re.compile(r"(?s)[ \t]*(?:(?:#|//)[^\r\n]*|/\*.*?\*/)")
BARE_GAP = re.compile(r"[\s+,\\]*")


@dataclass(frozen=True)
class Piece:
    """One quoted string, or one name, of an expression."""

    start: int
    end: int
    value: str
    opening: str = ""
    """Its prefix and quotes. A name has none."""
    joint: str = ""
    """What a `join` puts in front of it."""
    lines: Mapping[str, str] = field(default_factory=dict)
    """How each of its lines is written, by that line's value."""

    @property
    def is_tall(self) -> bool:
        return any(quote in self.opening for quote in ('"""', "'''", "`"))


def lines_of(value: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", value)


def respelled(
    data: bytes, pieces: Sequence[Piece], value: str, quote: Callable[[str, Piece], str]
) -> str:
    """Source for all from the first piece to the last. The caller reads it back."""
    gaps = ["", *(data[one.end : other.start].decode() for one, other in pairwise(pieces))]
    # Where each piece has a line of its own, so does each new line.
    usual = [
        (bare, piece.joint)
        for gap, piece in zip(gaps, pieces, strict=True)
        if "\n" in gap and BARE_GAP.fullmatch(bare := COMMENT.sub("", gap))
    ]
    source = ""
    for gap, piece, share in zip(gaps, pieces, _shares(pieces, value), strict=True):
        if share == piece.value:
            spelled = data[piece.start : piece.end].decode()
        elif not share and (share is None or not piece.joint) and gap and BARE_GAP.fullmatch(gap):
            continue
        elif share and usual and not piece.is_tall:
            between, joint = usual[0]
            parts = share.split(joint) if "\n" in joint else [share] if joint else lines_of(share)
            spelled = re.sub(r"(?s)\r?\n.*(?=\n)", "", between).join(quote(p, piece) for p in parts)
        else:
            spelled = quote(share or "", piece)
        source += gap + spelled
    return source


def _shares(pieces: Sequence[Piece], value: str) -> list[str | None]:
    """Each piece's part of the new value. None for one whose joint is gone."""
    if len(pieces) == 1:
        return [value]
    old = [[word[0] for word in WORD.finditer(piece.joint + piece.value)] for piece in pieces]
    new = [word[0] for word in WORD.finditer(value)]
    offsets = [0, *accumulate(map(len, new))]
    moved = {}
    edits = SequenceMatcher(None, [word for words in old for word in words], new).get_opcodes()
    for kind, start, stop, first, last in edits:
        for index in range(start, stop):
            moved[index] = first + index - start if kind == "equal" or index == start else last
    cuts, reached = {0: 0}, 0
    for number, index in enumerate(accumulate(map(len, old[:-1])), 1):
        cut, joint = offsets[moved.get(index, len(new))], pieces[number].joint
        if cut >= reached and value.startswith(joint, cut):
            cuts[number], reached = cut, cut + len(joint)
    ends = dict(zip(cuts, [*list(cuts.values())[1:], len(value)], strict=True))
    return [
        value[cuts[number] + len(piece.joint) : ends[number]] if number in cuts else None
        for number, piece in enumerate(pieces)
    ]
