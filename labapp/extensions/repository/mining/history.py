"""A repository's commits, and the task that each would make."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from labapp.catalog.git import FILE_MODES, Git
from labapp.extensions.repository.mining.recipe import RUNNER_FILES, Recipe
from methods.core.canonical import Json

TRAILER = re.compile(r"(?mi)^(?:[\w-]+-by|change-id|cc):.*\n?|^\(cherry picked from .*\n?")
FIELDS = ("%H", "%P", "%ct", "%ae", "%B")


@dataclass(frozen=True)
class Commit:
    git: Git
    sha: str
    parents: list[str]
    time: int
    author: str
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @cached_property
    def changes(self) -> Mapping[str, bool]:
        """Whether each changed path is now a file. A task holds no links and no submodules."""
        raw = self.git.records("diff-tree", "-r", "--no-renames", self.parents[0], self.sha)
        modes = (facts.split()[1] for facts in raw[::2])
        return {path: mode in FILE_MODES for path, mode in zip(raw[1::2], modes, strict=True)}

    def tests(self, recipe: Recipe) -> list[str]:
        return [path for path, is_file in self.changes.items() if is_file and recipe.is_test(path)]

    def diff(self, paths: list[str]) -> str:
        patch = self.git.run("diff-tree", "-p", self.parents[0], self.sha, "--", *paths)
        return patch.decode(errors="replace").replace("\0", "")

    def entry(self, repo: str, recipe: Recipe, tests: Sequence[str]) -> dict[str, Json]:
        """As a task file has it."""
        there = [path for path, is_file in self.changes.items() if is_file]
        hidden = {path for path in there if recipe.is_for_tests(path)}
        rest = [path for path in there if path not in hidden]
        # With these as they were, an agent's own cannot make the runner skip the tests.
        hidden |= {
            path
            for path, entry in self.git.committed(self.sha, ()).items()
            if PurePosixPath(path).name in RUNNER_FILES and entry.mode in FILE_MODES
        }
        solution: dict[str, Json] = {"revision": self.sha, "paths": rest} if rest else {}
        if gone := sorted(self.changes.keys() - set(there)):
            solution["delete"] = gone
        command = recipe.command_for(tests)
        return {
            "id": self.sha[:12],
            "task": self.message or "(no message)",
            "repo": repo,
            "revision": self.parents[0],
            "solution": solution,
            "verifier": {"revision": self.sha, "paths": sorted(hidden), "command": command},
        }


def read_commits(git: Git, ref: str, most: int) -> list[Commit]:
    """Newest first, and never a parent before its child. Merges are left out."""
    options = ("--no-merges", "--date-order", "--no-show-signature", f"--max-count={most}")
    text = git.run("log", "-z", *options, f"--format={'%x00'.join(FIELDS)}", git.commit(ref), "--")
    values = text.decode(errors="replace").split("\0")[:-1]
    rows = (values[n : n + len(FIELDS)] for n in range(0, len(values), len(FIELDS)))
    return [
        Commit(git, sha, parents.split(), int(time), author, TRAILER.sub("", message).strip())
        for sha, parents, time, author, message in rows
    ]
