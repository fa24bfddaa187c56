"""Taking a rewritten prompt out of a reply, when the prompt may hold code fences of its own."""

import re
from collections import Counter
from pathlib import PurePosixPath

OPENING = re.compile(r"(?m)(?:^|(?<=[:.!]))[ \t]{0,8}(`{3,})(?:([^\s`]*)[ \t]*\r?\n)?")
FENCE_LINE = re.compile(r"(?m)^[ \t]*(`{3,})([^\s`]*)[ \t]*\r?$")
PROSE = ("", "markdown", "md", "text", "txt", "plaintext", "prompt")
ANNOUNCEMENT = re.compile(
    r"(?i)\b(?:new|revised|updated|improved|rewritten|proposed|refined)(?: \w+)? "
    r"(?:instruction|prompt|version|file)|\bhere (?:it is|you go)\b|^\W*(?:sure|certainly)\b"
)


def unfenced(reply: str, path: str, before: str) -> str | None:
    """The new text of the file that read `before`. None if its block never closes."""
    if not (opening := OPENING.search(reply)):
        return reply
    lead, rest = reply[: opening.start()].strip(), reply[opening.end() :]
    inside, language = _up_to_closing(rest, opening[1]), (opening[2] or "").lower()
    suffix = PurePosixPath(path).suffix[1:].replace("yml", "yaml")
    could_be_the_file = language in (*PROSE, suffix)
    if inside is None or ANNOUNCEMENT.search(lead.rpartition("\n")[2]):
        return inside
    if not lead:
        is_all = not rest[len(inside) :].strip("` \t\r\n")
        return inside if could_be_the_file or is_all else reply
    # Either remarks stand around the prompt, or a prompt stands around its own example.
    as_block = (_likeness(inside, before), len(inside))
    as_whole = (_likeness(reply, before), len(reply) - len(inside))
    is_block = as_block > as_whole if could_be_the_file else as_block[0] > as_whole[0]
    return inside if is_block else reply


def _up_to_closing(text: str, opening: str) -> str | None:
    """Models nest fences of one length, so inner ones are told by coming in pairs."""
    fences = [each for each in FENCE_LINE.finditer(text) if len(each[1]) >= len(opening)]
    for index in range(0, len(fences), 2):
        fence, following = fences[index], fences[index + 1 : index + 2]
        opens_another = fence[2] or (following and not following[0][2] and len(opening) == 3)
        if not opens_another:
            return text[: fence.start()]
    # What is left is a closing fence at the end of a line of text, or none.
    start = fences[-1].end() if fences else 0
    end = text.rfind(opening, start)
    return text[:end] if end >= 0 and len(fences) % 2 == 0 else None


def _likeness(one: str, other: str) -> float:
    ours, theirs = (Counter(re.findall(r"\w+|```", text.casefold())) for text in (one, other))
    return (ours & theirs).total() / (ours.total() + theirs.total() or 1)
