"""Telling a model's thinking from its answer, where both come in one text."""

import re

THINKING = re.compile(r"\A(?P<whole>.*?)</think>|\A\s*<think>(?P<unfinished>.*)", re.DOTALL)


def split_thinking(text: str) -> tuple[str, str]:
    """The reasoning, and the answer that follows it."""
    if not (thought := THINKING.match(text)):
        return "", text
    reasoning = (thought["whole"] or thought["unfinished"] or "").replace("<think>", "", 1)
    return reasoning, text[thought.end() :].lstrip()
