"""A semaphore whose size changes while it is in use."""

import asyncio
from collections import deque


class Slots:
    def __init__(self) -> None:
        self.size = 0
        self.in_use = 0
        self._peak = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @property
    def are_awaited(self) -> bool:
        return bool(self._waiting)

    def resize(self, size: int) -> None:
        self.size = size
        self._admit()

    def demand(self) -> int:
        """The most that were wanted at once, since this was last asked."""
        peak, self._peak = self._peak, self.in_use + len(self._waiting)
        return peak

    async def take(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._peak = max(self._peak, self.in_use + len(self._waiting))
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.give_back()
            raise

    def give_back(self) -> None:
        self.in_use -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self.in_use < self.size:
            if not (turn := self._waiting.popleft()).cancelled():
                self.in_use += 1
                turn.set_result(None)
