"""One command in the sandbox, from a workspace to its changes. Nothing here is journalled."""

import asyncio
import errno
import json
import os
import signal
import socket
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Protocol

from labapp.base.artifacts import store
from labapp.sandbox import bubblewrap, layout
from labapp.sandbox.bubblewrap import CannotStart
from labapp.sandbox.folders import Changes, fill, read_changes
from labapp.sandbox.helper import Helper
from labapp.sandbox.layout import Mount
from labapp.sandbox.watch import Output, Watch, kernel_limits, limits_named_in
from methods.core.concurrency import run_to_end
from methods.core.sandbox import Command, CommandResult, Limit, SandboxLimits

LOOK_SECONDS = 0.05
Load = Callable[[str], bytes]


class Gateway(Protocol):
    def serve(self, listener: socket.socket) -> AbstractAsyncContextManager[Mapping[str, str]]:
        """Answer there meanwhile. It gives the variables by which the command finds it."""

    def check(self) -> None: ...

    def seconds_held_up(self) -> float: ...


async def run_command(
    command: Command,
    load: Load,
    mounts: Sequence[Mount] = (),
    helper: Helper | None = None,
    check: Callable[[], None] = lambda: None,
    before: Callable[[], Awaitable[None]] | None = None,
    gateway: Gateway | None = None,
) -> Changes:
    """`before` is awaited just before it starts. `check` is called while it runs, and stops it by
    raising."""
    outputs = [Output(command.limits.output_bytes), Output(command.limits.output_bytes)]
    unchanged = CommandResult(empty_folders=tuple(sorted(command.workspace.empty_folders)))
    with ExitStack() as stack:
        # The inner folders are open to the sandbox's user, and this one to no other.
        read_only = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="assay-")))
        await asyncio.to_thread(_fill_read_only, read_only, command, load)
        file_system = list(layout.file_system(command, read_only, mounts))
        passed = [helper.descriptor] if helper else []
        starting = bubblewrap.start(file_system, command.stdin, outputs, passed, bool(gateway))
        async with starting as sandbox:
            proc, *scratch = sandbox.folders
            if before:
                await before()
            if command.writable and not await asyncio.to_thread(_fits, scratch[0], command, load):
                refused = {"exit_code": 128 + signal.SIGKILL, "limits_hit": ("workspace_size",)}
                return Changes(unchanged.model_copy(update=refused))
            watch = Watch(command.limits, proc, scratch if command.writable else (), outputs)
            listener = sandbox.listener
            async with gateway.serve(listener) if gateway and listener else nullcontext({}) as way:
                began = time.monotonic()
                job = _job(command, mounts, helper, way)
                try:
                    await asyncio.get_running_loop().sock_sendall(sandbox.control, job)
                    stopped_for = await _supervise(sandbox, watch, helper, gateway, check)
                    milliseconds = round((time.monotonic() - began) * 1000)
                finally:
                    await sandbox.end()
            changes = Changes(unchanged)
            if command.writable:
                changes = await asyncio.to_thread(read_changes, scratch[0], command)

    code, (stdout, stderr) = sandbox.process.returncode or 0, map(str, outputs)
    hit = [*stopped_for, *changes.limits_hit, *(limits_named_in(stderr) if code else ())]
    hit += ["output"] if any(output.left_out for output in outputs) else []
    changes.result = changes.result.model_copy(
        update={
            "exit_code": code if code >= 0 else 128 - code,
            "limits_hit": tuple(dict.fromkeys(hit)),
            "stdout": stdout,
            "stderr": stderr,
            "milliseconds": milliseconds,
        }
    )
    return changes


def _fill_read_only(top: Path, command: Command, load: Load) -> None:
    places = {"inputs": command.inputs} | (
        {} if command.writable else {"workspace": command.workspace}
    )
    for name, workspace in places.items():
        (top / name).mkdir()
        folder = os.open(top / name, os.O_RDONLY)
        try:
            fill(folder, workspace, load, None)
        finally:
            os.close(folder)


def _fits(folder: int, command: Command, load: Load) -> bool:
    try:
        fill(folder, command.workspace, load, layout.other_user())
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        return False
    return True


def _job(
    command: Command, mounts: Sequence[Mount], helper: Helper | None, way: Mapping[str, str]
) -> bytes:
    env = {**layout.environment(mounts), **command.env, **way}
    if helper:
        env["ASSAY_HELPER_FD"] = str(helper.descriptor)
    job = {
        "argv": list(command.argv),
        "env": env,
        "descriptors": [0, 1, 2, *([helper.descriptor] if helper else [])],
        "user": layout.other_user(),
        "rlimits": kernel_limits(command.limits),
    }
    return json.dumps(job).encode() + b"\n"


async def _supervise(
    sandbox: bubblewrap.Started,
    watch: Watch,
    helper: Helper | None,
    gateway: Gateway | None,
    check: Callable[[], None],
) -> list[Limit]:
    seconds, last = 0.0, time.monotonic()
    while True:
        await asyncio.wait([sandbox.ended], timeout=LOOK_SECONDS)
        now = time.monotonic()
        # A slow provider is not the code's fault, so the clock stands while a model is asked.
        seconds, last = seconds + (0 if helper and helper.busy else now - last), now
        if sandbox.ended.done():
            return [limit] if (limit := watch.passed(0)) else []
        check()
        if helper:
            helper.check()
        if gateway:
            gateway.check()
        if limit := watch.passed(seconds - (gateway.seconds_held_up() if gateway else 0)):
            return [limit]


def try_command(
    argv: Sequence[str], mounts: Sequence[Mount] = (), seconds: float = 30
) -> CommandResult:
    command = Command(argv, limits=SandboxLimits(seconds=seconds))
    return run_to_end(run_command(command, store.get, mounts)).result


def check_sandbox() -> None:
    """Raise AssayError, with the fix, unless Python really runs in the sandbox."""
    result = try_command(["python", "-c", "import assay_helper"])
    if not result.succeeded:
        raise CannotStart(f"its Python failed with exit code {result.exit_code}: {result.stderr}")
