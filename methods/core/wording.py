"""Small helpers for messages that people read."""

import difflib
import re
from collections.abc import Iterable, Sequence

# Control characters, and those that reverse what follows. Joiners and the plain marks of direction
# stay, since Persian, Hebrew and emoji are written with them.
DISGUISING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def shorten(text: str, limit: int) -> str:
    """Keep the head and the tail, where a long text usually says what it is about."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} […] {text[-half:]}"


def first_few(items: Sequence[str], limit: int = 10, separator: str = ", ") -> str:
    rest = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return separator.join([*items[:limit], *rest])


def suggest(name: str, valid: Iterable[str]) -> str:
    """What to say after refusing an unknown name."""
    names = sorted(valid)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {first_few(names, 20)}." if names else "There are none."


def one_line(text: str) -> str:
    return " ".join(text.split())


def undisguised(text: str) -> str:
    """For a file or terminal that someone else reads: such characters are spelled out."""
    return DISGUISING.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def as_rule(when: str, then: str) -> str:
    """One sentence, from the two parts that a model wrote."""
    kind, action = re.sub(r"(?i)^when\b|[\s.,:]+$", "", when).strip(), then.strip()
    return f"When {kind}: {action}" if kind and action else action
