"""The four things that can be done to a change, by name, for pages, API and commands alike."""

from labapp.accounts.roles import Visitor
from labapp.approvals.applying import apply, roll_back
from labapp.approvals.models import Change, Push, State
from labapp.approvals.reviewing import approve, reject

ACTIONS = ("approve", "reject", "apply", "rollback")


def act_on(
    change: Change,
    action: str,
    visitor: Visitor | None,
    reason: str = "",
    branch: str = "",
    accept_unproven: bool = False,
    accept_personal_data: bool = False,
    accept_revert: bool = False,
) -> str:
    """Do it, and say what happened."""
    how = "."
    if action == "approve":
        assert visitor, "a review needs a reviewer"
        approve(change, visitor, reason, accept_unproven, accept_personal_data, accept_revert)
        how = ", as unproven." if change.unproven else "."
    elif action == "reject":
        assert visitor, "a review needs a reviewer"
        reject(change, visitor, reason)
    else:
        last = (apply if action == "apply" else roll_back)(change, visitor, branch)
        if push := Push.objects.filter(commit=last).first():
            how = f". {_account(push)} {last.warning}".rstrip()
        else:
            made = ", and ".join(commit.place for commit in change.last_commits)
            how = f" by {made}. {last.warning}".rstrip()
    return f"{change} is {State(change.state).label.lower()}{how}"


def _account(push: Push) -> str:
    if push.state == Push.State.MERGED:
        return f"The branch {push.branch} was merged into {push.base}. {push.note}".rstrip()
    said = f"Pushed {push.commit.place}."
    step = (
        f"Merge it at {push.pull_request}" if push.pull_request else f"Merge it into {push.base}."
    )
    return " ".join(filter(None, [said, push.note, push.problem, step]))
