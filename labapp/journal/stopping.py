"""Stopping a run between steps."""

import asyncio
import contextlib
from typing import Literal


class Halt(Exception):
    """The run stops here, with its steps safe."""

    def __init__(self, status: Literal["paused", "cancelled", "queued"], reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


class LeaseLost(Exception):
    """Another worker holds this run now, so this one may write nothing more."""


class StopSignal:
    """Once it is sent, no new step starts. Steps in flight end, and are recorded."""

    def __init__(self) -> None:
        self.urgent = False
        """Whether even a running command must stop: the run is cancelled, or lost."""
        self._cause: Exception | None = None
        self._sent = asyncio.Event()

    @property
    def is_sent(self) -> bool:
        return self._cause is not None

    def send(self, cause: Exception) -> Exception:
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

    async def sleep(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._sent.wait(), seconds)
