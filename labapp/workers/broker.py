"""Celery's filesystem transport, made safe for a reader that polls while a writer writes."""

import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps

from labapp.base.files import write_atomically


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: object, **_: object) -> None:  # type: ignore[override]
        # The stock channel names a message's file before filling it, so a worker can take it empty.
        name = f"{time.time_ns()}_{uuid.uuid4()}.{queue}.msg"
        write_atomically(Path(self.data_folder_out, name), dumps(payload).encode())


class Transport(filesystem.Transport):
    Channel = Channel
    # Without its event loop, Celery gives the pool one queue under one lock. An idle process holds
    # that lock, so killing it would leave the others waiting for good.
    implements = filesystem.Transport.implements.extend(asynchronous=True)

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        loop.call_repeatedly(self.polling_interval, self._deliver_all)

    def _deliver_all(self) -> None:
        with suppress(Empty):
            while self.cycle:
                self.cycle.get(self._deliver)
