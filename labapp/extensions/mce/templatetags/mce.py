from django import template

from labapp.runs.models import Run
from methods.core.canonical import Json

register = template.Library()


@register.simple_tag
def mce_iterations(run: Run, heat_key: str) -> list[Json]:
    """As reported, and with what was scored after the budget had cut the last one short."""
    rows = [dict(each) for each in run.metrics["iterations"]]
    scored = run.trials.filter(key=f"search/{heat_key}last-offer/case/0").values("bundle")
    if offer := run.candidates.filter(sha256__in=scored).first():
        cut_short = next(
            each for each in rows if f"Iteration {each['iteration']}, after" in offer.note
        )
        cut_short |= {"validation": round(offer.score, 4), "bundle": offer.sha256, "in_part": True}
        best = max(rows, key=lambda each: each["validation"] or 0)
        rows = [each | {"best": each is best} for each in rows]
    return rows
