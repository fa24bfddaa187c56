"""A scorer that is the operator's own Python function."""

import asyncio
import inspect
import pkgutil
import runpy
from functools import lru_cache
from pathlib import Path
from typing import SupportsFloat

from methods.core.canonical import Json, sha256
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.functions import SCHEME, Function, call_blocking, find_function
from methods.core.steps import Steps
from methods.scoring.base import Score, Scorer


def load_function(location: str) -> tuple[Function, str]:
    """The function at `module:name` or `file.py:name`, and the hash of the file that defines it."""
    where, _, name = location.rpartition(":")
    try:
        if where.endswith(".py"):
            function = runpy.run_path(where)[name]
        else:
            function = pkgutil.resolve_name(location)
        return function, sha256(Path(inspect.getfile(inspect.unwrap(function))).read_bytes())
    except Exception as error:
        raise AssayError(f"The scorer {location} cannot be loaded: {error!r}.") from None


@lru_cache(maxsize=32)
def _frozen_function(location: str, source_sha256: str) -> Function:
    function, found = load_function(location)
    if found != source_sha256:
        raise AssayError(f"The source of the scorer {location} has changed since the freeze.")
    return function


class PythonFunction(Scorer, frozen=True):
    """Your own `function(answer, expected)`, which gives a score or `(score, feedback)`."""

    function: str
    """A name from ASSAY_SCORERS or, on the command line, `module:name` or `file.py:name`."""
    location: str = ""
    """Set when the protocol is frozen."""
    source_sha256: str = ""
    """Set when the protocol is frozen."""

    recomputable = False

    def problem_with(self, expected: str) -> None:
        return None

    async def grade(self, steps: Steps, key: str, case: Case, answer: str) -> Score:
        async def call() -> Json:
            score = await asyncio.to_thread(self.score, answer, case.expected)
            return [score.value, score.extracted, score.feedback]

        return Score(*await steps.record(f"{key}/score", self.source_sha256, call, kind="score"))

    def compare(self, answer: str, expected: str) -> Score:
        if self.location.startswith(SCHEME):
            function = find_function(self.function, self.location, self.source_sha256)
        else:
            function = _frozen_function(self.location, self.source_sha256)
        try:
            result = call_blocking(function, answer, expected)
        except Exception as error:
            # A broken instrument is not a wrong answer, so the run stops rather than score 0.
            raise AssayError(f"The scorer {self.function} raised {error!r}.") from None
        value, feedback = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if not isinstance(value, SupportsFloat) or not 0 <= float(value) <= 1:
            raise AssayError(
                f"The scorer {self.function} gave {value!r}, not a number from 0 to 1."
            )
        return Score(float(value), answer, str(feedback or f"It scored {float(value):g} of 1."))
