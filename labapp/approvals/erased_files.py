"""The files of an erased run's change, from git. They may quote cases, so Assay keeps no copy."""

from collections.abc import Sequence
from contextlib import suppress

from labapp.base.artifacts import store
from labapp.catalog.git import Git
from methods.core.bundle import Bundle
from methods.core.canonical import sha256
from methods.core.errors import AssayError
from methods.core.strings.files import files_of, held


def bundle_from_history(git: Git, sha: str, commits: Sequence[str]) -> Bundle:
    """Each file by its hash, from around these commits or, after a squash, from any other."""
    outline, listing = store.get_outline(sha), store.get_json(sha)
    paths, found = files_of(outline), dict[str, bytes]()
    around = [revision for commit in commits for revision in (commit, f"{commit}^")]
    near = git.line("rev-list", "--ignore-missing", "--no-walk", *around, "--").split()
    for commit in [*near, *git.line("rev-list", "--all", "--full-history", "--", *paths).split()]:
        with suppress(AssayError):
            found |= {sha256(d): d for d in held(outline, git.files(commit, paths)).values()}
        if found.keys() >= set(listing["files"].values()):
            return Bundle.listed(listing, found.__getitem__)
    raise AssayError(
        "The run was erased, and the repository's history does not hold the files that it "
        "tested. What it changed can only be undone by hand.",
        "conflict",
    )
