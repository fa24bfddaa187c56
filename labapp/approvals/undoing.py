"""Whether a rollback could succeed, so that a page offers none that must fail."""

from dataclasses import dataclass

from labapp.approvals import destinations, pushing
from labapp.approvals.branches import Whereabouts
from labapp.approvals.models import Change, State
from labapp.catalog.git import Git, short_name
from methods.core.errors import AssayError


@dataclass(frozen=True)
class Rollback:
    obstacle: str = ""
    branches: tuple[str, ...] = ()
    """Where its own branch no longer has it: those of which one must be named."""


def rollback_of(change: Change) -> Rollback | None:
    """None where there is nothing to undo."""
    if not (repository := change.repository):
        return None
    try:
        if change.state == State.ROLLED_BACK and not repository.url:
            undone = change.commits.filter(reverts=True).values_list("branch", flat=True)
            return Rollback() if repository.git.branches().keys() - set(undone) else None
        if change.state != State.APPLIED:
            return None
        if not repository.url:
            return _in_a_work_tree(repository.git, change)
        try:
            return _on_a_server(repository.git_for_history, change)
        except AssayError:  # Only then is the server asked, where it may have been mended since.
            return _on_a_server(repository.git, change)
    except AssayError as error:
        return Rollback(error.message) if change.state == State.APPLIED else None


def _on_a_server(git: Git, change: Change) -> Rollback:
    pushing.undoing(git, change, pushing.unused_name(git, change, reverts=True))
    return Rollback()


def _in_a_work_tree(git: Git, change: Change) -> Rollback:
    found = Whereabouts(git, change.commits.filter(reverts=False).latest("id"))
    before, after = change.bundles
    for branch in (certain := found.main_holders()):
        destinations.on_branch(git, branch, after, before)
    if certain:
        return Rollback()
    try:
        branches = found.to_undo()
    except AssayError:
        if not found.holders:
            raise
        return Rollback(branches=tuple(map(short_name, found.holders)))
    for branch in branches:
        destinations.on_branch(git, branch, after, before)
    return Rollback()
