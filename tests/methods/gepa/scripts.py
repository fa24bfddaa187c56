"""A scripted optimizer that answers the reflection requests of `gepa`."""

import random
import re

from methods.core.canonical import digest
from tests.support.world import QUEUES, colour_of


def is_reflection(seen):
    return "\n# Example 1\n" in (seen.last or "")


def instruction(seen):
    """The text that the request asks to have rewritten."""
    return seen.last.split("```")[1].strip()


def fenced(text):
    return f"Here it is.\n```\n{text}\n```"


def learned(seen):
    """The instruction, with a rule for each colour that the feedback corrects."""
    lines = instruction(seen).splitlines()
    for example in re.split(r"\n# Example \d+\n", seen.last)[1:]:
        if wanted := re.search(r"'(\w+)' was expected", example):
            rule = f"Send {colour_of(example)} tickets to {wanted[1]}."
            lines += [] if rule in lines else [rule]
    return "\n".join(lines)


def noise(seen):
    """Gives a wide Pareto front, so that the choice of each parent is a real draw."""
    messages = seen.body["messages"]
    if is_reflection(seen):
        return fenced(f"Wording {digest(messages)[:8]}.")
    return random.Random(digest(messages)).choice(list(QUEUES.values()))


def with_gepa(fallback_script):
    """Answers gepa's reflections, and leaves every other request to that script."""
    return lambda seen: fenced(learned(seen)) if is_reflection(seen) else fallback_script(seen)
