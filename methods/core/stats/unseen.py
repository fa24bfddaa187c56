"""Discounting held-out cases that someone has already seen."""

from typing import Annotated

from pydantic import BaseModel, PlainSerializer

from methods.core.wording import count

Positions = Annotated[frozenset[int], PlainSerializer(sorted)]


class Unseen(BaseModel, frozen=True):
    """By their positions. Every case that is in none of these sets counts in full."""

    left_out: Positions = frozenset()
    """Not tested: they were trained on, or read along with all the others of their run."""
    opened: Positions = frozenset()
    """Tested, but a gain counts as 0. People open the failures, so the rest alone are no sample."""
    edited: Positions = frozenset()
    """Their expected answer has changed since a look, which may have turned a loss into a gain."""
    removed: int = 0
    """How many cases are missing, of those that this candidate failed to be kept on."""

    def most_for(self, position: int, answers_differ: bool) -> float:
        if position in self.edited:
            return -1 if answers_differ else 0
        return 0 if position in self.opened else 1

    def discounts(self) -> list[str]:
        said = []
        if self.opened:
            cases = count(len(self.opened), "case")
            said.append(f"A gain counts as 0 on {cases} that had been read or trained on.")
        if self.edited:
            said.append(
                f"The expected answer of {count(len(self.edited), 'case')} has changed since a "
                "run, so there any difference between the two sides counts as a loss."
            )
        return said

    @property
    def removal(self) -> str:
        return (
            f"This candidate was tested on these cases and {self.removed:,} more, and was not "
            "kept. It cannot be kept without them, since they may be the ones that it lost."
        )
