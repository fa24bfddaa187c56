"""The retry policy: when a failed call is sent again, and which call goes first."""

import asyncio
import contextlib
import random
from collections import Counter
from dataclasses import dataclass, field

from django.conf import settings

from labapp.dialects.failures import Failure
from labapp.providers.holdups import Holdup

HEAD_START_SECONDS = 1
LONGEST_BACKOFF = 30
"""Times the first."""
LONGEST_WAIT_SECONDS = 1800
RATE_LIMIT_RETRIES = 15
"""With no reply to any call between them. That outlasts a quota that is counted by the minute."""
RETRIED = ("unreachable", "dropped", "garbled", "unfinished", "server", "rate_limit")
RETRIED_ONCE = ("timeout", "oversized")
"""These are charged in full, and are likely to happen again."""


class CallRefused(Exception):
    """The provider will not take this call."""


class RequestRefused(CallRefused):
    """For what this request holds, and not for the key, the credit or the model's name."""


class KeepsFailing(CallRefused):
    """The provider has had all its retries."""


@dataclass(eq=False)
class Retries:
    """One call's failures."""

    allowed: int
    kinds: Counter[str] = field(default_factory=Counter)

    def wait_after(self, failure: Failure) -> float | None:
        """The seconds until the next attempt, or None if there is to be none."""
        self.kinds[failure.kind] += 1
        limited = self.kinds["rate_limit"]
        if (
            limited > RATE_LIMIT_RETRIES
            or self.kinds.total() - limited > self.allowed
            or any(self.kinds[kind] > 1 for kind in RETRIED_ONCE)
            or (failure.wait or 0) > LONGEST_WAIT_SECONDS
        ):
            return None
        backoff = min(LONGEST_BACKOFF, 2 ** (self.kinds.total() - 1)) * random.uniform(0.5, 1)
        return max(failure.wait or 0, float(settings.FIRST_RETRY_SECONDS * backoff))


class RetryQueue:
    """While a role's model fails, one call retries and the others wait for what it finds.

    An outage then costs one call's retries, and not those of every call in flight.
    """

    def __init__(self) -> None:
        self.holdup: Holdup | None = None
        self.replies = 0
        self._first_outcome: asyncio.Event | None = None
        self._leader: tuple[Retries, asyncio.Future[KeepsFailing | None]] | None = None

    async def wait_for_first(self) -> None:
        """The first call has a head start, so that a wrong key or setting is rejected just once."""
        if not self._first_outcome:
            self._first_outcome = asyncio.Event()
        elif not self._first_outcome.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._first_outcome.wait(), HEAD_START_SECONDS)
            self._first_outcome.set()

    async def wait_for_leader(self, retries: Retries) -> None:
        while self._leader and self._leader[0] is not retries:
            if gave_up := await asyncio.shield(self._leader[1]):
                raise gave_up

    def failed(self, retries: Retries, holdup: Holdup) -> None:
        self._leader = self._leader or (retries, asyncio.get_running_loop().create_future())
        if self._leader[0] is retries:
            self.holdup = holdup

    def answered(self) -> None:
        self.replies += 1
        self._release(None)

    def leave(self, retries: Retries, gave_up: KeepsFailing | None) -> None:
        if self._first_outcome:
            self._first_outcome.set()
        if self._leader and self._leader[0] is retries:
            self._release(gave_up)

    def _release(self, gave_up: KeepsFailing | None) -> None:
        if self._leader:
            self._leader[1].set_result(gave_up)
        self._leader = self.holdup = None
