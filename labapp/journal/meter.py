"""The meter: nothing is sent unless its worst case fits every limit."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labapp.journal.stopping import StopSignal
from methods.core.errors import OutOfBudget
from methods.core.spend import Limits, Spend

MOSTLY = 2 / 3


class Meter:
    def __init__(
        self, limits: Limits, spent: Spend, stop_signal: StopSignal, failed: Spend | None = None
    ) -> None:
        """`failed` is the part of `spent` that went on failed attempts."""
        self.limits = limits
        self.must_finish = False
        """Whether running out would now end the run, and not just its search."""
        self.wasted = Spend()
        """What failed attempts have cost this worker."""
        self.useful = Spend()
        self._spent, self._failed_before = spent, failed or Spend()
        self._in_flight = Spend()
        self._held_back: Callable[[], Spend] = Spend
        self._stop_signal = stop_signal
        self._settled = asyncio.Event()
        self._started = time.monotonic()

    @property
    def spent(self) -> Spend:
        return self._spent + Spend(milliseconds=int((time.monotonic() - self._started) * 1000))

    @property
    def committed(self) -> Spend:
        """What is spent, and what is held back for later."""
        return self.spent + self._held_back()

    @contextmanager
    def holding_back(self, amount: Callable[[Spend], Spend]) -> Iterator[None]:
        """Meanwhile no step may spend this amount, which is given what was held back before."""
        before = self._held_back
        self._held_back = lambda: amount(before())
        try:
            yield
        finally:
            self._held_back = before

    def seconds_left(self) -> float:
        limit = self.limits.amounts.get("minutes", math.inf)
        return (limit - self.committed.milliseconds) / 1000

    async def reserve(self, worst: Spend) -> None:
        while True:
            self._stop_signal.check()
            needed = self.committed + worst
            if limit := self.limits.passed_by(needed):
                raise self._pause_for_failures(limit, worst) or OutOfBudget(limit)
            if not self.limits.passed_by(needed + self._in_flight):
                self._in_flight += worst
                return
            # Calls in flight will likely cost less than they reserved, and make room.
            await self._settled.wait()

    def _pause_for_failures(self, limit: str, worst: Spend) -> Exception | None:
        """Failures may cut a search short, but they never end a run."""
        failed, spent = self._failed_before + self.wasted, self.spent
        to_blame = self.must_finish or failed.of(limit) > MOSTLY * spent.of(limit)
        if not to_blame or not failed.of(limit) or self.limits.passed_by(spent - failed + worst):
            return None
        return self._stop_signal.pause(
            f"Failed calls count for {failed.show(limit)} of budget.{limit}, which is "
            f"{self.limits.show(limit)}, and leave no room for the next. They count at their worst "
            "case, and were probably billed far less. Once the provider works, resume with "
            "--excuse-failures to go on without counting them, or cancel the run."
        )

    @contextmanager
    def as_spent(self, reserved: Spend) -> Iterator[None]:
        """For a call that waits on others. If those waited for its room, none would ever end."""
        self._in_flight -= reserved
        self._spent += reserved
        self.settle(Spend(), Spend())
        try:
            yield
        finally:
            self._in_flight += reserved
            self._spent -= reserved

    def settle(self, worst: Spend, cost: Spend, useful: bool = True) -> None:
        self._in_flight -= worst
        self._spent += cost
        if useful:
            self.useful += cost
        else:
            self.wasted += cost
        self._settled.set()
        self._settled = asyncio.Event()


class SharedReservation:
    """One reservation that several calls draw on in turn."""

    def __init__(self, meter: Meter, reserved: Spend) -> None:
        self._meter, self._left = meter, reserved

    async def draw(self, worst: Spend) -> None:
        if min(self._left - worst) >= 0:
            self._left -= worst
            return
        # Retries have used it up. Waiting while holding the rest could block others for ever.
        self.release()
        await self._meter.reserve(worst)

    def release(self) -> None:
        self._meter.settle(self._left, Spend())
        self._left = Spend()
