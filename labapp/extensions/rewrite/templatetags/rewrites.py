from typing import Any

from django import template

from labapp.extensions.rewrite.export import export_of
from labapp.extensions.rewrite.table import profile_table
from labapp.extensions.rewrite.turns import Attempt, Listing, replayed
from labapp.runs.models import Run, Trial
from methods.core.errors import AssayError

register = template.Library()

PREVIEWED_TURNS = 3
MEASURES = {"mrr": "MRR", "map": "MAP", "ndcg": "NDCG", "recall": "Recall"}
STATUSES = {
    "first_turn_unchanged": "First turn",
    "unchanged": "No fallback",
    "n_a_fallback": "Fallback: N/A",
    "non_question_fallback": "Fallback: not a question",
    "no_edit_fallback": "Fallback: no edit",
}


@register.simple_tag
def rewrite_overview(run: Run) -> dict[str, Any]:
    listing = Listing(run)
    positions = listing.positions()
    try:
        export = {"export": export_of(run).description}
    except AssayError as error:
        export = {"no_export": error.message}
    return {
        "table": profile_table(run),
        "turns": listing.turns(positions[:PREVIEWED_TURNS]),
        "total": len(positions),
        "initial_fallbacks": sum(
            a.initial_fell_back for a in replayed(run) if a.status == "unchanged"
        ),
        **export,
    }


@register.filter
def attempt(trial: Trial) -> Attempt:
    return Attempt.of(trial)


@register.filter
def measure_label(name: str) -> str:
    kind, at, cutoff = name.partition("@")
    return f"{MEASURES[kind]}{at}{cutoff}"


@register.filter
def status_label(status: str) -> str:
    return STATUSES.get(status) or status.replace("_", " ").capitalize()
