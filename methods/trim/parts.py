"""A prompt cut into rules, and what words alone can tell of them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.rendering.inserting import TAG, prose_prompts
from methods.core.rendering.templates.template import ROLE_MARKS

HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+\S")
ITEM = re.compile(r" ?(?:[-*+•]|\d{1,9}[.)])[ \t]")
FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
SENTENCE_END = re.compile(r"""[.!?。！？]["')*_`]*\s*$""")
FRONT_MATTER = re.compile(r"(?s)---\r?\n.*?\n---[ \t]*(?:\r?\n|\Z)")
MARKUP = re.compile(r"\s*(?:</?[\w-]+[^<>]*>|<!--.*-->|-{3,}|={3,})\s*$")
"""A line that frames others, such as `<rules>`."""
COMMON = set(
    re.findall(
        r"\w+",
        "about after also always and any are before but can does each every for from has have into "
        "its may must never not one only should than that the their them then there these they "
        "this use was were what when where which will with you your",
    )
)


@dataclass(frozen=True)
class Part:
    path: str
    text: str
    """With the blank lines after it, so that a file is its parts end to end."""
    level: int = 0
    """Of a heading. It goes when all that is under it has gone."""
    frames: bool = False
    """It places a variable, starts a turn or wraps other text, so it stays."""

    @property
    def is_rule(self) -> bool:
        return not (self.level or self.frames)


def parts_of(bundle: Bundle) -> list[Part]:
    parts = []
    for path in [path for path in prose_prompts(bundle) if path not in bundle.descriptions]:
        text, turn = bundle.text(path), ROLE_MARKS.get(bundle.form(path).syntax, TAG)
        if front := FRONT_MATTER.match(text):
            parts.append(Part(path, front[0], frames=True))
        for piece in _pieces(text[front.end() if front else 0 :], turn):
            frames = TAG.search(piece) or turn.search(piece) or MARKUP.match(piece)
            heading = None if frames else HEADING.match(piece)
            level = len(heading[1]) if heading else 0
            parts.append(Part(path, piece, level, bool(frames or piece.isspace())))
    return parts


def _pieces(text: str, turn: re.Pattern[str]) -> Iterator[str]:
    """An item keeps what is indented under it, and a block of code stays with its lead-in."""
    piece, last, fence = "", "", ""
    for line in text.splitlines(keepends=True):
        opened = FENCE.match(line)
        if fence:
            fence = "" if opened and opened[1].startswith(fence) else fence
        else:
            alone = any(_stands_alone(each, turn) for each in (line, piece))
            if piece and line.strip() and (alone or (not opened and _starts_a_rule(last, line))):
                yield piece
                piece = ""
            fence = opened[1] if opened else ""
        piece, last = piece + line, line
    if piece:
        yield piece


def _stands_alone(line: str, turn: re.Pattern[str]) -> bool:
    return bool(HEADING.match(line) or MARKUP.match(line) or turn.fullmatch(line.strip()))


def _starts_a_rule(last: str, line: str) -> bool:
    if ITEM.match(line):
        return True
    return not line[0].isspace() and (not last.strip() or bool(SENTENCE_END.search(last)))


def with_headings(parts: Sequence[Part], rules: Collection[int]) -> set[int]:
    """These positions, and those of the headings that they leave with nothing under them."""
    gone = set(rules)
    for position in reversed([n for n, part in enumerate(parts) if part.level]):
        heading, under = parts[position], []
        for later in range(position + 1, len(parts)):
            if parts[later].path != heading.path or 0 < parts[later].level <= heading.level:
                break
            under.append(later)
        if under and gone.issuperset(under):
            gone.add(position)
    return gone


def without(bundle: Bundle, parts: Sequence[Part], rules: Collection[int]) -> Bundle:
    gone = with_headings(parts, rules)
    for path in {parts[position].path for position in gone}:
        text = ""
        for position, part in enumerate(parts):
            if part.path == path and position not in gone:
                text += part.text
            elif part.path == path and len(_end(part.text)) > len(_end(text)) and text.strip():
                # The gap after a list belongs to its last item, and has to outlive that.
                text = text.removesuffix(_end(text)) + _end(part.text)
        text = text.removesuffix(_end(text)) + _end(bundle.text(path)) if text.strip() else ""
        bundle = bundle.with_text(path, text)
    return bundle


def _end(text: str) -> str:
    return text[len(text.rstrip("\r\n")) :]


def halves(parts: Sequence[Part], group: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    """Cut between two sections if that is near the middle, since a section often goes as one."""
    middle = len(group) // 2
    near = range(max(1, len(group) // 3), len(group) - len(group) // 3)
    cuts = [cut for cut in near if parts[group[cut] - 1].level]
    cut = min(cuts, key=lambda cut: abs(cut - middle), default=middle)
    return group[:cut], group[cut:]


def words_of(text: str) -> set[str]:
    found = set(re.findall(r"[^\W\d_]{3,}", text.casefold())) - COMMON
    return {word.removesuffix("s") for word in found}


def cases_touching(parts: Sequence[Part], cases: Sequence[Case]) -> list[int]:
    """For each part, how many cases share a telling word with it: one that most of them lack."""
    said = [words_of(_text_of(case)) for case in cases]
    spread = Counter(word for words in said for word in words)
    telling = [{w for w in words_of(part.text) if spread[w] <= len(cases) / 2} for part in parts]
    return [sum(not words.isdisjoint(own) for words in said) for own in telling]


def alike(parts: Sequence[Part], position: int, among: Collection[int]) -> list[int]:
    """Those that share enough of its words, the most alike first. A common word counts less."""
    words = [words_of(part.text) for part in parts]
    spread, own = Counter(word for each in words for word in each), words[position]
    shared = {n: sum(1 / (spread[w] - 1) for w in sorted(own & words[n])) for n in sorted(among)}
    enough = [n for n in shared if 4 * shared[n] >= max(1, len(own))]
    return sorted(enough, key=lambda n: -shared[n])


def says_more(rule: Part, twin: Part, cases: Sequence[Case]) -> bool:
    """Whether it has a word or number that is in neither its twin nor any case.

    Such a rule may have a clause that nothing exercised, as in "…, unless they mention self-harm".
    """
    known = " ".join([twin.text, *map(_text_of, cases)])
    bullet = ITEM.match(rule.text)
    return bool(_terms(rule.text[bullet.end() if bullet else 0 :]) - _terms(known))


def _terms(text: str) -> set[str]:
    return words_of(text) | set(re.findall(r"\d+", text))


def _text_of(case: Case) -> str:
    return " ".join([case.input, case.context, case.expected, *case.variables.values()])
