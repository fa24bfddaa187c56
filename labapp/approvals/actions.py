"""The four things that can be done to a change, by name, for pages, API and commands alike."""

from labapp.accounts.roles import Visitor
from labapp.approvals.applying import apply, roll_back
from labapp.approvals.models import Change, State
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
) -> str:
    """Do it, and say what happened."""
    how = "."
    if action == "approve":
        assert visitor, "a review needs a reviewer"
        approve(change, visitor, reason, accept_unproven, accept_personal_data)
        how = ", as unproven." if change.unproven else "."
    elif action == "reject":
        assert visitor, "a review needs a reviewer"
        reject(change, visitor, reason)
    else:
        last = (apply if action == "apply" else roll_back)(change, visitor, branch)
        made = ", and ".join(commit.place for commit in change.last_commits)
        how = f" by {made}. {last.warning}".rstrip()
    return f"{change} is {State(change.state).label.lower()}{how}"
