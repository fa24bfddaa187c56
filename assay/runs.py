"""Running a protocol from Python. Django is loaded by the first call."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from methods.core.functions import on_this_loop
from methods.core.stats.findings import Finding
from methods.core.stats.verdict import Confirmation, Verdict

Status = Literal["queued", "running", "paused", "finished", "failed", "cancelled"]


@dataclass(frozen=True, repr=False)
class Run:
    """A run as it stood when it was loaded."""

    id: str
    question: str
    status: Status
    verdict: Verdict | None
    reason: str
    confirmation: Confirmation | None
    """The held-out result, with `difference`, `lower` and `upper`."""
    warnings: Sequence[Finding]
    """All that speaks against the candidate, each with its `code`, `message` and `effect`."""
    files: Mapping[str, str]
    """The candidate's texts, by name."""
    calls: int
    _text: str
    _html: str
    _functions: Sequence[Callable[..., object]] = ()
    """Those that it was started with in this program."""

    def cases(self) -> list[dict[str, Any]]:
        """A row for each held-out case, with both answers. `pandas.DataFrame` takes it as it is.

        This opens them: they cannot prove a prompt that you write afterwards.
        """
        from labapp.embedded.setup import ask

        return list(ask("cases", self.id))

    def verify(self) -> str:
        """Recompute the verdict from the evidence. Raises AssayError if anything differs."""
        from labapp.embedded.setup import ask

        return str(ask("verified", self.id))

    def resume(
        self, *functions: Callable[..., object], unchanged: bool = False, anyway: bool = False
    ) -> "Run":
        """Go on, with the run's target and scorer if they were defined in a script or a cell.

        `unchanged` is your word that they, and all that they use, are as when the run started.
        `anyway` goes on even if a colleague is still labelling.
        """
        from labapp.embedded.running import resume_run

        return _work(partial(resume_run, self.id, functions, unchanged, anyway), functions)

    def extend(
        self,
        cases: Any,
        *functions: Callable[..., object],
        calls: int | None = None,
        usd: float | None = None,
    ) -> "Run":
        """A new run of the same candidate on the old cases and these. It pays for these alone.

        `cases` are rows, a DataFrame, a path or a data set's name. A run that was loaded needs its
        `functions` again, if they were defined in a script or a cell.
        """
        from labapp.embedded.going_on import extend_run

        functions, budget = (*self._functions, *functions), {"calls": calls, "usd": usd}
        return _work(partial(extend_run, self.id, cases, functions, budget), functions)

    def rescore(
        self,
        scorer: Any = None,
        *functions: Callable[..., object],
        calibration: str = "",
        judge: str = "",
    ) -> "Run":
        """A new run that scores the recorded replies again, or certifies the judge on a file.

        `scorer` is a name, a mapping or a `function(answer, expected)`.
        """
        from labapp.embedded.going_on import rescore_run

        functions = (*self._functions, *functions, *filter(callable, [scorer]))
        return _work(
            partial(rescore_run, self.id, scorer, calibration, judge, functions), functions
        )

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html


def run(
    protocol: Mapping[str, Any] | str | os.PathLike[str],
    *,
    concurrency: int = 8,
    resume: str | None = None,
) -> Run:
    """Freeze a protocol, given as a mapping or a path, and run it in this process.

    `models.target` may be a `function(input, files)`, of which `concurrency` calls run at once,
    and `scorer` a `function(answer, expected)`. Cases may be rows or a DataFrame.

    An unfinished run of the same protocol is resumed, unless it holds a function's results: the
    function may have been mended since. If nothing has changed, give that run's id as `resume`.
    """
    return _work(_prepared(protocol, concurrency, resume), _functions_in(protocol))


async def arun(
    protocol: Mapping[str, Any] | str | os.PathLike[str],
    *,
    concurrency: int = 8,
    resume: str | None = None,
) -> Run:
    """As `run`, but async functions run on the caller's loop, and so can use its clients.

    Cancelling it pauses the run.
    """
    work = await asyncio.to_thread(_prepared, protocol, concurrency, resume)
    from labapp.embedded.setup import with_database

    interrupted = threading.Event()
    with on_this_loop():
        working = asyncio.wrap_future(with_database(lambda: work(interrupted)))
    try:
        done = await asyncio.to_thread(load, await asyncio.shield(working))
        return replace(done, _functions=_functions_in(protocol))
    except asyncio.CancelledError:
        interrupted.set()
        await asyncio.wait([working])  # The calls in flight need this loop, and are recorded.
        raise


def _functions_in(protocol: object) -> list[Callable[..., object]]:
    given = protocol if isinstance(protocol, Mapping) else {}
    models = given["models"] if isinstance(given.get("models"), Mapping) else {}
    task = given["task"] if isinstance(given.get("task"), Mapping) else {}
    return list(filter(callable, [models.get("target"), given.get("scorer"), task.get("tools")]))


def _prepared(
    protocol: Mapping[str, Any] | str | os.PathLike[str], concurrency: int, resume: str | None
) -> Callable[[threading.Event], str]:
    _start()
    from labapp.embedded.protocol import write_protocol
    from labapp.embedded.running import run_protocol

    return partial(run_protocol, write_protocol(protocol), concurrency, resume)


def load(run_id: str) -> Run:
    """Any run of this installation, by its id or the first few characters of that."""
    from labapp.embedded.setup import ask

    facts = dict(ask("facts", run_id))
    return Run(_text=facts.pop("text"), _html=facts.pop("html"), **facts)


def _start() -> None:
    from labapp.embedded.setup import start_django

    start_django()


def _work(
    work: Callable[[threading.Event], str], functions: Sequence[Callable[..., object]]
) -> Run:
    from labapp.console.foreground import PAUSING
    from labapp.console.output import note
    from labapp.embedded.setup import with_database

    interrupted = threading.Event()
    working = with_database(lambda: work(interrupted))
    try:
        with _exiting_on_sigterm():
            return replace(load(working.result()), _functions=functions)
    except (KeyboardInterrupt, SystemExit):
        interrupted.set()
        note(PAUSING)
        wait([working])
        raise


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """By default that signal ends Python on the spot. A handler of the program's own is kept."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
