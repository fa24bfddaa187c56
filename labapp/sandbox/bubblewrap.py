"""Starting bubblewrap, and making sure that it ends."""

import asyncio
import ctypes
import json
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from labapp.sandbox import layout
from labapp.sandbox.inside.launch import LISTENER
from labapp.sandbox.seccomp import system_call_filter
from labapp.sandbox.watch import Output
from methods.core.errors import AssayError
from methods.core.process_group import ProcessGroup
from methods.core.wording import one_line, shorten

START_SECONDS = 60
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--hostname", "sandbox", "--cap-drop", "ALL"),
    *("--as-pid-1", "--die-with-parent", "--new-session"),
)


class CannotStart(AssayError):
    def __init__(self, why: str) -> None:
        super().__init__(
            f"The sandbox cannot start: {shorten(one_line(why), 400).rstrip('.')}. Generated code "
            "never runs without it. It needs Linux with bubblewrap 0.7 or later (`apt-get install "
            "bubblewrap`) and user namespaces. On Ubuntu 24.04, give /usr/bin/bwrap an AppArmor "
            "profile that allows `userns`; in Docker, add `--security-opt seccomp=unconfined "
            "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
        )


@dataclass(frozen=True)
class Started:
    """A sandbox that waits for its command."""

    process: asyncio.subprocess.Process
    control: socket.socket
    folders: Sequence[int]
    """Its /proc, then its scratch folders. They outlive it, until the context is left."""
    listener: socket.socket | None
    first_pid: int
    ended: "asyncio.Future[object]"

    async def end(self) -> None:
        """When this returns, none of its processes is left."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.first_pid, signal.SIGKILL)
        await asyncio.shield(self.ended)


@asynccontextmanager
async def start(
    file_system: Sequence[str],
    stdin: bytes,
    outputs: Sequence[Output],
    helper: Sequence[int],
    listens: bool,
) -> AsyncIterator[Started]:
    if not (program := shutil.which("bwrap")):
        raise CannotStart("bubblewrap is not installed")
    with ExitStack() as ours, ExitStack() as theirs:
        passed = list(helper)

        def channel() -> tuple[socket.socket, str]:
            near, far = socket.socketpair()
            passed.append(theirs.enter_context(far).fileno())
            near.setblocking(False)
            return ours.enter_context(near), str(passed[-1])

        def data(content: bytes) -> str:
            passed.append(_memory_file(theirs, content))
            return str(passed[-1])

        (control, control_fd) = channel()
        (info, info_fd) = channel()
        (go_ahead, go_ahead_fd) = channel()
        argv = [program, *ISOLATION, *file_system, "--info-fd", info_fd]
        if layout.other_user():
            argv += ["--userns-block-fd", go_ahead_fd, "--cap-add", "CAP_SETUID"]
            argv += ["--cap-add", "CAP_SETGID"]
        for path, content in layout.written_files().items():
            argv += [*layout.make_parents(path), "--perms", "0444", "--file", data(content), path]
        argv += ["--remount-ro", "/dev", "--remount-ro", "/"]
        try:
            # --die-with-parent takes effect only once the sandbox has been set up.
            group = ours.enter_context(closing(ProcessGroup()))
            argv += ["--seccomp", data(system_call_filter()), "--", layout.PYTHON, "-I", "-S"]
            process = await asyncio.create_subprocess_exec(
                *(*argv, layout.LAUNCHER, control_fd, "/proc", *layout.SCRATCH),
                *([LISTENER] if listens else []),
                stdin=_memory_file(theirs, stdin),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=layout.environment(()),
                pass_fds=passed,
                process_group=group.id,
            )
        except (AssayError, OSError) as error:
            raise CannotStart(str(error)) from None
        theirs.close()
        streams = (process.stdout, process.stderr)
        ended = asyncio.gather(process.wait(), *map(_drain, streams, outputs))
        try:
            try:
                async with asyncio.timeout(START_SECONDS):
                    first_pid = await _let_in(info, go_ahead)
                    folders = await _receive_folders(control, ours)
            except (OSError, ValueError) as error:
                await asyncio.wait([ended], timeout=1)
                raise CannotStart(str(outputs[1]) or repr(error)) from None
            listener = None
            if listens:
                listener = ours.enter_context(socket.socket(fileno=os.dup(folders.pop())))
            started = Started(process, control, folders, listener, first_pid, ended)  # type: ignore[arg-type]
            try:
                yield started
            finally:
                await started.end()
        finally:
            if process.returncode is None:
                group.close()
                await process.wait()


def _memory_file(stack: ExitStack, content: bytes) -> int:
    """A file that holds these bytes and cannot be changed."""
    import fcntl

    # By number and through libc, since a Python built for old systems, as conda's is, lacks these.
    allow_sealing, add_seals, no_growth, no_writing = 2, 1033, 4, 8
    if (descriptor := ctypes.CDLL(None, use_errno=True).memfd_create(b"assay", allow_sealing)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    file = stack.enter_context(os.fdopen(descriptor, "w+b"))
    file.write(content)
    file.seek(0)
    fcntl.fcntl(file, add_seals, no_growth | no_writing)
    return file.fileno()


async def _drain(stream: asyncio.StreamReader | None, output: Output) -> None:
    while stream and (data := await stream.read(2**18)):
        output.add(data)


async def _let_in(info: socket.socket, go_ahead: socket.socket) -> int:
    """The host's number for the sandbox's first process, which may then go on."""
    loop, text = asyncio.get_running_loop(), b""
    while b"}" not in text and (more := await loop.sock_recv(info, 4096)):
        text += more
    pid: int = json.loads(text)["child-pid"]
    if user := layout.other_user():
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{pid}/{name}").write_text(f"0 0 1\n{user} {user} 1\n")
        await loop.sock_sendall(go_ahead, b"!")
    return pid


async def _receive_folders(control: socket.socket, stack: ExitStack) -> list[int]:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(control, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(control)
    _, folders, _, _ = socket.recv_fds(control, 1, 2 + len(layout.SCRATCH))
    for folder in folders:
        os.set_inheritable(folder, False)
        stack.callback(os.close, folder)
    if not folders:
        raise ConnectionError("it ended at once")
    return folders
