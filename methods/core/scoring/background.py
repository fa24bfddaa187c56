"""Scoring off a run's event loop, so that a slow scorer holds up neither calls nor a cancel."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Protocol, TypeVar

from methods.core.errors import AssayError
from methods.core.scoring.patterns import within_a_run

LOOK_SECONDS = 0.25
Result = TypeVar("Result")


class RunStop(Protocol):
    """What scoring needs of a run's stop signal."""

    urgent: bool

    def check(self) -> None: ...

    def send(self, cause: Exception) -> Exception: ...


run_stop: ContextVar[RunStop | None] = ContextVar("run_stop", default=None)


async def in_background(work: Callable[..., Result], *arguments: object) -> Result:
    """On a thread, under a run's time limit for patterns."""
    with within_a_run():
        return await unless_stopped(asyncio.to_thread(work, *arguments))


async def unless_stopped(scoring: Awaitable[Result]) -> Result:
    """Give up on it once the run is cancelled, or another answer could not be scored."""
    if not (stop := run_stop.get()):
        return await scoring
    task = asyncio.ensure_future(scoring)
    try:
        while not (await asyncio.wait([task], timeout=LOOK_SECONDS))[0]:
            if stop.urgent:
                stop.check()
        return task.result()
    except AssayError as error:
        # Otherwise every case in flight would be paid for, and wait out the same limit in turn.
        raise stop.send(error) from None
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
