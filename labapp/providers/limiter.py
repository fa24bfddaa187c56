"""A run's rate limiter for one model: concurrency, requests a minute, and monthly caps."""

import asyncio
import math
import random
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from labapp.catalog.models import LanguageModel
from labapp.journal.journal import Journal
from labapp.limits import shared_state
from labapp.limits.caps import Ceiling, of_model, over_person
from labapp.limits.models import Charge, this_month
from labapp.providers.holdups import Holdup, in_seconds
from methods.core.errors import OutOfBudget
from methods.core.spend import in_money, money
from methods.core.wording import count

ROUND_SECONDS = 0.25
NOTICED_SECONDS = 2
"""A shorter wait for a rate limit is not worth a word."""
MOST_SPACING_SECONDS = 0.003
"""Longer than it takes to read and record one reply."""
SPACING_SHARE = 0.9
"""Of a call's time. Under 1, so that spacing never lets fewer calls through than the slots do."""


class RateLimiter:
    def __init__(
        self,
        journal: Journal,
        model: LanguageModel,
        earlier: Sequence[Charge],
        person_id: int | None,
        shared_caps: Sequence[Ceiling],
    ) -> None:
        """`earlier` is what other workers have charged for this run."""
        self.model = model
        self._journal = journal
        self._person_id = person_id
        self.caps = [*of_model(model), *shared_caps]
        self._spent = {c.month: c.picodollars for c in earlier if c.model == model.identity}
        self._in_flight: dict[str, int] = {}
        self._slots, self._spacing = Slots(), Spacing()
        self._closed_until = 0.0
        self.holdup: Holdup | None = None
        # One at a time, so that runs take turns and calls do not crowd each other over the cap.
        self._admitting = asyncio.Lock()
        self._keeper: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        # Not before it is needed: a run that is replaying would hold slots and use none.
        self._keeper = self._keeper or asyncio.create_task(self._keep_share())
        await self._slots.take()
        taken = time.monotonic()
        try:
            yield
        finally:
            self._spacing.saw(time.monotonic() - taken)
            self._slots.give_back()

    async def admit(self, picodollars: int) -> str:
        """Wait until a call may start, charge its worst case, and give the month charged."""
        if self.model.requests_per_minute is None and not self.caps:
            await self._wait_until_open()
            return self._charge(this_month(), picodollars, picodollars)
        async with self._admitting:
            month = await self._charge_under_cap(picodollars)
            try:
                await self._wait_for_start()
            except Exception:
                self.settle(month, picodollars, 0)
                raise
            return month

    async def keep_apart(self) -> None:
        """The last wait before a call is sent, of a few milliseconds."""
        slots = self._slots
        if slots.are_awaited and (seconds := self._spacing.wait(time.monotonic(), slots.size)):
            await asyncio.sleep(seconds)

    def settle(self, month: str, reserved: int, cost: int) -> None:
        self._charge(month, cost - reserved, -reserved)

    async def close_for(self, seconds: float) -> None:
        """The provider has said that there are too many requests, so every run holds back."""
        self._closed_until = max(self._closed_until, time.monotonic() + seconds)
        await self._journal.writer.call(
            partial(shared_state.close_for, self.model.identity, seconds)
        )

    def stop(self) -> None:
        if self._keeper:
            self._keeper.cancel()

    async def _keep_share(self) -> None:
        journal, slots = self._journal, self._slots
        try:
            while not journal.stop_signal.is_sent:
                occupied = max(slots.size, slots.in_use)
                terms, self.caps = await journal.writer.call(
                    partial(self._renew, occupied, slots.demand())
                )
                self.model = terms.model
                if terms.closed_seconds > 0:
                    until = time.monotonic() + terms.closed_seconds
                    self._closed_until = max(self._closed_until, until)
                slots.resize(terms.slots)
                await journal.stop_signal.sleep(ROUND_SECONDS)
        except Exception as error:
            journal.stop_signal.send(error)
        slots.resize(sys.maxsize)  # Those that wait go on, to find the stop signal.

    async def _wait_for_start(self) -> None:
        while True:
            await self._wait_until_open()
            if rate := self.model.requests_per_minute:
                book = partial(shared_state.book_start, self.model.identity, 60 / rate)
                why = f"is set to at most {count(rate, 'request')} a minute"
                await self._wait_for_limit(await self._journal.writer.call(book), why)
            if self._closed_until <= time.monotonic():
                return

    async def _wait_until_open(self) -> None:
        self._journal.stop_signal.check()
        while (seconds := self._closed_until - time.monotonic()) > 0:
            await self._wait_for_limit(seconds, "is at its rate limit")

    async def _wait_for_limit(self, seconds: float, why: str) -> None:
        if seconds >= NOTICED_SECONDS:
            why = f"{self.model.name} {why}"
            self.holdup = Holdup(on="rate_limit", why=why, until=in_seconds(seconds))
        await self._sleep(seconds)
        self.holdup = None

    async def _sleep(self, seconds: float) -> None:
        if seconds > self._journal.meter.seconds_left():
            raise OutOfBudget("minutes")
        await self._journal.stop_signal.sleep(seconds)
        self._journal.stop_signal.check()

    async def _charge_under_cap(self, picodollars: int) -> str:
        while True:
            self._journal.stop_signal.check()
            # Written before it is checked, so that two runs cannot both count on the same room.
            month = self._charge(this_month(), picodollars, picodollars)
            if not (passed := await self._first_passed(month, picodollars)):
                return month
            self.settle(month, picodollars, 0)
            cap, spent = passed
            if spent + picodollars > cap.picodollars:
                raise self._journal.stop_signal.pause(
                    f"{cap.whose} has cost {in_money(spent)} in {month}, and the next call could "
                    f"pass the monthly cap of {money(cap.usd)}. Raise it with `{cap.command}` "
                    "or wait for the next month, then resume."
                )
            await self._sleep(random.uniform(0, ROUND_SECONDS))

    async def _first_passed(self, month: str, picodollars: int) -> tuple[Ceiling, int] | None:
        """A cap that the charges pass, and what has been spent under it for good."""
        for cap in self.caps if picodollars else ():
            so_far = partial(shared_state.month_so_far, cap, month)
            charged, in_flight = await self._journal.writer.call(so_far)
            if charged > cap.picodollars:
                return cap, charged - in_flight
        return None

    def _renew(self, occupied: int, wanted: int) -> tuple[shared_state.GrantedSlots, list[Ceiling]]:
        terms = shared_state.renew_share(self._journal.run_id, self.model, occupied, wanted)
        return terms, [*of_model(terms.model), *over_person(self._person_id)]

    def _charge(self, month: str, picodollars: int, in_flight: int) -> str:
        if picodollars or in_flight:
            self._spent[month] = self._spent.get(month, 0) + picodollars
            self._in_flight[month] = self._in_flight.get(month, 0) + in_flight
            self._journal.writer.add(
                Charge(
                    model=self.model.identity,
                    model_name=self.model.name,
                    person_id=self._person_id,
                    month=month,
                    run_id=self._journal.run_id,
                    picodollars=self._spent[month],
                    in_flight=self._in_flight[month],
                )
            )
        return month


class Slots:
    """A semaphore whose size changes while it is in use."""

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


class Spacing:
    """Spreads out the starts of a busy model's calls.

    Calls that start together come back together, and each then waits while the others are read.
    """

    def __init__(self) -> None:
        self._quickest = math.inf
        self._last_start = -math.inf

    def saw(self, seconds: float) -> None:
        """How long a call held its slot."""
        self._quickest = min(self._quickest, seconds)

    def wait(self, now: float, slots: int) -> float:
        """Book the next start, and give the seconds until it."""
        apart = min(MOST_SPACING_SECONDS, SPACING_SHARE * self._quickest / max(1, slots))
        self._last_start = max(now, self._last_start + apart)
        return self._last_start - now
