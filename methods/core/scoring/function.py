"""A scorer that is the operator's own Python function."""

import asyncio
import inspect
import math
import os
import pkgutil
import runpy
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import SupportsFloat

from pydantic import Field

from methods.core import functions
from methods.core.canonical import Json, sha256
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.scoring.background import unless_stopped
from methods.core.scoring.base import Score, Scorer
from methods.core.scoring.patterns import within_a_run
from methods.core.scoring.subprocesses import Child
from methods.core.steps import Steps

AT_ONCE = min(32, (os.cpu_count() or 1) + 4)
BY_PATH = "<run_path>"
_loading = threading.Lock()


def load_function(location: str, what: str = "scorer") -> tuple[functions.Function, str]:
    """The function at `module:name` or `file.py:name`, and the hash of the file that defines it."""
    where, _, name = location.rpartition(":")
    try:
        if where.endswith(".py"):
            function = runpy.run_path(where, run_name=BY_PATH)[name]
        else:
            function = pkgutil.resolve_name(location)
        # A class finds its file through its module, which a file that was run by path lacks.
        is_moduleless = where.endswith(".py") and getattr(function, "__module__", "") == BY_PATH
        file = where if is_moduleless and isinstance(function, type) else None
        return function, sha256(
            Path(file or inspect.getfile(inspect.unwrap(function))).read_bytes()
        )
    except Exception as error:
        raise AssayError(f"The {what} {location} cannot be loaded: {error!r}.") from None


def load_pinned(name: str, location: str, pinned: str, what: str) -> functions.Function:
    """The function or class that a run froze, if its source still has that hash."""
    if location.startswith(functions.SCHEME):
        return functions.find_function(name, location, pinned)
    function, found = load_function(location, what)
    if found != pinned:
        raise AssayError(f"The source of the {what} {location} has changed since the freeze.")
    return function


@dataclass
class Replays:
    """Recorded scores that the function, as it is now, has yet to give again."""

    waiting: list[tuple[str, str, float]] = field(default_factory=list)
    """Each answer, with its expected value and its score."""
    has_new_scores: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Calls:
    """A scorer's calls in one run."""

    def __init__(self) -> None:
        self.places = asyncio.Semaphore(AT_ONCE)
        self._child: Child | None = None

    def child(self, name: str) -> Child:
        """The process that they are made in. It is killed when the run's event loop ends."""
        if not self._child:
            self._child = Child(f"{__name__}:{_score_in_child.__name__}", f"the scorer {name}")
            self._until_loop_ends = asyncio.create_task(asyncio.sleep(math.inf))
            self._until_loop_ends.add_done_callback(self._close)
        return self._child

    def _close(self, _: object) -> None:
        if self._child:
            self._child.close()
        self._child = None


def _score_in_child(settings: str, answer: str, expected: str) -> Score:
    with _loading:
        scorer = _scorer_of(settings)
    with within_a_run():
        return scorer.score(answer, expected)


@cache
def _scorer_of(settings: str) -> "PythonFunction":
    scorer = PythonFunction.model_validate_json(settings)
    scorer._function  # noqa: B018  Loaded once, before several threads want it.
    return scorer


class PythonFunction(Scorer, frozen=True):
    """Your own `function(answer, expected)`, which gives a score or `(score, feedback)`."""

    title = "Your own function"
    function: str
    """A name from ASSAY_SCORERS or, on the command line, `module:name` or `file.py:name`."""
    recheck: bool = True
    """Resume only if it repeats its recorded scores. Turn off for one whose scores vary."""
    timeout_seconds: float = Field(600, gt=0, allow_inf_nan=False)
    """The run stops if the function takes longer than this on one answer."""
    location: str = ""
    """Set when the protocol is frozen."""
    source_sha256: str = ""
    """Set when the protocol is frozen."""

    recomputable = False

    def problem_with(self, expected: str) -> None:
        return None

    async def grade(self, steps: Steps, key: str, case: Case, answer: str) -> Score:
        is_new = False

        async def call() -> Json:
            nonlocal is_new
            is_new = self._replays.has_new_scores = True
            await self._check_replays()
            score = await self._score_in_time(answer, case.expected)
            return [score.value, score.extracted, score.feedback]

        recorded = await steps.record(f"{key}/score", self.source_sha256, call, kind="score")
        if not is_new and self.recheck and not functions.is_declared_unchanged():
            self._replays.waiting.append((answer, case.expected, recorded[0]))
            # Only beside new scores, so that verifying, which makes none, runs no user's code.
            if self._replays.has_new_scores:
                await self._check_replays()
        return Score(*recorded)

    @cached_property
    def _replays(self) -> Replays:
        return Replays()

    async def _check_replays(self) -> None:
        """Its hash covers no helper module or data file, but a change there shows in its scores."""
        async with self._replays.lock:
            while self._replays.waiting:
                answer, expected, before = self._replays.waiting[0]
                now = (await self._score_in_time(answer, expected)).value
                if now != before:
                    raise AssayError(
                        f"The scorer {self.function} now gives {now:g} to an answer that it gave "
                        f"{before:g}, so start a new run. If it has not changed and its scores "
                        "vary, go on with `assay.load(RUN).resume(unchanged=True)`.",
                        "conflict",
                    )
                self._replays.waiting.pop(0)

    async def _score_in_time(self, answer: str, expected: str) -> Score:
        async def score() -> Score:
            async with self._calls.places:
                # Not on the loop's pool, which the run would wait for as it ends.
                scoring = asyncio.wrap_future(
                    functions.in_a_thread(partial(self._scoring(), answer, expected))
                )
                # It may fail just as it is given up, and asyncio would log that nobody looked.
                scoring.add_done_callback(lambda done: done.cancelled() or done.exception())
                try:
                    async with asyncio.timeout(self.timeout_seconds):
                        return await scoring
                except TimeoutError:
                    raise AssayError(
                        f"The scorer {self.function} took more than its `timeout_seconds` of "
                        f"{self.timeout_seconds:g} on an answer of {len(answer):,} characters."
                    ) from None

        with within_a_run():
            return await unless_stopped(score())

    def _scoring(self) -> Callable[[str, str], Score]:
        if functions.handed(self.function) or self.location.startswith("__main__:"):
            return self.score  # It belongs to this program, and may use any of its objects.
        return partial(self._calls.child(self.function).call, self.model_dump_json())

    @cached_property
    def _calls(self) -> Calls:
        return Calls()

    @cached_property
    def _function(self) -> functions.Function:
        """Loaded for each run, since a file may read its data as it is loaded."""
        return load_pinned(self.function, self.location, self.source_sha256, "scorer")

    def compare(self, answer: str, expected: str) -> Score:
        function = self._function
        try:
            result = functions.call_blocking(function, answer, expected)
        except Exception as error:
            # A broken instrument is not a wrong answer, so the run stops rather than score 0.
            raise AssayError(f"The scorer {self.function} raised {error!r}.") from None
        value, feedback = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if not isinstance(value, SupportsFloat) or not 0 <= float(value) <= 1:
            raise AssayError(
                f"The scorer {self.function} gave {value!r}, not a number from 0 to 1."
            )
        return Score(float(value), answer, str(feedback or f"It scored {float(value):g} of 1."))
