"""Calls that start together come back together, and each then waits while the others are read.

Shared commits keep gathering them, so those of a model that has no slot to spare are set apart.
"""

import math

MOST_SECONDS = 0.003
"""Longer than it takes to read and record one reply."""
SHARE = 0.9
"""Of a call's time. Under 1, so that spacing never lets fewer calls through than the slots do."""


class Spacing:
    def __init__(self) -> None:
        self._quickest = math.inf
        self._last_start = -math.inf

    def saw(self, seconds: float) -> None:
        """How long a call held its slot."""
        self._quickest = min(self._quickest, seconds)

    def wait(self, now: float, slots: int) -> float:
        """Book the next start, and give the seconds until it."""
        apart = min(MOST_SECONDS, SHARE * self._quickest / max(1, slots))
        self._last_start = max(now, self._last_start + apart)
        return self._last_start - now
