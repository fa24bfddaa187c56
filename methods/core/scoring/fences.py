"""Markdown's fenced blocks in a reply."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.token import Token

# Blocks alone: the rules for inline text are slow, and have no part in a fence.
BLOCKS = MarkdownIt("zero").enable(["fence", "list", "blockquote"])
LINE_END = re.compile(r"\r\n?|\n")


def with_backtick_fences(text: str) -> str:
    """With each `~~~` block written between backticks, which mean the same."""

    def in_backticks(block: Token) -> str:
        language = "".join(block.info.split()[:1])
        return f"```{language}\n{block.content.rstrip()}\n```"

    return _rewritten(text, ("~~~",), in_backticks)


def without_fences(text: str) -> str:
    """With what each block holds in place of the block."""
    return _rewritten(text, ("~~~", "```"), lambda block: block.content.rstrip())


def _rewritten(text: str, marks: tuple[str, ...], write: Callable[[Token], str]) -> str:
    if not any(mark in text for mark in marks):
        return text
    lines = LINE_END.split(text)
    for block in reversed(BLOCKS.parse(text)):
        if block.type == "fence" and block.map and block.markup.startswith(marks):
            lines[slice(*block.map)] = [write(block)]
    return "\n".join(lines)
