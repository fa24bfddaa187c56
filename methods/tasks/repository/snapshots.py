"""Freezing a repository task's files, from a folder, a git revision or the task file itself."""

import io
from dataclasses import dataclass, field, replace

from labapp.catalog.git import FILE_MODES, Git
from labapp.catalog.models import find_repository
from labapp.datasets.table import check_size
from labapp.protocols.sources import Sources, read_folder
from methods.core.canonical import digest, sha256
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.sandbox import SandboxLimits
from methods.core.workspace import Workspace, is_under
from methods.tasks.repository.entries import SNAPSHOT, Entry, FrozenTask, Source, Tree

MAX_FILES = SandboxLimits().files
MAX_BYTES = 2**30
"""Of the distinct files of all tasks. A worker holds them in memory."""


@dataclass
class Snapshots:
    sources: Sources
    files: dict[str, bytes] = field(default_factory=dict)
    """Each distinct content once, as the protocol freezes it."""
    _size: int = 0
    _blobs: dict[str, str] = field(default_factory=dict)
    """The hash of each git blob that has been read, since revisions share most of theirs."""
    _folders: dict[str, Tree] = field(default_factory=dict)

    def freeze(self, cases: list[Case], task_file: bytes) -> list[Case]:
        own = sha256(task_file)
        return [self._case(case, own) for case in cases]

    def _case(self, case: Case, task_file_sha256: str) -> Case:
        try:
            task = self._task(case.private["entry"])
            if task_file_sha256 in task.start.files.values():
                raise AssayError("Its files hold the task file, so the agent would see solutions.")
        except AssayError as error:
            raise AssayError(f"{case.origin}: {error.message}") from None
        # The same words about another repository are another input.
        identity = {"files": digest(task.start.files)}
        return replace(case, variables=identity, private=task.model_dump(mode="json"))

    def _task(self, entry: Entry) -> FrozenTask:
        git = find_repository(entry.repo).git if entry.repo else None
        for part in (entry.verifier, entry.solution):
            if entry.folder and part.folder:
                outer, inner = (self.sources.path(f).resolve() for f in (entry.folder, part.folder))
                if inner.is_relative_to(outer):
                    raise AssayError(f"{part.folder} lies in the folder that the agent is given.")
        start, solution = self._tree(entry, git), entry.solution
        below = start.over(Workspace())
        # A revision says what is gone as well as what is there.
        gone = [*solution.delete, *((solution.paths or [""]) if solution.revision else [])]
        below = below.with_hashes({path: None for path in below.files if is_under(path, gone)})
        solved = _as_tree(self._tree(solution, git).over(below))
        return FrozenTask(
            start=start,
            solved=solved,
            solution_lines=self._added_lines(start, solved),
            hidden=self._tree(entry.verifier, git),
            command=entry.verifier.command,
            checks=entry.verifier.checks,
        )

    def _added_lines(self, start: Tree, solved: Tree) -> list[str]:
        def lines(tree: Tree, path: str) -> set[str]:
            data = self.files[SNAPSHOT + tree.files[path]] if path in tree.files else b""
            text = "" if b"\0" in data else data.decode(errors="replace")
            return {line.strip() for line in text.splitlines()}

        changed = [path for path, sha in solved.files.items() if start.files.get(path) != sha]
        return sorted({new for p in changed for new in lines(solved, p) - lines(start, p)} - {""})

    def _tree(self, source: Source, git: Git | None) -> Tree:
        tree = Tree()
        if source.folder:
            tree = self._folder(source.folder)
        elif source.revision and git:
            tree = self._revision(git, source.revision, source.paths)
        for wanted in source.paths:
            if not any(is_under(path, [wanted]) for path in tree.files):
                raise AssayError(f"There is no {wanted} in {source.folder or source.revision}.")
        taken = {p: sha for p, sha in tree.files.items() if is_under(p, source.paths or [""])}
        inline = {path: self._keep(text.encode()) for path, text in source.files.items()}
        if len(taken) + len(inline) > MAX_FILES:
            raise AssayError(f"It has more than the limit of {MAX_FILES:,} files.")
        empty = Workspace(executable=frozenset(tree.executable))
        return _as_tree(empty.with_hashes(taken | inline))

    def _folder(self, written: str) -> Tree:
        if written not in self._folders:
            if not (folder := self.sources.path(written)).is_dir():
                raise AssayError(f"{written} is not a folder.")
            files = {path: self._keep(data) for path, data in read_folder(folder)}
            executable = [path for path in files if (folder / path).stat().st_mode & 0o100]
            self._folders[written] = Tree(files=files, executable=executable)
        return self._folders[written]

    def _revision(self, git: Git, revision: str, paths: list[str]) -> Tree:
        """The files of one commit, and nothing of the history around it."""
        try:
            commit = git.line("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except AssayError:
            raise AssayError(f"The repository has no revision {revision!r}.") from None
        entries = {p: e for p, e in git.committed(commit, paths).items() if e.mode in FILE_MODES}
        new = sorted({entry.blob for entry in entries.values()} - self._blobs.keys())
        names = "".join(f"{blob}\n" for blob in new).encode()
        sizes = git.run("cat-file", "--batch-check=%(objectsize)", stdin=names).split()
        check_size(revision, sum(map(int, sizes)))
        stream = io.BytesIO(git.run("cat-file", "--batch", stdin=names))
        for blob, size in zip(new, sizes, strict=True):
            stream.readline()
            self._blobs[blob] = self._keep(stream.read(int(size) + 1)[:-1])
        return Tree(
            files={path: self._blobs[entry.blob] for path, entry in entries.items()},
            executable=[path for path, entry in entries.items() if entry.mode == "100755"],
        )

    def _keep(self, data: bytes) -> str:
        sha = sha256(data)
        if SNAPSHOT + sha not in self.files:
            self.files[SNAPSHOT + sha] = data
            self._size += len(data)
        if self._size > MAX_BYTES:
            raise AssayError(f"The tasks' files pass the limit of {MAX_BYTES // 2**20:,} MB.")
        return sha


def _as_tree(workspace: Workspace) -> Tree:
    return Tree(files=dict(workspace.files), executable=sorted(workspace.executable))
