"""The functions that a Python program hands to a run: finding them again, and calling them."""

import asyncio
import inspect
import pkgutil
import re
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from methods.core.errors import AssayError
from methods.core.fingerprint import fingerprint

Function = Callable[..., object]
Result = TypeVar("Result")

SCHEME = "python:"
"""Starts a location, which goes on as `folder:module:name` if the function can be imported."""
_at_hand: ContextVar[Mapping[str, "Handed"]] = ContextVar("functions")
_unchanged = ContextVar("unchanged", default=False)
_callers_loop: ContextVar[asyncio.AbstractEventLoop] = ContextVar("loop")
_one_loop = threading.Lock()
WRONG_LOOP = re.compile(
    r"^RuntimeError: .*(different (event )?loop|Event loop is closed|used inside a task)", re.M
)
"""As asyncio says it, and last aiohttp. A client may wrap this in an error of its own."""


class OtherLoop(RuntimeError):
    """A function used something that belongs to another event loop than the one it ran on."""

    ADVICE = (
        "It uses an async client or lock from another event loop, such as a notebook's. Use "
        "`await assay.arun(protocol)` on that loop, or make the client inside the function"
    )


@dataclass(frozen=True)
class Handed:
    function: Function
    name: str
    sha256: str
    location: str

    @classmethod
    def of(cls, function: Function) -> "Handed":
        name = getattr(function, "__name__", type(function).__name__).strip("<>")
        return cls(function, name, fingerprint(function), SCHEME + _where(function, name))

    @property
    def label(self) -> str:
        """What a protocol calls it."""
        return f"{SCHEME}{self.name[:60]}:{self.sha256[:8]}"


def _where(function: Function, name: str) -> str:
    module = sys.modules.get(getattr(function, "__module__", ""))
    file = getattr(module, "__file__", None)
    # Importing a script would run it.
    if not module or not file or module.__name__ == "__main__":
        return ""
    depth = module.__name__.count(".") + (Path(file).stem == "__init__")
    folders = Path(file).absolute().parents
    if getattr(module, name, None) is not function or depth >= len(folders):
        return ""
    return f"{folders[depth]}:{module.__name__}:{name}"


@contextmanager
def at_hand(functions: Iterable[Handed]) -> Iterator[None]:
    token = _at_hand.set({each.label: each for each in functions})
    try:
        yield
    finally:
        _at_hand.reset(token)


@contextmanager
def declared_unchanged(unchanged: bool = True) -> Iterator[None]:
    """Within this, the run's functions are known to be as they were when it started."""
    token = _unchanged.set(unchanged)
    try:
        yield
    finally:
        _unchanged.reset(token)


@contextmanager
def on_this_loop() -> Iterator[None]:
    """Work that starts within this runs its async functions on the loop that is running now."""
    token = _callers_loop.set(asyncio.get_running_loop())
    try:
        yield
    finally:
        _callers_loop.reset(token)


def is_declared_unchanged() -> bool:
    return _unchanged.get()


def handed(label: str) -> Handed | None:
    return _at_hand.get({}).get(label)


def find_function(label: str, location: str, sha256: str) -> Function:
    """From the program that is running, or else from its module, if it is still the same."""
    if found := handed(label):
        return found.function
    if location == SCHEME:
        raise AssayError(
            f"Only the program that defined {label} has it. There, pass the run's id to "
            "`assay.run(protocol, resume=RUN)`."
        )
    return _imported(location, sha256)


@cache
def _imported(location: str, sha256: str) -> Function:
    folder, module, name = location.removeprefix(SCHEME).rsplit(":", 2)
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        function: Function = pkgutil.resolve_name(f"{module}:{name}")
    except Exception as error:
        raise AssayError(f"{module}.{name} cannot be imported here: {error!r}.") from None
    if fingerprint(function) != sha256:
        raise AssayError(
            f"The source of {module}.{name} has changed since the freeze. Change it back and "
            "resume, or start a new run."
        )
    return function


def in_a_thread(work: Callable[[], Result]) -> Future[Result]:
    """A thread of its own, so that work which hangs holds up neither a pool nor the exit."""
    future = Future[Result]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return future


def call_blocking(function: Function, *arguments: object, **named: object) -> object:
    """Call a plain or an async function. Not for a thread that runs an event loop."""
    if not inspect.isawaitable(result := function(*arguments, **named)):
        return result
    return _awaited(result)


def drained(result: object) -> object:
    """An async generator as a plain iterator, and anything else as it is."""

    async def listed(chunks: AsyncIterator[object]) -> list[object]:
        return [chunk async for chunk in chunks]

    return iter(_awaited(listed(result))) if isinstance(result, AsyncIterator) else result


def _awaited(result: Awaitable[Result]) -> Result:
    async def wait() -> Result:
        return await result

    with _one_loop:
        loop = _callers_loop.get(None) or _users_loop()
    try:
        return asyncio.run_coroutine_threadsafe(wait(), loop).result()
    except Exception as error:
        if WRONG_LOOP.search("".join(traceback.format_exception(error))):
            raise OtherLoop(OtherLoop.ADVICE) from error
        raise


@cache
def _users_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process, since a client that a function keeps is bound to its loop."""
    loop = asyncio.new_event_loop()
    in_a_thread(loop.run_forever)
    return loop
