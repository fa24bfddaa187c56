"""The types of a sandboxed command and its result. labapp.sandbox runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import BaseModel

from methods.core.gateway import Access, Traffic
from methods.core.workspace import Workspace

WORKSPACE = "/workspace"
INPUTS = "/inputs"
MOST_OUTPUT_BYTES = 256 * 2**20

Limit = Literal["time", "cpu", "memory", "processes", "file_size", "workspace_size", "output"]


ASPECTS = ("representation", "physics_controls", "boundaries", "diagnostics", "numerical_regime")


class Capability(BaseModel, frozen=True):
    name: str
    description: str
    sha256: str
    """Of the executable, its mounts, its skill and these settings."""
    executable: str
    """Its name on the sandbox's PATH. Where it is on the host is no part of a protocol."""
    env: dict[str, str]
    aspects: tuple[str, ...]
    """What commissioning must check."""
    skill: dict[str, str]
    """The hash of each file of its skill, by path."""


class SandboxLimits(BaseModel, frozen=True, extra="forbid"):
    seconds: float = 60
    cpu_seconds: float = 120
    """Of all its processes together, as are memory and processes."""
    memory_bytes: int = 2**30
    processes: int = 128
    """Threads included."""
    file_bytes: int = 64 * 2**20
    workspace_bytes: int = 256 * 2**20
    """/tmp has as much again."""
    files: int = 20_000
    output_bytes: int = 32_000
    """Kept of each stream: its head and its tail."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    """`python` is Assay's own, with its installed packages. The system's programs are there too."""
    workspace: Workspace = field(default_factory=Workspace)
    """The working folder, at /workspace."""
    inputs: Workspace = field(default_factory=Workspace)
    """Read-only files, at /inputs."""
    writable: Sequence[str] = ("",)
    """The folders of the workspace whose changes are kept. With none, even /tmp is read-only."""
    mounts: Sequence[str] = ()
    """What the protocol has pinned, as `pin` or `pin/name`. Never a path."""
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""
    limits: SandboxLimits = field(default_factory=SandboxLimits)
    model_calls: int = 0
    """How many calls it may make through `assay_helper`."""
    repeatable: bool = False
    """After a crash it is run again. Otherwise its outcome is then unknown."""
    gateway: Access | None = None
    """Its way to a model. The address and a token come in the variables that clients read."""


class CommandResult(BaseModel, frozen=True):
    exit_code: int | None = None
    """128 plus the signal's number if one ended it. None when the outcome is unknown."""
    limits_hit: tuple[Limit, ...] = ()
    stdout: str = ""
    stderr: str = ""
    written: dict[str, str] = {}
    """The hash of each file that it made or wrote to, even with the bytes it had before."""
    deleted: tuple[str, ...] = ()
    modes: dict[str, bool] = {}
    """Files that became executable, or stopped being so."""
    empty_folders: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    """Changes that were not kept: links, special files, and what lies outside `writable`."""
    milliseconds: int = 0
    traffic: Traffic | None = None

    @property
    def unknown(self) -> bool:
        """Its worker died while it ran. Nothing that it wrote is kept."""
        return self.exit_code is None

    @property
    def succeeded(self) -> bool:
        """Output that was only shortened is no failure."""
        return self.exit_code == 0 and not set(self.limits_hit) - {"output"}

    def applied_to(self, before: Workspace) -> Workspace:
        """The workspace as the command left it."""
        if self.unknown:
            return before
        executable = {p for p in (*before.executable, *self.modes) if self.modes.get(p, True)}
        after = replace(
            before, executable=frozenset(executable), empty_folders=frozenset(self.empty_folders)
        )
        return after.with_hashes({**dict.fromkeys(self.deleted), **self.written})
