"""Every log line says which run it is about."""

import logging
from contextvars import ContextVar

current_run: ContextVar[str] = ContextVar("current_run", default="-")


class AddRun(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        record.run = getattr(record, "run", current_run.get())
        return True
