"""Whether a commit makes a task: its tests must fail before it and pass after it, every time."""

from collections.abc import Sequence
from dataclasses import dataclass

from labapp.extensions.repository.mining.history import Commit
from labapp.extensions.repository.mining.recipe import PLACE, Recipe
from labapp.extensions.repository.models import Dropped
from labapp.protocols.host_files import HostFiles
from labapp.protocols.sources import Sources
from labapp.sandbox.layout import Mount
from labapp.sandbox.running import run_command
from methods.core.concurrency import run_to_end
from methods.core.errors import AssayError
from methods.core.sandbox import Command, CommandResult
from methods.core.settings import validate
from methods.core.workspace import Workspace
from methods.tasks.repository.entries import SNAPSHOT, Entry, Tree
from methods.tasks.repository.snapshots import Snapshots

SHOWN_OUTPUT = 2000
MOST_TRIED_ALONE = 10


@dataclass(frozen=True)
class Checked:
    dropped: Dropped | None = None
    detail: str = ""
    tests: Sequence[str] = ()


def check(commit: Commit, repo: str, recipe: Recipe, mounts: Sequence[Mount]) -> Checked:
    if not commit.parents:
        return Checked(Dropped.FIRST)
    tests = commit.tests(recipe)
    if not tests:
        return Checked(Dropped.NO_TESTS)
    if not any(map(recipe.is_source, commit.changes)):
        return Checked(Dropped.NO_SOURCE)
    files: dict[str, bytes] = {}
    try:
        # Just as a run freezes it, so that what passes here passes the smoke stage.
        entry = validate(Entry, commit.entry(repo, recipe, tests), "task")
        task = Snapshots(HostFiles(Sources(None)), files).task(entry)
    except AssayError as error:
        return Checked(Dropped.UNUSABLE, error.message)

    def verify(tree: Tree, tests: Sequence[str]) -> CommandResult:
        work, limits = task.hidden.over(tree.over(Workspace())), recipe.task.verifiers().limits
        command = Command(["sh", "-c", recipe.command_for(tests)], work, limits=limits)
        return run_to_end(run_command(command, lambda sha: files[SNAPSHOT + sha], mounts)).result

    after = verify(task.solved, tests)
    if not after.succeeded and PLACE in recipe.command and 1 < len(tests) <= MOST_TRIED_ALONE:
        # A file that needs the network or a service should not cost the others their task.
        tests = [path for path in tests if verify(task.solved, [path]).succeeded]
        after = verify(task.solved, tests) if tests else after
    for repeat in range(recipe.repeats):
        after = verify(task.solved, tests) if repeat else after
        if not after.succeeded:
            return _dropped(Dropped.FLAKY if repeat else Dropped.FAILS_AFTER, after)
        before = verify(task.start, tests)
        if before.succeeded or _limits(before):
            return _dropped(Dropped.FLAKY if repeat else Dropped.PASSES_BEFORE, before)
    return Checked(tests=tests)


def _limits(result: CommandResult) -> str:
    return ", ".join(limit for limit in result.limits_hit if limit != "output")


def _dropped(why: Dropped, result: CommandResult) -> Checked:
    said = (result.stdout + result.stderr)[-SHOWN_OUTPUT:].strip()
    if limits := _limits(result):
        return Checked(Dropped.LIMIT, f"{said}\nIt passed the limit of {limits}.")
    return Checked(why, said)
