"""Commits that have overtaken a change: those since its test, and one that its draft predates."""

from contextlib import suppress
from difflib import get_close_matches

from labapp.approvals.destinations import differing, on_checkout
from labapp.approvals.models import Change, State
from labapp.catalog.git import Git
from methods.core.address import file_of
from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from methods.core.strings.files import files_of, held
from methods.core.wording import one_line


def changed_since(change: Change) -> list[str]:
    """The files whose later commits would make Apply refuse it."""
    is_pending = change.state in (State.WAITING, State.UNPROVEN, State.APPROVED)
    if is_pending and change.repository and change.has_files and not change.is_erased:
        with suppress(AssayError):  # Apply says what is wrong with the repository.
            git = change.repository.git_for_history
            return differing(git, git.head(), *change.bundles)
    return []


def checkout_obstacle(change: Change) -> str:
    """Why Apply would refuse the branch that is checked out. A new branch is still open to it."""
    if change.repository and not change.repository.url:
        try:
            on_checkout(change.repository.git, *change.bundles)
        except AssayError as error:
            return error.message
    return ""


def undone_commits(change: Change) -> list[str]:
    """A sentence for each prompt whose latest commit the draft takes back. That may be meant."""
    run, found = change.run, []
    if run and run.protocol.frozen.draft and change.repository and not change.is_erased:
        before, after = change.bundles
        with suppress(AssayError):  # Apply says what is wrong with the repository.
            git = change.repository.git_for_history
            paths = [path for path in before.changed_paths(after) if path in before.prompts]
            made = set(change.commits.values_list("sha", flat=True))  # Such as its rollback.
            found = [_undone(git, path, before, after, made) for path in paths]
    return list(dict.fromkeys(filter(None, found)))


def _undone(git: Git, path: str, before: Bundle, after: Bundle, made: set[str]) -> str:
    latest = git.line("log", "-1", "--first-parent", "--format=%H %P", "--", file_of(path)).split()
    if len(latest) < 2 or latest[0] in made:
        return ""
    now, then = (held(before, git.files(c, files_of(before))).get(path) for c in latest[:2])
    if then is None or now != before.files[path]:
        return ""
    old, new, draft = map(_lines, (then, before.files[path], after.files[path]))
    own = list(draft - old)
    reworded = any(get_close_matches(line, own, n=1) for line in new - old)
    if old == new or reworded or not old - new <= draft or len(old & draft) <= len(old) / 2:
        return ""
    which = one_line(git.line("show", "-s", "--format=%h by %an, of %cs", latest[0], "--"))
    return (
        f"This takes back the latest edit to {path}: commit {which}. If the draft is older than "
        "that, bring it up to date and test it again."
    )


def _lines(data: bytes) -> set[str]:
    return {line.strip() for line in data.decode(errors="replace").splitlines() if line.strip()}
