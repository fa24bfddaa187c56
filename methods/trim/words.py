"""What words alone can tell: which cases a rule may concern, and which rule may be its twin."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from methods.core.cases import Case
from methods.trim.parts import Part

COMMON = set(
    re.findall(
        r"\w+",
        "about after also always and any are before but can does each every for from has have into "
        "its may must never not one only should than that the their them then there these they "
        "this use was were what when where which will with you your",
    )
)


def words_of(text: str) -> set[str]:
    found = set(re.findall(r"[^\W\d_]{3,}", text.casefold())) - COMMON
    return {word.removesuffix("s") for word in found}


def cases_touching(parts: Sequence[Part], cases: Sequence[Case]) -> list[int]:
    """For each part, how many cases share a telling word with it: one that most of them lack."""
    said = [
        words_of(" ".join([case.input, case.context, case.expected, *case.variables.values()]))
        for case in cases
    ]
    spread = Counter(word for words in said for word in words)
    telling = [{w for w in words_of(part.text) if spread[w] <= len(cases) / 2} for part in parts]
    return [sum(not words.isdisjoint(own) for words in said) for own in telling]


def most_alike(parts: Sequence[Part], position: int, among: Collection[int]) -> int | None:
    """The one that shares most of its words, if enough. A word that many have counts less."""
    words = [words_of(part.text) for part in parts]
    spread, own = Counter(word for each in words for word in each), words[position]
    shared = {n: sum(1 / (spread[w] - 1) for w in sorted(own & words[n])) for n in sorted(among)}
    best = max(shared, key=shared.__getitem__, default=None)
    return best if best is not None and 4 * shared[best] >= max(1, len(own)) else None
