"""Running a command outside any run, to see that something works."""

from collections.abc import Sequence

from labapp.base.artifacts import store
from labapp.sandbox.bubblewrap import CannotStart
from labapp.sandbox.layout import Mount
from labapp.sandbox.running import run_command
from methods.core.concurrency import run_to_end
from methods.core.sandbox import Command, CommandResult, SandboxLimits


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
