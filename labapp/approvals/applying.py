"""Applying an approved change, and rolling it back."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.db import transaction
from filelock import FileLock

from labapp.accounts.roles import Visitor, require
from labapp.approvals import committing, places
from labapp.approvals.message import author_of, commit_message
from labapp.approvals.models import Change, Commit, Review, State
from labapp.approvals.places import Place
from labapp.approvals.reviewing import check_evidence, evidence_hash
from labapp.base.audit.models import log
from labapp.catalog.git import Git
from labapp.catalog.models import find_repository
from methods.core.errors import AssayError

logger = logging.getLogger(__name__)


def apply(change: Change, visitor: Visitor | None, new_branch: str = "") -> Commit:
    """`visitor` is None on the command line, whose user owns the installation."""
    return _carry_out(change, visitor, reverts=False, new_branch=new_branch)


def roll_back(change: Change, visitor: Visitor | None) -> Commit:
    return _carry_out(change, visitor, reverts=True)


def finish_interrupted() -> None:
    unfinished = Commit.objects.filter(finished=False).values_list("change__repository", flat=True)
    for repository in set(unfinished):
        try:
            with _holding(repository):
                pass
        except AssayError as error:
            logger.warning("A commit to %s is unfinished: %s", repository, error.message)


def _carry_out(
    change: Change, visitor: Visitor | None, reverts: bool, new_branch: str = ""
) -> Commit:
    user = None if visitor is None else require(visitor, "review")
    if not change.repository:
        raise AssayError(f"{change} has a baseline that is not in a repository.", "conflict")
    needed, goal = (
        (State.APPLIED, State.ROLLED_BACK) if reverts else (State.APPROVED, State.APPLIED)
    )
    with _holding(change.repository) as git:
        change.refresh_from_db()
        if change.state == goal:
            done = change.commits.latest("id")
            if new_branch and done.branch != f"refs/heads/{new_branch}":
                raise AssayError(f"{change} is already applied by {done.place}.", "conflict")
            return done
        if change.state != needed:
            now = State(change.state).label.lower()
            raise AssayError(f"{change} is not {needed}: it is {now}.", "conflict")
        approval = change.reviews.filter(approved=True).latest("id")
        if not reverts:
            _check_approval(change, approval)
        place = _place(git, change, reverts, new_branch)
        commit = _prepare(git, change, approval, user, reverts, place)
        try:
            committing.move_branch(git, place, commit.sha)
        finally:
            _settle(git, commit)
        change.refresh_from_db()
        return commit


def _check_approval(change: Change, approval: Review) -> None:
    check_evidence(change)
    if (approval.candidate_sha256, approval.evidence_sha256) != (
        change.after,
        evidence_hash(change),
    ):
        raise AssayError("The candidate or its evidence is not what was approved.", "conflict")


def _place(git: Git, change: Change, reverts: bool, new_branch: str) -> Place:
    before, after = change.bundles
    if new_branch:
        return places.on_new_branch(git, new_branch, before, after)
    if not reverts:
        return places.on_checkout(git, before, after)
    applied = change.commits.latest("id")
    # Once its files have reached the checkout, by whatever kind of merge, they are undone there.
    if applied.aside and not places.differing(git, git.head(), before, after):
        return places.on_other_branch(git, applied.branch, after, before)
    return places.on_checkout(git, after, before)


def _prepare(
    git: Git, change: Change, approval: Review, user: User | None, reverts: bool, place: Place
) -> Commit:
    before, after = reversed(change.bundles) if reverts else change.bundles
    message = commit_message(change, approval, reverts)
    author = author_of(user or approval.reviewer)
    sha = committing.build_commit(git, place.parent, before, after, message, author)
    with transaction.atomic():
        # A rejection may have come in meanwhile. Once this row exists, none can.
        if not Change.objects.filter(id=change.id, state=change.state).update(state=change.state):
            raise AssayError(f"{change} was reviewed again meanwhile.", "conflict")
        return change.commits.create(
            reverts=reverts, sha=sha, branch=place.branch, aside=place.aside, user=user
        )


@contextmanager
def _holding(repository: str) -> Iterator[Git]:
    """The repository, locked against other applies, with any that crashed settled first."""
    git = find_repository(repository).git
    with FileLock(git.own_file("assay.lock")):
        for commit in Commit.objects.filter(finished=False, change__repository=repository):
            _settle(git, commit)
        yield git


def _settle(git: Git, commit: Commit) -> None:
    """Finish a commit that reached its branch, and forget one that did not."""
    if not committing.has_landed(git, commit.branch, commit.sha):
        commit.delete()
        return
    change = commit.change
    before, after = reversed(change.bundles) if commit.reverts else change.bundles
    if not commit.aside:
        committing.update_work_tree(git, commit.sha, after, before.changed_paths(after))
    with transaction.atomic():
        commit.finished = True
        commit.save()
        state = State.ROLLED_BACK if commit.reverts else State.APPLIED
        Change.objects.filter(id=change.id).update(state=state)
        detail = f"By {commit.place}"
        log(
            commit.user,
            state.label.lower(),
            change.id,
            detail + ("" if change.run_id else ", unverified"),
        )
