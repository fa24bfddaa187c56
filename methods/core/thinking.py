"""Telling a model's thinking from its answer, where both come in one text."""

import json
import re

# Marks that models are trained to write. Tags that a prompt asks for, such as <reasoning>,
# are part of the answer: the application receives them too.
MARKS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<seed:think>": "</seed:think>",
    "<thought>": "</thought>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}
QUOTES = "`'\"“”‘’"
IN_A_SENTENCE = re.compile(r"(?:[^\s.!?。] +|[(\[])\Z")
NEARBY = 20


def split_thinking(text: str) -> tuple[str, str]:
    """The reasoning, and the answer that follows it."""
    for opening, closing in MARKS.items():
        if text.lstrip().startswith(opening):
            rest = text.replace(opening, "", 1)
            end = _end_of_thinking(rest, closing)
            return _cut(rest, rest.find(closing) if end is None else end, closing)
    # Some chat templates write the opening mark themselves, so the reply has only the other.
    opening, closing = next(iter(MARKS.items()))
    end = _end_of_thinking(text, closing)
    if end is None or opening in text[:end] or text.count("```", 0, end) % 2 or _is_data(text):
        return "", text
    return _cut(text, end, closing)


def _cut(text: str, end: int, closing: str) -> tuple[str, str]:
    return (text, "") if end < 0 else (text[:end], text[end + len(closing) :].lstrip())


def _end_of_thinking(text: str, closing: str) -> int | None:
    """Where the mark is first used, rather than spoken of."""
    for mark in re.finditer(re.escape(closing), text):
        before = text[max(0, mark.start() - NEARBY) : mark.start()]
        after = text[mark.end() : mark.end() + 2]
        quoted = before and after and before[-1] in QUOTES and after[0] in QUOTES
        in_a_sentence = IN_A_SENTENCE.search(before) if before else after[:1] == " "
        if not quoted and (not in_a_sentence or after == "\n\n"):
            return mark.start()
    return None


def _is_data(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
