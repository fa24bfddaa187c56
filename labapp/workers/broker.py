"""Celery's filesystem transport, made safe for a reader that polls while a writer writes."""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps

from labapp.base.files import write_atomically

LONGEST_WAIT = 0.2


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: object, **_: object) -> None:  # type: ignore[override]
        # The stock channel names a message's file before filling it, so a worker can take it empty.
        name = f"{time.time_ns()}_{uuid.uuid4()}.{queue}.msg"
        write_atomically(Path(self.data_folder_out, name), dumps(payload).encode())


class Transport(filesystem.Transport):
    Channel = Channel

    def drain_events(self, connection: Any, timeout: Any = None) -> None:  # type: ignore[override]
        # Celery looks for a shutdown only between two waits, and would wait for seconds.
        seconds = min(timeout or LONGEST_WAIT, LONGEST_WAIT)
        super().drain_events(connection, timeout=seconds)  # type: ignore[no-untyped-call]
