"""A repository task as its author writes it, and as a frozen case holds it."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from methods.core.bundle import is_plain_path
from methods.core.scoring.judges.criteria import ANSWERED, REGRESSION, SCORE, VERIFIER, CheckName
from methods.core.workspace import Workspace, is_workspace_path

SNAPSHOT = "snapshot/"
"""Among a protocol's frozen files, those of its tasks are named by this and their hash."""


def _inside(path: str) -> str:
    if not (is_plain_path(path) and is_workspace_path(path)):
        raise ValueError(f"{path!r} must be a relative path inside the task, and not in .git")
    return path


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character")
    return text


def _encodable(text: str) -> str:
    # JSON can spell half of a surrogate pair, which no file can hold.
    return text.encode().decode()


TaskPath = Annotated[str, AfterValidator(_inside)]
Argument = Annotated[str, Field(min_length=1, max_length=100_000), AfterValidator(_no_nul)]
Argv = Annotated[
    list[Argument],
    BeforeValidator(lambda value: ["sh", "-c", value] if isinstance(value, str) else value),
    Field(min_length=1),
]
"""A list is a program and its arguments; text is a shell command."""


class Source(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """Files from a folder or a revision, with inline ones laid over them."""

    folder: Argument | None = None
    revision: Argument | None = None
    paths: list[TaskPath] = []
    """Take only what is at or under these."""
    files: dict[TaskPath, Annotated[str, AfterValidator(_encodable)]] = {}

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.folder and self.revision:
            raise ValueError("give a folder or a revision, not both")
        return self


class Verifier(Source, frozen=True):
    command: Argv
    checks: dict[CheckName, Argv] = Field({}, max_length=50)

    @model_validator(mode="after")
    def _own_names(self) -> Self:
        if taken := sorted(self.checks.keys() & {SCORE, ANSWERED, VERIFIER, REGRESSION}):
            raise ValueError(f"{taken[0]} is the name of a built-in check")
        if self.revision and not self.paths:
            raise ValueError("name the `paths` to take from the revision, or it undoes the patch")
        return self


class Solution(Source, frozen=True):
    delete: list[TaskPath] = []


class Entry(Source, frozen=True):
    id: str = Field(min_length=1, max_length=200)
    task: str = Field(min_length=1)
    group: str = ""
    weight: float = Field(1, gt=0, le=10**6)
    repo: str | None = None
    """The registered repository that each `revision` of this task belongs to."""
    verifier: Verifier
    solution: Solution

    @model_validator(mode="after")
    def _revisions_have_a_repo(self) -> Self:
        if bool(self.repo) != any(part.revision for part in (self, self.verifier, self.solution)):
            raise ValueError("`repo` and `revision` go together")
        return self


class Tree(BaseModel, frozen=True):
    files: dict[str, str] = {}
    """The hash of each file, by its path."""
    executable: list[str] = []

    def over(self, below: Workspace) -> Workspace:
        """`below`, with these files in the place of anything that is in their way."""
        own = Workspace(self.files)
        kept = {
            path: sha
            for path, sha in below.files.items()
            if path not in own.folders and not _below_any(path, self.files)
        }
        executable = (below.executable & kept.keys()) - self.files.keys() | set(self.executable)
        return Workspace({**kept, **self.files}, frozenset(executable))


def _below_any(path: str, files: Mapping[str, str]) -> bool:
    return any(path[:end] in files for end, char in enumerate(path) if char == "/")


class FrozenTask(BaseModel, frozen=True):
    """What a case keeps as `private`."""

    start: Tree
    solved: Tree
    hidden: Tree
    command: list[str]
    checks: dict[str, list[str]]
    solution_lines: list[str]
    """The lines that the solution adds, which no instruction may copy."""
