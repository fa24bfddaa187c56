"""The sandbox's first process. When it ends, the kernel ends all the others.

It hands the worker its folders, waits until they are filled, and starts the command under limits.
"""

import _thread
import contextlib
import ctypes
import json
import os
import resource
import signal
import socket
import sys
from typing import Any

PR_SET_DUMPABLE = 4
LISTENER = "listener"


def listen() -> int:
    """On the sandbox's own loopback. The worker answers there, so no way leads out."""
    return socket.create_server(("127.0.0.1", 0)).detach()


def become_command(job: dict[str, Any]) -> None:
    for name, most in job["rlimits"].items():
        kind = getattr(resource, name)
        ceiling = resource.getrlimit(kind)[1]
        most = most if ceiling == resource.RLIM_INFINITY else min(most, ceiling)
        resource.setrlimit(kind, (most, most))
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - set(job["descriptors"]):  # noqa: PTH208
        with contextlib.suppress(OSError):
            os.close(descriptor)
    if job["user"] is not None:
        for stream in (1, 2):  # So that /dev/stdout can still be opened by its name.
            os.fchmod(stream, 0o666)
        os.setgroups([])
        os.setgid(job["user"])
        os.setuid(job["user"])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(job["argv"][0], job["argv"], job["env"])


def end_with_worker(control: socket.socket) -> None:
    try:
        control.recv(1)
    finally:
        os._exit(128 + signal.SIGKILL)


def main() -> None:
    # The command may neither trace this process nor signal it, so it cannot forge an exit code.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    control = socket.socket(fileno=int(sys.argv[1]))
    handed = [listen() if path == LISTENER else os.open(path, os.O_RDONLY) for path in sys.argv[2:]]
    socket.send_fds(control, [b"!"], handed)
    for descriptor in handed:
        os.close(descriptor)
    job = json.loads(control.makefile("rb").readline())
    command = os.fork()
    if not command:
        try:
            become_command(job)
        except (OSError, ValueError) as error:
            print(f"{job['argv'][0][:200]} cannot start: {error}", file=sys.stderr, flush=True)
        os._exit(127)
    _thread.start_new_thread(end_with_worker, (control,))
    while (ended := os.wait())[0] != command:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
