"""Running a synchronous engine in a thread, while its effects stay in the caller's loop."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Abandoned(BaseException):
    """Unwinds the engine. It is no Exception, because gepa catches those and carries on."""


class Bridge:
    """The engine never sees a failure of the Lab, so it can neither swallow nor change one."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: asyncio.Queue[Callable[[], Awaitable[Any]] | None] = asyncio.Queue()
        self._results: SimpleQueue[Any] = SimpleQueue()

    async def run(self, engine: Callable[[], object]) -> None:
        """Do the engine's jobs until it ends or one fails. Its thread is gone afterwards."""
        # A thread of its own: engines waiting in the loop's pool could starve the Lab of threads.
        with ThreadPoolExecutor(1, thread_name_prefix="gepa") as thread:
            ending = thread.submit(engine)
            ending.add_done_callback(lambda _: self._send(None))
            try:
                while job := await self._jobs.get():
                    self._results.put(await job())
            finally:
                self._results.put(Abandoned)
        ending.result()

    def call(self, job: Callable[[], Awaitable[Result]]) -> Result:
        """From the engine's thread: have the job done on the loop, and wait for its result."""
        self._send(job)
        result: Result = self._results.get()
        if result is Abandoned:
            self._results.put(Abandoned)  # For a call that is made while unwinding.
            raise Abandoned
        return result

    def _send(self, job: Callable[[], Awaitable[Any]] | None) -> None:
        self._loop.call_soon_threadsafe(self._jobs.put_nowait, job)
