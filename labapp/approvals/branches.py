"""Which branches have an applied change today, after whatever people have done with git since."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from labapp.approvals.committing import REFLOG_MESSAGE
from labapp.approvals.models import Commit
from labapp.catalog.git import Git, short_name
from labapp.catalog.upstream import upstream_of
from methods.core.address import file_of, is_address
from methods.core.errors import AssayError
from methods.core.strings.codecs import read_string
from methods.core.wording import first_few, shorten

Files = dict[str, bytes]


@dataclass
class Whereabouts:
    git: Git
    applied: Commit
    _versions: dict[str, Files] = field(default_factory=dict)

    def to_undo(self, named: str = "") -> list[str]:
        """Its own branch, those that it was merged into, and the one that a person has named."""
        branches, own, trunks = self.git.branches().keys(), self._own_branches(), self._trunks()
        for trunk in trunks.difference(self.holders):
            self._check_pulled(trunk)
        chosen = {*own, *trunks}.intersection(self.holders)
        if self.applied.aside and not chosen & trunks:
            # It was made to be merged. A branch that was cut with it in is somebody's own work.
            chosen.update(filter(self._received_it, self.holders))
        if named:
            chosen.add(self.holder(named))
        if chosen:
            return sorted(chosen)
        if len(self.holders) == 1 and branches.isdisjoint(own):
            return self.holders
        problem = f"The branch {self.applied.branch_name} is gone or no longer has the change"
        if not self.holders:
            raise AssayError(f"{problem}, nor has another. Nothing is left to undo.", "conflict")
        others = first_few([short_name(branch) for branch in self.holders])
        raise AssayError(f"{problem}. Name the branch to undo it on: {others}.", "conflict")

    def main_holders(self) -> list[str]:
        """Those of `to_undo` that are found without reading every branch or asking a server."""
        branches = self.git.branches()
        likely = {*self._own_branches(), *self._trunks()} & branches.keys()
        return [name for name in sorted(likely) if self._has(branches[name].tip)]

    def holder(self, name: str) -> str:
        if (branch := f"refs/heads/{name}") not in self.holders:
            raise AssayError(f"No branch named {shorten(name, 100)!r} has the change.", "conflict")
        return branch

    @cached_property
    def holders(self) -> list[str]:
        return [name for name, branch in self.git.branches().items() if self._has(branch.tip)]

    def arrival(self, parent: str, trunk: str) -> str:
        """The commit that brought it to the trunk since `parent`, by any kind of merge, if any."""
        commit, since = self.applied, (trunk, f"^{parent}")
        # A conflict that was resolved by hand may leave nothing of it but its commit's message.
        said = f"Assay-Candidate: {commit.change.after}"
        said = f"Roll back Assay {str(commit.change).lower()}" if commit.reverts else said
        for version in self._history("--first-parent", "--reverse", *since, paths=self._paths):
            if self._carries(self._files(version)):
                return version
            if self._history("--fixed-strings", f"--grep={said}", version, f"^{parent}"):
                return version
        return ""

    def _trunks(self) -> set[str]:
        return {self.applied.cut_from, self.git.default_branch()} & self.git.branches().keys()

    def _own_branches(self) -> list[str]:
        """A renamed branch takes its reflog along, and with it the entry that the apply made."""
        entries = self.git.line(
            *("log", "--walk-reflogs", f"--grep-reflog=^{REFLOG_MESSAGE}$", "--format=%H %gD"),
            *("--branches", "--"),
        )
        made = [
            "refs/heads/" + short_name(entry.partition(" ")[2].rpartition("@{")[0])
            for entry in entries.splitlines()
            if entry.startswith(self.applied.sha)
        ]
        return made if made and self.applied.branch not in made else [self.applied.branch]

    def _received_it(self, branch: str) -> bool:
        tips = self.git.line("rev-list", "--walk-reflogs", branch, "--").split()
        return bool(tips) and not self._has(tips[-1])

    def _check_pulled(self, trunk: str) -> None:
        upstream = upstream_of(self.git, trunk)
        tip = upstream.tip() if upstream else ""
        if tip and self._history(tip, f"^{trunk}") and self._has(tip):
            raise AssayError(
                f"The change has reached {upstream}, but not {short_name(trunk)}. "
                "Pull it first, so that it can be undone there.",
                "conflict",
            )

    def _has(self, tip: str) -> bool:
        """Whether the change came in, by any kind of merge, and has not been taken out since."""
        before, _ = self._sides
        if self._files(tip) == before:
            return False
        since = [tip, f"^{self.applied.sha}^"]
        for version in self._history("--first-parent", *since, paths=self._paths):
            if self._files(version) == before:
                since.append(f"^{version}")
                break
            if self._carries(self._files(version)):
                return True
        # A conflict that was resolved by hand may leave nothing of it but its commit's message.
        trailer = f"--grep=Assay-Candidate: {self.applied.change.after}"
        return bool(self._history(trailer, *since))

    def _carries(self, files: Files) -> bool:
        """Whether these files have the change's edits, perhaps among others."""
        before, after = self._sides
        return all(
            self.git.has_edits(*(side.get(path, b"") for side in (files, before, after)))
            for path in self._paths
        )

    def _history(self, *arguments: str, paths: tuple[str, ...] = ()) -> list[str]:
        # Git prunes the applied commit some time after its branch is squashed and deleted.
        files = map(file_of, paths)
        return self.git.line("rev-list", "--ignore-missing", *arguments, "--", *files).split()

    def _files(self, commit: str) -> Files:
        if commit not in self._versions:
            self._versions[commit] = dict(self._read(commit))
        return self._versions[commit]

    def _read(self, commit: str) -> Iterator[tuple[str, bytes]]:
        entries = self.git.committed(commit, map(file_of, self._paths))
        for path in self._paths:
            # A string that can no longer be read counts as gone.
            with suppress(KeyError, AssayError):
                data = self.git.blob(entries[file_of(path)].blob)
                if is_address(path):
                    syntax = self.applied.change.bundles[0].form(path).syntax
                    data = read_string(path, data, syntax).text.encode()
                yield path, data

    @cached_property
    def _paths(self) -> tuple[str, ...]:
        before, after = self.applied.change.bundles
        return tuple(before.changed_paths(after))

    @cached_property
    def _sides(self) -> list[Files]:
        bundles = self.applied.change.bundles
        return [
            {path: bundle.files[path] for path in self._paths if path in bundle.files}
            for bundle in (bundles[::-1] if self.applied.reverts else bundles)
        ]
