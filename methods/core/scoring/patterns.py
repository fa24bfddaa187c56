"""Running a user's regular expression on a model's text."""

import re
import threading
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial

import regex

from methods.core.errors import AssayError
from methods.core.functions import in_a_thread
from methods.core.scoring.subprocesses import Child

RUN_SECONDS = 10
_seconds = ContextVar("seconds", default=20.0 * RUN_SECONDS)
"""Outside a run the limit is far longer, so that what a run could score can be verified."""
_one_search = threading.Lock()

LEADING_RUN = regex.compile(
    r"""(?P<flags>\(\?[ims]+\))?
    (?P<group>\((?:\?:|\?P?<\w+>)?)?
    (?P<each>\.|\\[dDsSwW]|\[\^?(?:[^][\\]|\\.)+\])[+*]\??
    (?(group)\))(?![?*+{])""",
    regex.VERBOSE,
)
DEPENDS_ON_ITS_START = regex.compile(r"\\[1-9gGK]|\(\*|\(\?(?![:=!<]|P<|[ims]+\))")


def compiles(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"not a valid regular expression: {error}") from None
    return pattern


@contextmanager
def within_a_run() -> Iterator[None]:
    token = _seconds.set(RUN_SECONDS)
    try:
        yield
    finally:
        _seconds.reset(token)


def last_match(pattern: str, text: str) -> str | None:
    """The last match's first group, or all of it. Models reason first and answer last."""
    try:
        matches = list(regex.finditer(_once_per_run(pattern), text, timeout=_seconds.get()))
    except TimeoutError:
        raise _too_slow(pattern, text) from None
    return captured(matches[-1]) if matches else None


def occurs(pattern: str, text: str) -> bool:
    try:
        return bool(regex.search(_once_per_run(pattern), text, timeout=_seconds.get()))
    except TimeoutError:
        raise _too_slow(pattern, text) from None


def occurs_by_re(pattern: str, text: str) -> bool:
    """For runs frozen with `re`, whose `\\w` differs. Only killing its process can stop it."""
    with _one_search:
        searching = in_a_thread(partial(_re_process().call, pattern, text))
        if not wait([searching], _seconds.get()).done or searching.exception():
            timed_out = not searching.done()
            _re_process().close()
            _re_process.cache_clear()
            if timed_out:
                raise _too_slow(pattern, text)
        return bool(searching.result())


@cache
def _re_process() -> Child:
    child = Child(f"{__name__}:{_re_search.__name__}", "a schema's patterns")
    child.call("", "")  # The time that it takes to start is not a pattern's.
    return child


def _re_search(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text))


def _too_slow(pattern: str, text: str) -> AssayError:
    """The clock may decide that there is no score, but never which score there is."""
    return AssayError(
        f"The pattern {pattern!r} backtracks too much to finish on a text of {len(text):,} "
        "characters. Begin it with fixed text, such as 'Answer:', and nest no repeats."
    )


def captured(match: regex.Match[str]) -> str:
    return next((group for group in match.groups() if group is not None), match[0])


def _once_per_run(pattern: str) -> str:
    """The same matches, without the quadratic time of a pattern that begins like `(\\w+)`.

    If it fails from a run's first character, it would fail from every later one.
    """
    lead = LEADING_RUN.match(pattern)
    if not lead or DEPENDS_ON_ITS_START.search(pattern):
        return pattern
    flags = lead["flags"] or ""
    return rf"{flags}(?:\G|(?<!{lead['each']})){pattern.removeprefix(flags)}"
