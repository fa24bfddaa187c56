"""Child processes that cannot outlive this one, even if it is killed."""

import os
import signal
import subprocess
from contextlib import suppress

# It waits for the end of its input, which comes when this process ends in any way.
LEADER = ["/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0"]


class ProcessGroup:
    """Start a child with `process_group=group.id`. Ctrl-C in the terminal does not reach it."""

    def __init__(self) -> None:
        self._leader = subprocess.Popen(
            LEADER, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0
        )
        self.id = self._leader.pid

    def close(self) -> None:
        """Kill every process in the group."""
        if self._leader.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.id, signal.SIGKILL)
            self._leader.communicate()
