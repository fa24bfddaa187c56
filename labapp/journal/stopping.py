"""Stopping a run between steps."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Literal


class Halt(Exception):
    """The run stops here, with its steps safe."""

    def __init__(self, status: Literal["paused", "cancelled", "queued"], reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


class GivesWay(Halt):
    """Nothing is amiss, so this waits for work that would otherwise have to start again."""

    def __init__(self) -> None:
        super().__init__("queued", "It gave way to a run that was waiting.")


class LeaseLost(Exception):
    """Another worker holds this run now, so this one may write nothing more."""


class StopSignal:
    """Once it is sent, no new step starts. Steps in flight end, and are recorded."""

    def __init__(self) -> None:
        self.urgent = False
        """Whether even a running command must stop: the run is cancelled, or lost."""
        self._cause: Exception | None = None
        self._sent = asyncio.Event()
        self._unbroken = 0
        self._put_off: Exception | None = None

    @property
    def is_sent(self) -> bool:
        return self._cause is not None

    def send(self, cause: Exception) -> Exception:
        if isinstance(cause, GivesWay) and self._unbroken:
            self._put_off = cause
            return cause
        if not self.urgent and (not isinstance(cause, Halt) or cause.status == "cancelled"):
            self.urgent, self._cause = True, cause
        # A reason to pause outranks going back to the queue, where it would be forgotten.
        if not self._cause or (isinstance(self._cause, Halt) and self._cause.status == "queued"):
            self._cause = cause
        self._sent.set()
        return self._cause

    def pause(self, reason: str) -> Exception:
        return self.send(Halt("paused", reason))

    def check(self) -> None:
        if self._cause:
            raise self._cause

    @contextlib.asynccontextmanager
    async def unbroken(self) -> AsyncIterator[None]:
        """For work that cannot resume midway. Cut off at each turn, it might never end."""
        if self._put_off:
            await self._sent.wait()
        self.check()
        self._unbroken += 1
        try:
            yield
        finally:
            self._unbroken -= 1
            if self._put_off:
                self.send(self._put_off)

    async def sleep(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._sent.wait(), seconds)
