"""What a page needs to show a change with its buttons."""

from typing import Any

from labapp.approvals.eligibility import why_unproven
from labapp.approvals.models import Change
from labapp.approvals.reviewing import APPROVABLE, REJECTABLE
from labapp.base.audit.models import Entry
from labapp.evidence.remarks import render_call
from methods.core.diff import diff_bundles


def change_context(change: Change) -> dict[str, Any]:
    before, after = change.bundles
    diffs = diff_bundles(before, after)
    beside = [diff.path for diff in diffs if diff.path not in after.prompts]
    return {
        "change": change,
        "diffs": diffs,
        "render_call": change.run and render_call(change.run, after),
        "generated_code": [path for path in beside if path.endswith(".py") and path in after.files],
        "why_unproven": change.run and why_unproven(change.run),
        "can_approve": change.state in APPROVABLE,
        "can_reject": change.state in REJECTABLE,
        "history": Entry.objects.filter(subject=change.id).reverse(),
    }
