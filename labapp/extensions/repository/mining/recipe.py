"""How a repository's tests are told from its source, and run."""

import shlex
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pydantic import BaseModel, Field, field_validator

from methods.tasks.repository.task import RepositoryTask

PLACE = "{tests}"
TEST_FOLDERS = {"test", "tests", "testing", "__tests__", "spec", "testdata"}
RUNNER_FILES = {"conftest.py"}
PROSE = ("*.md", "*.rst", "*.adoc", "docs/*", "doc/*", "CHANGE*", "HISTORY*", "NEWS*", "AUTHORS*")


def _matches(path: str, patterns: Iterable[str]) -> bool:
    name = PurePosixPath(path).name
    return any(fnmatchcase(path, each) or fnmatchcase(name, each) for each in patterns)


class Recipe(BaseModel, frozen=True):
    """All that a commit's check depends on. A commit is checked once under each."""

    command: str = f"PYTHONPATH=src python -m pytest -q -x {PLACE}"
    tests: list[str] = ["test_*.py", "*_test.py", "*.test.[jt]s", "*.test.[jt]sx", "*.spec.[jt]s"]
    environment: str | None = None
    repeats: int = Field(2, ge=1, le=20)
    seconds: float = Field(120, gt=0, le=86_400)
    memory_mb: int = Field(1024, ge=64, le=2**20)

    @field_validator("command")
    @classmethod
    def _has_a_command(cls, command: str) -> str:
        if not command.strip():
            raise ValueError("it is empty")
        return command

    @property
    def task(self) -> RepositoryTask:
        """Under which the mined tasks behave as they did when they were checked."""
        return RepositoryTask(
            environment=self.environment, command_seconds=self.seconds, memory_mb=self.memory_mb
        )

    def is_test(self, path: str) -> bool:
        return _matches(path, self.tests)

    def is_for_tests(self, path: str) -> bool:
        *folders, name = path.split("/")
        return self.is_test(path) or name in RUNNER_FILES or not TEST_FOLDERS.isdisjoint(folders)

    def is_source(self, path: str) -> bool:
        return not self.is_for_tests(path) and not _matches(path, PROSE)

    def command_for(self, tests: Sequence[str]) -> str:
        # A file's name may not pass for an option.
        named = shlex.join(f"./{path}" if path.startswith("-") else path for path in tests)
        return self.command.replace(PLACE, named)
