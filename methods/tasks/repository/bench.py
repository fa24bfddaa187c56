"""The bench: fresh copies of a task's files, and the hidden checks that run on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import PurePosixPath

from methods.core.sandbox import Command, CommandResult, SandboxLimits
from methods.core.steps import Steps
from methods.core.workspace import Workspace
from methods.tasks.repository.entries import SNAPSHOT, FrozenTask, Tree
from methods.tasks.repository.patches import changed_paths


@dataclass(frozen=True)
class Bench:
    mounts: Sequence[str]
    limits: SandboxLimits
    _stored: set[str] = field(default_factory=set)

    async def lay(self, steps: Steps, tree: Tree, below: Workspace | None = None) -> Workspace:
        for sha in sorted(set(tree.files.values()) - self._stored):
            self._stored.add(await steps.store(steps.files[SNAPSHOT + sha]))
        return tree.over(below or Workspace())

    async def run(
        self, steps: Steps, key: str, argv: Sequence[str], workspace: Workspace
    ) -> CommandResult:
        # Repeatable, so that a worker's crash is run again and never counts as a failure.
        command = Command(argv, workspace, mounts=self.mounts, limits=self.limits, repeatable=True)
        return await steps.execute(key, command)

    async def verify(
        self, steps: Steps, key: str, task: FrozenTask, work: Workspace, check: str = ""
    ) -> CommandResult:
        """The verifier or one of its named checks, with its files laid over the work."""
        argv = task.checks[check] if check else task.command
        return await self.run(steps, key, argv, await self.lay(steps, task.hidden, work))

    async def replay_regression(
        self,
        steps: Steps,
        key: str,
        start: Workspace,
        work: Workspace,
        pattern: str,
        argv: Sequence[str],
    ) -> str:
        """Why the submitted tests do not show the change; empty when they do."""
        tests = {
            path: work.files[path]
            for path in changed_paths(start, work)
            if path in work.files
            and (fnmatch(path, pattern) or fnmatch(PurePosixPath(path).name, pattern))
        }
        if not tests:
            return f"no test file matching {pattern} was added or changed"
        # The agent chose these names, so none may pass for an option.
        argv = [*argv, *(f"./{path}" if path.startswith("-") else path for path in tests)]
        if not (await self.run(steps, f"{key}/new", argv, work)).succeeded:
            return "the submitted tests fail on the new code"
        if (await self.run(steps, f"{key}/old", argv, Tree(files=tests).over(start))).succeeded:
            return "the submitted tests pass on the old code too"
        return ""
