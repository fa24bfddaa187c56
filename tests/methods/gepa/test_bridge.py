import asyncio
import contextlib
import threading

import pytest

from labapp.journal.stopping import Halt, LeaseLost
from methods.core.errors import OutOfBudget
from methods.gepa.engine import Bridge


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gepa")]


async def stubborn_engine(job):
    """Swallows every Exception and tries again, and calls once more on its way out."""
    bridge = Bridge()

    def engine():
        try:
            for _ in range(3):
                with contextlib.suppress(Exception):
                    bridge.call(job)
        finally:
            bridge.call(job)

    await bridge.run(engine)


@pytest.mark.parametrize(
    "error", [OutOfBudget("calls"), Halt("cancelled", "Cancelled."), LeaseLost(), KeyError()]
)
def test_a_failure_comes_out_as_itself_and_nothing_more_is_done(error):
    calls = []

    async def job():
        calls.append(threading.current_thread())
        raise error

    with pytest.raises(type(error)) as caught:
        asyncio.run(stubborn_engine(job))
    assert caught.value is error and calls == [threading.current_thread()]


def test_cancelling_the_task_ends_the_engine():
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(stubborn_engine(lambda: asyncio.sleep(60)), 0.05))


def test_a_failure_of_the_engine_is_not_lost():
    async def run():
        await Bridge().run(lambda: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        asyncio.run(run())


def test_more_engines_than_the_loop_has_threads_run_side_by_side():
    async def run():
        everyone = asyncio.Barrier(40)

        async def job():
            await everyone.wait()
            await asyncio.to_thread(int)

        await asyncio.gather(*(stubborn_engine(job) for _ in range(40)))

    asyncio.run(asyncio.wait_for(run(), 30))
