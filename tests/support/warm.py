"""`assay` in a process of its own, forked from one that has already imported the libraries.

Importing them takes longer than most commands do. The fork is a real child of the tests, with its
own session, streams and environment. test_install.py and the releases' programs start it cold.
"""

import ctypes
import gc
import importlib
import json
import os
import runpy
import socket
import subprocess
import sys
import threading
from functools import cache

ASSAY = [sys.executable, "-m", "labapp"]
PRELOADED = """
    aiohttp assay celery.apps.worker django.contrib.admin django.core.management
    django.db.backends.sqlite3.base django.db.migrations.executor django.template.backends.django
    environ filelock openai labapp.datasets.splits labapp.protocols.frozen
    labapp.dialects.rejected_settings methods.core.scoring.checks methods.core.scoring.rubric
    pythonjsonlogger.json rich.progress scipy.special
"""
ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER
_one_at_a_time = threading.Lock()


class Warm(subprocess.Popen):
    def __init__(self, *arguments, **options):
        super().__init__([*ASSAY, *map(str, arguments)], start_new_session=True, **options)

    def _execute_child(self, argv, *rest):
        cwd, env, pipes = rest[4] or ".", dict(rest[5] or os.environ), rest[9:15]
        if _for_python(env) != _AT_START:  # Only a new interpreter would read these.
            return super()._execute_child(argv, *rest)
        streams = [own if own != -1 else n for n, own in enumerate(pipes[i] for i in (0, 3, 5))]
        job = {"argv": argv[2:], "env": env, "cwd": os.path.realpath(cwd)}
        with _one_at_a_time:
            link, libc = _server()[1], ctypes.CDLL(None)
            libc.prctl(ADOPT_ORPHANS, 1, 0, 0, 0)
            socket.send_fds(link, [json.dumps(job).encode()], streams)
            # Its id and, in either order, a 0 once its first parent has ended and it is ours.
            self.pid, self._child_created = int(link.recv(32)) + int(link.recv(32)), True
            libc.prctl(ADOPT_ORPHANS, 0, 0, 0, 0)
        return self._close_pipe_fds(*pipes)


def _for_python(env):
    return {name: value for name, value in env.items() if name.startswith("PYTHON")}


_AT_START = _for_python(os.environ)


@cache
def _server():
    near, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with far:
        return subprocess.Popen([sys.executable, "-P", __file__], stdin=far), near


def _next_job():
    """Returns in the fork that is to run a job. The server ends when the tests do."""
    link = socket.socket(fileno=os.dup(0))
    while (message := socket.recv_fds(link, 2**17, 3))[0]:
        job, streams, *_ = message
        if not (first_parent := os.fork()):
            if os.fork():
                os._exit(0)
            os.setsid()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            link.send(str(os.getpid()).encode())
            link.close()
            return json.loads(job)
        for stream in streams:
            os.close(stream)
        os.waitpid(first_parent, 0)
        link.send(b"0")
    sys.exit()


if __name__ == "__main__":
    for module in PRELOADED.split():
        importlib.import_module(module)
    gc.freeze()
    job = _next_job()
    os.environ.clear()
    os.environ.update(job["env"])
    os.chdir(job["cwd"])
    sys.argv = job["argv"]
    sys.stdin, sys.stdout, sys.stderr = (
        os.fdopen(n, mode, 1, closefd=False, errors=errors)
        for n, mode, errors in ((0, "r", None), (1, "w", None), (2, "w", "backslashreplace"))
    )
    runpy.run_module("labapp", run_name="__main__")
