"""What a call used, as its provider counts it."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

Count = Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class Tokens:
    input: int
    output: int
    cached: int = 0
    """The part of the input that was read from a cache."""
    cache_write: int = 0
    """The part of the input that was written to one."""
    reasoning: int = 0
    """A part of the output."""

    def uncached(self) -> "Tokens":
        return Tokens(self.input, self.output, reasoning=self.reasoning)

    @classmethod
    def reported(
        cls, read: int, written: int, cached: int | None, stored: int | None, thought: int | None
    ) -> "Tokens | None":
        """With no part above its whole. No prompt is empty, so 0 means that nobody counted."""
        stored = min(stored or 0, read)
        cached = min(cached or 0, read - stored)
        return cls(read, written, cached, stored, min(thought or 0, written)) if read else None
