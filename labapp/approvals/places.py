"""Where a commit goes, and whether the repository still holds there what was tested."""

from dataclasses import dataclass

from labapp.catalog.git import Git
from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from methods.core.wording import first_few, shorten

FACTS = "--format=%(objectname) %(worktreepath)"
UNFINISHED = {
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "index.lock": "another git command (index.lock exists)",
}


@dataclass(frozen=True)
class Place:
    branch: str
    parent: str
    aside: bool = False
    """The branch is not checked out, so index and work tree are left alone."""
    new: bool = False


def on_checkout(git: Git, before: Bundle, after: Bundle) -> Place:
    """Raises unless the repository holds exactly `before`, in HEAD, index and work tree."""
    head, paths = git.head(), sorted({*before.files, *after.files})
    for marker, doing in UNFINISHED.items():
        if git.own_file(marker).exists():
            raise AssayError(f"The repository is in the middle of {doing}.", "conflict")
    _check_unchanged(git, head, before, after)
    if linked := [path for path in paths if git.passes_a_link(path)]:
        raise AssayError(f"The way to {linked[0]} passes a symbolic link or a file.", "conflict")
    if dirty := git.uncommitted(paths, before.folder):
        raise AssayError(
            f"{first_few(dirty)} has uncommitted changes in the repository.", "conflict"
        )
    branch = git.line("rev-parse", "--symbolic-full-name", "HEAD")
    if not branch.startswith("refs/"):
        fix = "Check out a branch, or apply to a new one."
        raise AssayError(f"The repository's HEAD is detached. {fix}", "conflict")
    return Place(branch, head)


def on_new_branch(git: Git, name: str, before: Bundle, after: Bundle) -> Place:
    head, branch = git.head(), f"refs/heads/{name}"
    if not _can_name_a_branch(git, name):
        raise AssayError(f"{shorten(name, 100)!r} cannot be the name of a git branch.")
    if git.line("for-each-ref", branch):
        raise AssayError(f"The branch {name} exists already. Choose another name.", "conflict")
    _check_unchanged(git, head, before, after)
    return Place(branch, head, aside=True, new=True)


def on_other_branch(git: Git, branch: str, before: Bundle, after: Bundle) -> Place:
    name = branch.removeprefix("refs/heads/")
    tip, _, work_tree = git.line("for-each-ref", FACTS, branch).partition(" ")
    if not tip:
        raise AssayError(f"The branch {name} is gone, and nothing is left to undo.", "conflict")
    if work_tree:
        raise AssayError(f"The branch {name} is checked out in {work_tree}.", "conflict")
    _check_unchanged(git, tip, before, after)
    return Place(branch, tip, aside=True)


def differing(git: Git, commit: str, before: Bundle, after: Bundle) -> list[str]:
    """Those paths of either bundle in which the commit is not `before`."""
    try:
        files = git.files(commit, [*before.files, *after.files, before.folder])
    except AssayError as error:
        raise AssayError(error.message, "conflict") from None
    return before.changed_paths(Bundle(before.prompts, files))


def _check_unchanged(git: Git, commit: str, before: Bundle, after: Bundle) -> None:
    if changed := differing(git, commit, before, after):
        raise AssayError(f"{first_few(changed)} has changed in the repository since.", "conflict")


def _can_name_a_branch(git: Git, name: str) -> bool:
    if len(name) > 200 or not name.isprintable() or name.startswith("refs/"):
        return False
    try:
        # Compared, since git would expand a shorthand such as @{-1}.
        return git.line("check-ref-format", "--branch", name) == name != "@"
    except AssayError:
        return False
