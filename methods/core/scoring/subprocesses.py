"""Calling a function in a child process, where it cannot hold this interpreter's lock.

Code that never lets go of that lock, as `re` does not, would stop a worker's heartbeat.
"""

import itertools
import os
import pkgutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from methods.core.errors import AssayError
from methods.core.functions import Function, in_a_thread
from methods.core.process_group import ProcessGroup

START = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve()"


class Child:
    """Calls the function at `module:name`, each time on a new thread of one process."""

    def __init__(self, location: str, what: str) -> None:
        self._what, self._group = what, ProcessGroup()
        self._link, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-uPc", START, str(theirs.fileno()), location, *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=self._group.id,
            )
        self._numbers, self._sending = itertools.count(), threading.Lock()
        self._waiting: dict[int, Future[Any]] = {}
        self._receiving = in_a_thread(self._receive)

    def call(self, *arguments: object) -> Any:
        """Wait for its result. Raises AssayError if it does, or if the process ends first."""
        number, result = next(self._numbers), Future[Any]()
        self._waiting[number] = result
        with self._sending, suppress(OSError):
            self._link.send((number, arguments))
        wait([result, self._receiving], return_when=FIRST_COMPLETED)
        if not result.done():
            code = self._process.wait()
            raise AssayError(f"The process of {self._what} ended with code {code}.")
        return result.result()

    def close(self) -> None:
        """Kill it, and all that it has started."""
        self._group.close()
        self._process.wait()

    def _receive(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                number, value, problem = self._link.recv()
                if problem:
                    self._waiting.pop(number).set_exception(AssayError(problem))
                else:
                    self._waiting.pop(number).set_result(value)


def serve() -> None:
    """The child's side."""
    link, sending = Connection(int(sys.argv[1])), threading.Lock()
    os.set_inheritable(link.fileno(), False)
    function: Function = pkgutil.resolve_name(sys.argv[2])
    # A service manager signals every process, and the worker still wants the scores in flight.
    signal.signal(signal.SIGTERM, lambda *_: None)

    def answer(number: int, arguments: tuple[object, ...]) -> None:
        try:
            reply = number, function(*arguments), ""
        except BaseException as error:
            reply = number, None, error.message if isinstance(error, AssayError) else repr(error)
        with sending:
            link.send(reply)

    with suppress(EOFError):
        while True:
            in_a_thread(partial(answer, *link.recv()))
