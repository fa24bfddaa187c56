"""How long a run still has, from its plan and the pace of its calls so far."""

import math
import time
from collections.abc import Callable

SECONDS_BETWEEN_COUNTS = 10


class Pace:
    def __init__(
        self, planned: int, made: Callable[[], int], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._planned, self._made, self._clock = planned, made, clock
        self._started = self._counted = clock()
        self._made_before, self._said = made(), ""  # A resumed run has made some already.

    def time_left(self) -> str:
        """Empty until there is a pace, and once the run has outgrown its plan."""
        if (now := self._clock()) - self._counted >= SECONDS_BETWEEN_COUNTS:
            self._counted, made, self._said = now, self._made(), ""
            if self._made_before < made < self._planned:
                each = (now - self._started) / (made - self._made_before)
                self._said = f" (about {math.ceil(each * (self._planned - made) / 60):,} min left)"
        return self._said
