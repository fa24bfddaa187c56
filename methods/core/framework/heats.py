"""A heat: one method's search in a race, and its result."""

from collections.abc import AsyncIterator, Sequence
from typing import Literal, Protocol

from pydantic import BaseModel

from methods.core.bundle import Bundle
from methods.core.framework.lab import Lab
from methods.core.framework.method import Method

CUT_SHORT = {"out_of_budget": "ran out of budget", "failed": "failed"}


class Cost(BaseModel):
    calls: int = 0
    tokens: int = 0
    picodollars: int = 0


class Mark(BaseModel):
    """A validation score, and what the method had spent on answered calls by then."""

    spent: Cost
    score: float


class Heat(BaseModel):
    method: str
    ending: Literal["finished", "out_of_budget", "failed"]
    reason: str = ""
    candidate: str
    """The hash of the bundle that it puts forward, which may be the baseline."""
    score: float
    spent: Cost
    """Failed attempts included."""
    marks: list[Mark]


class RaceLab(Lab, Protocol):
    def heats(self, methods: Sequence[Method]) -> AsyncIterator[tuple[Heat, Bundle]]:
        """Let each method search in turn, on an equal share. A failure ends only its own heat."""
