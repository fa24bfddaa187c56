"""A change as a patch that `git am` takes, for a repository that Assay may not write to."""

import base64
import tempfile
from pathlib import Path

from labapp.accounts.roles import Visitor, require
from labapp.approvals.committing import build_commit
from labapp.approvals.corrections import shown_bundles
from labapp.approvals.destinations import check_unchanged
from labapp.approvals.message import ASSAY, author_of, commit_message
from labapp.approvals.models import Change, State
from labapp.approvals.reviewing import check_personal_data
from labapp.base.audit.models import log
from labapp.catalog.git import Git
from labapp.catalog.upstream import check_current
from labapp.evidence.requirements import why_unacceptable
from methods.core.address import is_address
from methods.core.bundle import Bundle
from methods.core.errors import AssayError

UNAPPROVED = (State.WAITING, State.UNPROVEN, State.REJECTED, State.ROLLED_BACK)
# Whatever the host's git is set to prefer, the patch is one that any other can read.
PLAIN = (
    *("--stdout", "--binary", "--no-renames", "--no-signature", "--no-cover-letter", "--no-base"),
    *("--no-attach", "--no-thread", "--no-notes", "--no-numbered", "--no-relative", "--unified=3"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--no-signoff", "--no-from"),
)


def patch_of(change: Change, visitor: Visitor | None) -> bytes:
    """It quotes the code around a prompt, which takes the role that may read the repository."""
    user = None if visitor is None else require(visitor, "run")
    if change.is_erased:
        raise AssayError(f"{change} was erased, so it gives no patch.", "conflict")
    if shown_bundles(change) != change.bundles:
        raise AssayError(f"{change} holds a secret, so it gives no patch.", "conflict")
    if not change.has_files:
        raise AssayError(f"{change} changes no file.", "conflict")
    if change.run and (why := why_unacceptable(change.run)):
        raise AssayError(f"{change} gives no patch: {why}.", "conflict")
    if change.repository:
        patch = _from_repository(change, change.repository.git)
    else:
        with tempfile.TemporaryDirectory() as folder:
            git = Git(Path(folder))
            patch = _formatted(git, _commit(git, _holding_alone(git, change.bundles[0]), change))
    log(user, "exported", change.id, "The patch")
    return patch


def _from_repository(change: Change, git: Git) -> bytes:
    made = change.commits.filter(reverts=False, finished=True).last()
    if made and change.state not in (*UNAPPROVED, State.APPROVED) and git.has(made.sha):
        return _formatted(git, made.sha)
    check_current(git, "HEAD", change.bundles[0])
    check_unchanged(git, head := git.head(), *change.bundles)
    return _formatted(git, _commit(git, head, change))


def _holding_alone(git: Git, baseline: Bundle) -> str:
    """A commit of the baseline's files, in a new repository."""
    for path in filter(is_address, baseline.files):
        raise AssayError(
            f"{path} is a string inside a file that Assay did not keep. A patch for it needs "
            "`baseline.repo`.",
            "conflict",
        )
    git.run("init", "--bare", "--template=")
    empty = git.line("commit-tree", git.line("mktree"), "-m", "Empty", env=ASSAY)
    return build_commit(git, empty, Bundle(baseline.prompts, {}), baseline, "Baseline", ASSAY)


def _commit(git: Git, parent: str, change: Change) -> str:
    approval = None if change.state in UNAPPROVED else change.reviews.filter(approved=True).last()
    check_personal_data(change, bool(approval and approval.personal_data))
    author = author_of(approval.reviewer) if approval else ASSAY
    message = commit_message(change, approval, reverts=False)
    return build_commit(git, parent, *change.bundles, message, author)


def _formatted(git: Git, commit: str) -> bytes:
    patch = git.run("format-patch", *PLAIN, "-1", commit, "--")
    if b"\r" not in patch:
        return patch
    # `git am` takes carriage returns for a mail's own, and drops them, unless they are encoded.
    head, _, body = patch.partition(b"\n\n")
    kept = [line for line in head.split(b"\n") if not line.startswith((b"MIME-", b"Content-"))]
    kept += [b"MIME-Version: 1.0", b"Content-Type: text/plain; charset=UTF-8"]
    return b"\n".join([*kept, b"Content-Transfer-Encoding: base64", b"", base64.encodebytes(body)])
