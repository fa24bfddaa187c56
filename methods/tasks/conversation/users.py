"""The user's side of a conversation: a script, or a model that plays a scenario."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import Protocol

from methods.core.canonical import derive_seed, digest
from methods.core.chat import Message, Reply, Request, assistant, system, user
from methods.core.roles import USER
from methods.core.steps import Steps
from methods.core.template import fill
from methods.core.trajectory import Ending

STOP = re.compile(r"#{2,}\s*STOP\s*#{2,}", re.IGNORECASE)
GREETING = "Hello! How can I help you?"
"""What the user's model is given to answer first, since an API wants that. No agent sees it."""
MANNERS = ("plain", "polite", "brief", "friendly", "formal", "casual", "hurried", "careful")
"""Each repeat of a case takes the next, so that repeats differ even at a temperature of 0."""
BROKE_OFF = "the simulated user broke off"
LEAKED = "the simulated user gave away its scenario"
NEVER_ENDED = "the simulated user never ended the conversation"
KEPT_WAITING = "the user was still waiting when the turns ran out"
STILL_HERE = "Okay, I'll wait. Please go ahead."
"""Said for a user who would leave while the agent is at work: an agent acts only when spoken to."""
WHOLE_WORDS, PASSAGE_WORDS = 6, 8
"""The fewest words in a row that give away a whole scenario, or a passage that says "you"."""
QUOTED = re.compile(r'"[^"]*"|“[^”]*”')
OPEN_QUESTION = re.compile(r"(?i)(?:^|[.!?\n])(?![^.!?\n]*\belse\b)[^.!?\n]*[?？]\W*$")
"""A text that ends with a question, other than whether there is anything else."""

Exchanges = Sequence[tuple[str, str]]
"""Each of the user's messages so far, with what the agent said to it."""


@cache
def prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text("utf-8").strip()


@dataclass(frozen=True)
class Move:
    """What the user does next: say something, end the conversation, or both."""

    text: str = ""
    ending: Ending | None = None
    why: str = ""


class User(Protocol):
    async def move(self, so_far: Exchanges) -> Move:
        """The agent answers its text, unless it ends the conversation."""


@dataclass(frozen=True)
class ScriptedUser:
    turns: Sequence[str]

    async def move(self, so_far: Exchanges) -> Move:
        if len(so_far) == len(self.turns):
            return Move(ending="finished")
        return Move(self.turns[len(so_far)])


@dataclass
class SimulatedUser:
    """Its steps are named by all that it has heard, and not by the side that it talks to.

    So the two sides of a pair share them until the agents say different things.
    """

    steps: Steps
    key: str
    replies: dict[str, Reply]
    """By key, including those that the other side has had."""
    scenario: str
    repeat: int
    brief: str
    closing: str
    max_turns: int
    _has_left: bool = False

    async def move(self, so_far: Exchanges) -> Move:
        if self._has_left:
            return Move(ending="finished")
        reply = await self._ask(str(len(so_far) + 1), so_far)
        text, stops = STOP.split(reply.text)[0].strip(), bool(STOP.search(reply.text))
        if (reply.flaw and not stops) or not (text or (stops and so_far)):
            return Move(text, "unknown", BROKE_OFF)
        if gives_away(text, self.scenario):
            return Move(text, "unknown", LEAKED)
        is_asked = not so_far or bool(OPEN_QUESTION.search(so_far[-1][1][-500:]))
        has_room = len(so_far) < self.max_turns
        if not stops:
            return Move(text) if has_room else await self._out_of_turns(text, so_far)
        if is_asked and text and has_room:
            self._has_left = True  # As in "Yes, do. ###STOP###", which the agent must still hear.
            return Move(text)
        state = await self._how_it_stands(so_far)
        if is_asked and state == "UNANSWERED":
            return Move(text, "unknown", BROKE_OFF)
        if state == "WAITING" and has_room and so_far[-1][0] != STILL_HERE:
            return Move(STILL_HERE)
        return Move(text, "finished")

    async def _out_of_turns(self, text: str, so_far: Exchanges) -> Move:
        """Either party may be the one that goes on and on, so the user is asked which."""
        if await self._how_it_stands(so_far) == "WAITING":
            return Move(text, "unfinished", KEPT_WAITING)
        return Move(text, "unknown", NEVER_ENDED)

    async def _how_it_stands(self, so_far: Exchanges) -> str:
        *before, (said, heard) = so_far
        reply = await self._ask("closing", [*before, (said, f"{heard}\n\n---\n{self.closing}")])
        words = set(re.findall(r"\b(?:DONE|WAITING|UNANSWERED)\b", reply.text.upper()))
        return words.pop() if len(words) == 1 else ""

    async def _ask(self, name: str, so_far: Exchanges) -> Reply:
        key = f"{self.key}/{USER}/{name}-{digest(so_far)[:16]}"
        if key not in self.replies:
            manner = MANNERS[(derive_seed(0, self.scenario) + self.repeat) % len(MANNERS)]
            messages: list[Message] = [
                system(fill(self.brief, {"scenario": self.scenario, "manner": manner})),
                user(GREETING),
                *(turn for said, heard in so_far for turn in (assistant(said), user(heard))),
            ]
            self.replies[key] = await self.steps.ask(key, USER, Request(messages))
        return self.replies[key]


def gives_away(text: str, scenario: str) -> bool:
    """Whether it recites the scenario. Facts, and what that has in quotation marks, are to say."""
    said, secret = (
        re.findall(r"\w+", each.casefold()) for each in (text, QUOTED.sub("", scenario))
    )
    for start, _, size in SequenceMatcher(None, secret, said, False).get_matching_blocks():
        is_addressed = bool({"you", "your"} & set(secret[start : start + size]))
        if size >= max(WHOLE_WORDS, len(secret)) or (size >= PASSAGE_WORDS and is_addressed):
            return True
    return "<scenario>" in text
