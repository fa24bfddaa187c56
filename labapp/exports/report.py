"""The report inside an export: one page with no script and no link out, from the evidence alone."""

from django.conf import settings
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from labapp.base.artifacts import store
from labapp.evidence.context import run_context
from labapp.evidence.queries import case_pairs, matching_cases
from labapp.evidence.remarks import cost_in_words, notes_on
from labapp.runs.models import Run
from methods.core.diff import diff_bundles

SHOWN_CASES = 200


def html_report(run: Run) -> bytes:
    baseline, diffs = run.protocol.frozen.baseline, []
    if baseline and run.sealed:
        diffs = diff_bundles(*map(store.get_bundle, (baseline.sha256, run.sealed.sha256)))
    changed = {change: matching_cases(run, change) for change in ("broken", "fixed")}
    context = run_context(run) | {
        "standalone": True,
        "style": mark_safe((settings.ASSETS / "static/assay.css").read_text("utf-8")),
        "notes": notes_on(run),
        "cost": cost_in_words(run),
        "diffs": diffs,
        "changed": [
            (change, case_pairs(run, trials[:SHOWN_CASES]), trials.count())
            for change, trials in changed.items()
        ],
        "claims": [claim.record for claim in run.claims.all()],
    }
    return render_to_string("exports/report.html", context).encode(errors="replace")
