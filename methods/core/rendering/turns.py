"""Fitting a prompt around a conversation."""

from collections.abc import Sequence
from itertools import takewhile

from methods.core.chat import Message, Part, parts_of, system, text_of


def _question_at(turns: Sequence[Message]) -> int | None:
    return max((n for n, turn in enumerate(turns) if turn["role"] == "user"), default=None)


def last_question(turns: Sequence[Message]) -> str:
    """What the user said last, which is what a prompt's {{input}} stands for."""
    return "" if (place := _question_at(turns)) is None else text_of(turns[place]["content"])


def with_question(turns: Sequence[Message], text: str) -> list[Message]:
    """The turns with that text in its place. Its images stay."""
    if (place := _question_at(turns)) is None or text == last_question(turns):
        return list(turns)
    parts: list[Part] = [part for part in parts_of(turns[place]) if part["type"] != "text"]
    content: str | list[Part] = [*parts, {"type": "text", "text": text}] if parts else text
    return [*turns[:place], {**turns[place], "content": content}, *turns[place + 1 :]]


def split_rules(turns: Sequence[Message]) -> tuple[list[str], list[Message]]:
    """The texts of the system turns that come first, and the other turns."""
    rules = [text_of(t["content"]) for t in takewhile(lambda t: t["role"] == "system", turns)]
    return rules, list(turns[len(rules) :])


def one_system_turn(rules: Sequence[str]) -> list[Message]:
    """Many chat templates allow no more."""
    return [system("\n\n".join(filter(None, rules)))] if any(rules) else []
