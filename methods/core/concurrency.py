"""Running steps concurrently, with results in a fixed order and no paid work abandoned."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

from methods.core.errors import OutOfBudget

Item = TypeVar("Item")
Result = TypeVar("Result")


async def in_order(
    work: Callable[[int, Item], Awaitable[Result]], items: Sequence[Item], width: int = 512
) -> list[Result]:
    """Run `work(index, item)` on up to `width` items at once; give results in the items' order.

    After a failure nothing new starts, but work in flight ends by itself. Cancelling it, as a
    task group would, throws away replies that are already paid for.
    """
    results: dict[int, Result] = {}
    failures: list[Exception] = []
    waiting = iter(enumerate(items))

    async def worker() -> None:
        for index, item in waiting:
            if failures:
                return
            try:
                results[index] = await work(index, item)
            except Exception as error:
                failures.append(error)

    await asyncio.gather(*(worker() for _ in range(min(width, len(items)))))
    if failures:
        # An empty budget ends a stage quietly, so it must not hide a pause or a crash.
        raise min(failures, key=lambda error: isinstance(error, OutOfBudget))
    return [results[index] for index in range(len(items))]


def without_waiting(work: Coroutine[None, None, Result]) -> Result:
    """Run a coroutine that never waits. It needs no event loop, and can be called inside one."""
    try:
        work.send(None)
    except StopIteration as done:
        return cast(Result, done.value)
    raise RuntimeError("The coroutine waited.")


def run_to_end(work: Coroutine[None, None, Result]) -> Result:
    """As `asyncio.run`, also from a thread that has an event loop already."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()
