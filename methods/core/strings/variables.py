"""Naming the expressions inside a string, so that a case can give each a value."""

import re
from collections.abc import Iterable
from itertools import count

PART = r"[^\W\d]\w*"
REFERENCE = re.compile(rf"""{PART}(?:\??\.{PART}|\[(?:\d+|"\w+"|'\w+')\])*""")
NOT_NAMES = {"None", "True", "False", "null", "undefined", "true", "false"}
KEY = re.compile(r"""([\[(])["'](\w+)["']""")
QUOTED = re.compile(r"""(?s)\b[rbfRBF]*(?=["'])|(["'`])(?:\\.|(?!\1).)*\1""")
FILLER = {"self", "this", "await", "new", "if", "else", "for", "in", "or", "and", "is", *NOT_NAMES}
MOST_WORDS = 4
CONSTANT = re.compile(r"[^a-z]*[A-Z][^a-z]*|(?i:(?!user)\w+(?:prompt|instructions?))")
"""By its name. Any other at the top of a file, such as `question`, may be a case's input."""


class Operand(str):
    """The source of an expression that `+` joins on. It may not be valid inside an f-string."""


def reference(source: str) -> str | None:
    """`row["text"]` is the variable `row.text`. None for an expression that computes something."""
    known = REFERENCE.fullmatch(source) and source not in NOT_NAMES
    return ".".join(re.findall(r"\w+", source)) if known else None


class Holes(dict[str, str]):
    """The source of each expression in a string, by the name of its variable."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.seen: list[str] = []
        # Of two expressions that want one name, the same gets it wherever a candidate puts them.
        for source in sorted(known, key=lambda each: (not reference(each), each)):
            self.name(source)

    def name(self, source: str) -> str:
        """`ticket.strip()` is the variable `ticket_strip`."""
        self.seen.append(source)
        name = reference(source) or next((n for n in self if self[n] == source), None)
        if not name:
            taken, first = set(map(str.casefold, self)), _in_words(source)
            names = (first if n == 1 else f"{first}_{n}" for n in count(1))
            name = next(each for each in names if each.casefold() not in taken)
        self.setdefault(name, source)
        return name


def _in_words(source: str) -> str:
    """Never one word. A column `vip` holds what `"Sir" if vip else ""` reads, not what it gives."""
    bare = QUOTED.sub(" ", KEY.sub(r"\1\2", source[:300]))
    words = [word for word in dict.fromkeys(re.findall(r"\w+", bare)) if word not in FILLER]
    name = re.sub(r"^[\d_]+", "", "_".join(words[:MOST_WORDS]))[:80] or "expression"
    return name if len(words) > 1 else f"{name}_result"
