"""Setting up a process: the run that each log line is about, and Python's costly defaults."""

import gc
import logging
import socket
import sys
from contextvars import ContextVar

current_run: ContextVar[str] = ContextVar("current_run", default="-")


class AddRun(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        record.run = getattr(record, "run", current_run.get())
        return True


def collect_less() -> None:
    # A full collection walks every loaded module, and holds up all calls meanwhile.
    gc.set_threshold(50_000, 20, 100)
    gc.freeze()


def tune_for_runs() -> None:
    # Loaded now, so that they are frozen too, and a pool's processes share them.
    import aiohttp  # noqa: F401
    import openai  # noqa: F401

    collect_less()
    # The journal's thread lets go of the GIL at each statement, and would wait 5 ms to get it back.
    sys.setswitchinterval(0.0005)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
