"""The report inside an export: one page with no script and no link out, from the evidence alone."""

from django.conf import settings
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from labapp.evidence.queries import case_pairs, matching_cases
from labapp.evidence.summary import run_context
from labapp.runs.models import Run

SHOWN_CASES = 200


def html_report(run: Run) -> bytes:
    changed = {change: matching_cases(run, change) for change in ("broken", "fixed")}
    context = run_context(run) | {
        "standalone": True,
        "style": mark_safe((settings.ASSETS / "static/assay.css").read_text("utf-8")),
        "changed": [
            (change, case_pairs(run, trials[:SHOWN_CASES]), trials.count())
            for change, trials in changed.items()
        ],
        "claims": [claim.record for claim in run.claims.all()],
    }
    return render_to_string("exports/report.html", context).encode(errors="replace")
