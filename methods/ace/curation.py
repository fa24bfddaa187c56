"""Changing a playbook. Models propose; this code applies, so no model rewrites it whole."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import ValidationError

from methods.ace.block import MARKER
from methods.ace.playbook import Bullet, Playbook, Section
from methods.core.canonical import Json
from methods.core.structured import Structured
from methods.core.template import variables
from methods.core.wording import one_line

LONGEST_BULLET = 1000
BYTES_PER_TOKEN = 4
# Words whose presence never changes what a rule says. Negations and numbers are not among them.
FILLER = frozenset(
    {"a", "an", "the", "please", "always", "should", "must", "that", "you", "do", "is", "are", "be"}
)


class Reflection(Structured):
    error: str = ""
    cause: str = ""
    lesson: str
    helpful: list[str] = []
    harmful: list[str] = []


class Operation(Structured):
    op: Literal["add", "edit", "merge", "delete"]
    ids: list[str] = []
    section: Section = "others"
    text: str = ""


class Curation(Structured):
    operations: list[Operation]


def tag(playbook: Playbook, reflections: Sequence[Reflection]) -> Playbook:
    for reflection in reflections:
        for name in {*reflection.helpful, *reflection.harmful}:
            if bullet := playbook.get(name):
                helpful = bullet.helpful + (name in reflection.helpful)
                harmful = bullet.harmful + (name in reflection.harmful)
                playbook = playbook.put(replace(bullet, helpful=helpful, harmful=harmful))
    return playbook


def text_problem(text: str) -> str | None:
    if not text or len(text) > LONGEST_BULLET:
        return f"its text must have 1 to {LONGEST_BULLET} characters"
    if variables(text) or MARKER in text or not text.isprintable():
        return "its text holds a variable, the block's marker or a control character"
    return None


def apply_operations(playbook: Playbook, operations: Sequence[Json]) -> tuple[Playbook, list[str]]:
    """The playbook after the sound operations, and why each of the others was dropped."""
    dropped = []
    for number, written in enumerate(operations, 1):
        try:
            playbook = _apply(playbook, Operation.model_validate(written))
        except ValidationError as error:
            first = error.errors()[0]
            dropped.append(f"operation {number}: {' '.join(map(str, first['loc']))} {first['msg']}")
        except ValueError as error:
            dropped.append(f"operation {number}: {error}")
    return playbook, dropped


def _apply(playbook: Playbook, operation: Operation) -> Playbook:
    text = one_line(operation.text)
    if operation.op != "delete" and (problem := text_problem(text)):
        raise ValueError(problem)
    if operation.op == "add":
        return playbook.add(operation.section, text)
    names = list(dict.fromkeys(operation.ids))
    bullets = [bullet for name in names if (bullet := playbook.get(name))]
    if not bullets or len(bullets) < len(names):
        raise ValueError("it names no bullet, or one that does not exist")
    if operation.op == "delete":
        return playbook.without(*names)
    if (operation.op == "edit") != (len(bullets) == 1):
        raise ValueError("edit takes one id, and merge takes two or more")
    return _merge(playbook, bullets, text)


def _merge(playbook: Playbook, bullets: Sequence[Bullet], text: str) -> Playbook:
    first, *others = bullets
    helpful, harmful = sum(b.helpful for b in bullets), sum(b.harmful for b in bullets)
    merged = replace(first, text=text, helpful=helpful, harmful=harmful)
    return playbook.put(merged).without(*(bullet.id for bullet in others))


def _gist(text: str) -> tuple[str, ...]:
    """What is left of a bullet without its wording.

    Similarity by a threshold would merge "send refunds to billing" with "send refunds to sales",
    so bullets are near-duplicates only when the words that carry meaning agree, in order.
    """
    words = re.findall(r"\d+(?:[.,]\d+)*|\w+|[-+*/^<>=%]", text.casefold())
    return tuple(word for word in words if word not in FILLER)


def tokens(playbook: Playbook) -> int:
    return -(-len(str(playbook).encode()) // BYTES_PER_TOKEN)


def tidy(playbook: Playbook, max_tokens: int) -> Playbook:
    """Merge near-duplicates, prune mostly harmful bullets, and enforce the cap."""
    alike: dict[tuple[str, ...], list[Bullet]] = {}
    for bullet in playbook.bullets:
        alike.setdefault(_gist(bullet.text), []).append(bullet)
    for bullets in alike.values():
        if len(bullets) > 1:
            playbook = _merge(playbook, bullets, bullets[0].text)
    harmful = [b.id for b in playbook.bullets if b.harmful >= 3 and b.harmful > 2 * b.helpful]
    playbook = playbook.without(*harmful)
    while tokens(playbook) > max_tokens:
        # Among equals the oldest goes: it has had the most chances to prove useful.
        weakest = min(playbook.bullets, key=lambda bullet: bullet.helpful - bullet.harmful)
        playbook = playbook.without(weakest.id)
    return playbook
