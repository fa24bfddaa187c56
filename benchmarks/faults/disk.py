"""A small disk for the artifacts, which can really fill up."""

import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

SIZE = 200_000_000
FULL_SECONDS = 1.5


class Disk:
    """A tmpfs in a namespace of bubblewrap's, which needs no privileges."""

    def __init__(self, folder):
        self._mount, self._emptying = Path(folder, "disk"), None

    def __enter__(self):
        mount = ["bwrap", "--dev-bind", "/", "/", "--size", str(SIZE), "--tmpfs", self._mount]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [*mount, "--die-with-parent", "sh", "-c", "echo $$; exec cat"]
        self._keeper = subprocess.Popen(command, **pipes)
        self._pid = int(self._keeper.stdout.readline())
        self.path = Path(f"/proc/{self._pid}/root{self._mount}")
        return self

    def __exit__(self, *_):
        self.wait()
        self._keeper.kill()
        self._keeper.wait()

    def fill(self):
        self.wait()
        with (self.path / "filler").open("wb", 0) as filler, suppress(OSError):
            while True:
                os.write(filler.fileno(), bytes(2**20))
        self._emptying = threading.Timer(FULL_SECONDS, (self.path / "filler").unlink)
        self._emptying.start()

    def wait(self):
        """Until there is room again."""
        if self._emptying:
            self._emptying.join()
