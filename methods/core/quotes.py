"""Showing a model untrusted text as data, and checking what it claims to quote from it."""

from methods.core.canonical import digest
from methods.core.wording import one_line

SHORTEST_QUOTE = 3
"""Fewer characters are in nearly every text, and show nothing."""


def fenced(**parts: str) -> str:
    """Each text between tags that depend on all of them, so that none can close its own."""
    mark = digest(parts)[:8]
    return "\n\n".join(f"<{name}-{mark}>\n{text}\n</{name}-{mark}>" for name, text in parts.items())


def is_quoted(quote: str, *sources: str) -> bool:
    """Whether it is a passage of one of these texts, to the letter, in any layout."""
    passage = one_line(quote)
    return bool(passage) and any(
        passage in text and len(passage) >= min(SHORTEST_QUOTE, len(text))
        for text in map(one_line, sources)
    )
