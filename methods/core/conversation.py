"""A conversation as text, which is how methods, judges and pages read one."""

from collections.abc import Iterator, Sequence

from methods.core.chat import Message, parts_of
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
