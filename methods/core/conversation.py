"""Conversations: as text for methods, judges and pages, and with a prompt fitted around one."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from methods.core.chat import Message, Part, parts_of, system, text_of
from methods.core.images import PREFIX

Given = str | Sequence[Message]
"""What a model is to answer: one input, or the turns so far."""


def transcript(given: Given) -> str:
    """A lone turn of the user's is just what it says, so that it equals the same plain input."""
    if isinstance(given, str):
        return given
    if [turn["role"] for turn in given] == ["user"]:
        return "\n".join(_lines(given[0]))
    return "\n\n".join(f"{turn['role'].capitalize()}: " + "\n".join(_lines(turn)) for turn in given)


def likely_bytes(turns: Sequence[Message]) -> int:
    """Of their text, for estimates."""
    return sum(len("".join(_lines(turn)).encode()) + 16 for turn in turns)


def _lines(turn: Message) -> Iterator[str]:
    for part in parts_of(turn):
        if part["type"] == "image_url":
            yield f"[image {part['image_url']['url'].removeprefix(PREFIX)[:16]}]"
        elif part["text"]:
            yield part["text"]
    for call in turn.get("tool_calls", ()):
        yield f"[calls {call['function']['name']} with {call['function']['arguments']}]"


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
