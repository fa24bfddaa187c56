"""What models put around an answer: fences, emphasis, boxes, and words that lead up to it."""

import re
from collections.abc import Callable

import regex
from markdown_it import MarkdownIt
from markdown_it.token import Token

from methods.core.wording import one_line

LEAD_IN = (
    r"(?:\banswer[*_]{0,3}(?: (?:is|would be|should be|must be)\b[*_]{0,3} ?:?| ?[:：=])"
    r"|答案(?:是|为)?[:：]?|<answer>)"
)
STATED = regex.compile(rf"(?ir){LEAD_IN}")
BOX = regex.compile(r"(?r)\\(?:boxed|fbox) ?\{")
BRACE = regex.compile(r"\\.|[{}]")
REASONS = regex.compile(r"(?s)\A<(thinking|reasoning|scratchpad|analysis)>.*?</\1>")
FIELD_NAME = regex.compile(r"\A[*_#\s]*+\p{L}+(?: \p{L}+){0,2}[*_]*[:：][*_]*\s")
WRAPPED = regex.compile(
    r"""(?sx)(?|
        `{3,}+(?:[\w+-]*\n)?(.+?)`{3,} | `(.+)` | \*(.+)\* | _(.+)_ | \#{1,6}\ (.+) | \*\*\ (.+)
      | "(.+)" | '(.+)' | “(.+)” | ‘(.+)’ | «(.+)» | 「(.+)」 | \(([^(),]+)\)
      | \$(.+)\$ | \\\((.+)\\\) | \\\[(.+)\\\] | \\(?:boxed|text|textbf)\{(.+)\}
      | <\w+>(.+)</\w+>
    )"""
)
CLOSING_STOP = regex.compile(r"(?<=[^.])[.。]\Z|(?<=\p{L})[!！]\Z")
MOST_WRAPPINGS = 10
BULLETED = regex.compile(r"(?m)^ {0,8}(?:[-*•]|\d{1,4}[.)]) (.+)")
# Blocks alone: the rules for inline text are slow, and have no part in a fence.
BLOCKS = MarkdownIt("zero").enable(["fence", "list", "blockquote"])
LINE_END = re.compile(r"\r\n?|\n")


def bare(text: str) -> str:
    """Without the marks around the whole of it. Those inside it stay."""
    for _ in range(MOST_WRAPPINGS):
        text = CLOSING_STOP.sub("", text.strip())
        if not (wrapped := WRAPPED.fullmatch(text)):
            break
        text = wrapped[1]
    return one_line(text)


def boxed(text: str) -> str | None:
    """What the last LaTeX box holds."""
    if not (box := BOX.search(text)):
        return None
    depth = 1
    for brace in BRACE.finditer(text, box.end()):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[box.end() : brace.start()].strip()
    return None


def after_lead_in(text: str) -> str | None:
    """All that follows the last "Answer:" or its like."""
    if not (lead := STATED.search(text)):
        return None
    rest = text[lead.end() :].partition("</answer>")[0]
    return regex.sub(r"\A[*_]+\s", "", rest).strip() or None


def unlisted(text: str) -> list[str]:
    """The items of a bulleted or numbered list."""
    return BULLETED.findall(text)


def gist(text: str) -> str:
    """The one place in a reply that stands for its answer. One, so that hedging gains nothing."""
    text = REASONS.sub("", text).strip()
    if stated := boxed(text) or after_lead_in(text):
        return bare(stated.splitlines()[0])
    first, last = text.partition("\n\n")[0], text.rpartition("\n\n")[2]
    shorter = last if first.rstrip("*").endswith(":") else min(last, first, key=len)
    return bare(FIELD_NAME.sub("", bare(shorter)))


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
