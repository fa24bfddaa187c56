"""Running a command outside any run, to see that something works."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from labapp.base.artifacts import store
from labapp.sandbox.bubblewrap import CannotStart
from labapp.sandbox.mounts import Mount
from labapp.sandbox.running import run_command
from methods.core.sandbox import Command, CommandResult, SandboxLimits


def try_command(
    argv: Sequence[str], mounts: Sequence[Mount] = (), seconds: float = 30
) -> CommandResult:
    command = Command(argv, limits=SandboxLimits(seconds=seconds))
    with ThreadPoolExecutor(1) as pool:  # The calling thread may have an event loop already.
        return pool.submit(asyncio.run, run_command(command, store.get, mounts)).result().result


def check_sandbox() -> None:
    """Raise AssayError, with the fix, unless Python really runs in the sandbox."""
    result = try_command(["python", "-c", "import assay_helper"])
    if not result.succeeded:
        raise CannotStart(f"its Python failed with exit code {result.exit_code}: {result.stderr}")
