"""Approving and rejecting."""

from django.contrib.auth.models import User
from django.db import transaction

from labapp.accounts.roles import Visitor, require
from labapp.approvals.corrections import check_sources
from labapp.approvals.models import Change, State
from labapp.approvals.overtaken import undone_commits
from labapp.approvals.personal_data import in_words, personal_data_in
from labapp.base.audit.models import log
from labapp.catalog.models import Repository
from labapp.evidence.requirements import why_unacceptable, why_unproven
from labapp.evidence.verify import verify
from labapp.runs.models import Run
from methods.core.canonical import digest
from methods.core.errors import AssayError

MAX_REASON = 4000
APPROVABLE = (State.WAITING, State.UNPROVEN, State.ROLLED_BACK)
REJECTABLE = (State.WAITING, State.UNPROVEN, State.APPROVED)


def evidence_hash(change: Change) -> str:
    return change.run.evidence_sha256 if change.run else digest(change.sources)


def check_evidence(change: Change, accept_unproven: bool) -> None:
    """Raise unless what justifies the change still holds, and is about these very bytes."""
    if not change.run_id:
        check_sources(change)
        return
    run = Run.objects.get(id=change.run_id)
    if why := why_unacceptable(run):
        raise AssayError(f"Run {run} cannot be approved, even as unproven: {why}.", "conflict")
    if not accept_unproven and (why := why_unproven(run)):
        raise AssayError(
            f"Run {run} is not a proven keep: {why}. A reviewer may still accept it as unproven, "
            "which its commit then says.",
            "conflict",
        )
    verify(run)
    baseline, candidate = run.protocol.frozen.baseline, run.sealed
    tested = baseline and candidate and (baseline.sha256, candidate.sha256, run.repository_id)
    if tested != (change.before, change.after, change.repository_id):
        raise AssayError(f"The change is not the one that run {run} tested.", "conflict")


def barred_approver(change: Change, repository: Repository | None) -> User | None:
    return change.author if repository and repository.second_person else None


def check_personal_data(change: Change, accepted: bool) -> str:
    """Raise if the change would commit personal data that nobody accepted. Else say what it has."""
    if (found := in_words(personal_data_in(change))) and not accepted:
        raise AssayError(
            f"{change} would put personal data or secrets into git, whose history keeps them: "
            f"{found}. A reviewer must accept that when approving: with --accept-personal-data, "
            "the box on its review page, or accept_personal_data in the API.",
            "conflict",
        )
    return found


def approve(
    change: Change,
    visitor: Visitor,
    reason: str,
    accept_unproven: bool = False,
    accept_personal_data: bool = False,
    accept_revert: bool = False,
) -> None:
    reviewer = require(visitor, "review")
    change.refresh_from_db()
    if change.repository_name:
        repository = change.registered_repository()
        if reviewer == barred_approver(change, repository):
            raise AssayError(
                f"{repository} needs an approver other than the change's author.", "forbidden"
            )
    check_evidence(change, accept_unproven)
    unproven = bool(change.run and why_unproven(change.run))
    personal_data = check_personal_data(change, accept_personal_data)
    if not accept_revert and (undone := undone_commits(change)):
        raise AssayError(f"{undone[0]} If it is meant, accept the revert.", "conflict")
    _decide(change, reviewer, reason, APPROVABLE, State.APPROVED, unproven, personal_data)


def reject(change: Change, visitor: Visitor, reason: str) -> None:
    _decide(change, require(visitor, "review"), reason, REJECTABLE, State.REJECTED)


@transaction.atomic
def _decide(
    change: Change,
    reviewer: User,
    reason: str,
    allowed: tuple[State, ...],
    state: State,
    unproven: bool = False,
    personal_data: str = "",
) -> None:
    reason = reason.strip()
    if not 0 < len(reason) <= MAX_REASON:
        raise AssayError(f"Give a reason, of at most {MAX_REASON:,} characters.")
    said = {"reviewer": reviewer, "approved": state == State.APPROVED, "reason": reason}
    said["personal_data"] = personal_data
    undisturbed = Change.objects.filter(id=change.id).exclude(commits__finished=False)
    moved = undisturbed.filter(state__in=allowed).update(state=state, unproven=unproven)
    change.refresh_from_db(fields=["state", "unproven"])
    if not moved:
        if change.state != state:
            now = State(change.state).label.lower()
            raise AssayError(f"{change} is {now}, so it cannot be {state}.", "conflict")
        if change.reviews.filter(**said).exists():
            return  # The same button, pressed twice. A colleague who agrees is recorded too.
    change.reviews.create(
        **said, candidate_sha256=change.after, evidence_sha256=evidence_hash(change)
    )
    detail = f"As unproven: {reason}" if unproven else reason
    if personal_data:
        detail += f" Accepted for git: {personal_data}."
    log(reviewer, state, change.id, detail)
