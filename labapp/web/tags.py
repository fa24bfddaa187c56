"""Filters and tags of every page. They are built in, so no template loads them."""

import json
from typing import Any

from django import template
from django.template import Context, TemplateDoesNotExist
from django.template.loader import get_template
from django.utils.html import format_html

from labapp.evidence.waiting import doing, waiting_of
from labapp.runs.models import Run
from labapp.web.advice import for_a_page
from labapp.web.offers import why_not
from labapp.web.setting_names import title_of
from methods.core import spend, wording
from methods.core.diff import FileDiff
from methods.core.framework.method import Method
from methods.core.registry import METHODS
from methods.core.stats import verdict

register = template.Library()
register.filter(doing)
register.filter(why_not)
register.filter("waiting", waiting_of)

# Each tone has a sign, so that colour is never the only signal.
TONES = {
    ("good", "✓"): (
        "keep",
        "supported",
        "fixed",
        "approved",
        "applied",
        "merged",
        "passed",
        "sufficient",
    ),
    ("bad", "✕"): ("discard", "falsified", "broken", "rejected", "failed", "invalid"),
    ("warn", "?"): ("inconclusive", "unresolved", "unknown", "weakened", "instrument_limited"),
    ("warn", "!"): (
        "paused",
        "unverified",
        "unsealed",
        "errored",
        "interrupted",
        "accepted_unproven",
    ),
    ("info", "●"): ("running", "queued", "open", "waiting", "pushed", "rolling_back"),
}
PASSING = ("running", "queued", "paused")
"""States that a page may no longer vouch for, once it has lost touch with the server."""
WORDS = {"waiting": "to review", "unproven": "not proven", "accepted_unproven": "unproven"}


@register.filter
def badge(state: str) -> str:
    tone, sign = next((look for look, states in TONES.items() if state in states), ("", ""))
    return format_html(
        '<span class="badge {}"><span aria-hidden="true">{}</span> {}</span>',
        tone + (" passing" if state in PASSING else ""),
        sign,
        WORDS.get(state, state.replace("_", " ")).capitalize(),
    )


@register.filter
def advice(message: object) -> str:
    """For every error, warning and reason that Assay wrote."""
    return for_a_page(str(message))


@register.filter
def method_title(name: str) -> str:
    return title_of(name, METHODS.get(name, Method))


@register.filter
def percent(share: float | None) -> str:
    return f"{share:.1%}" if isinstance(share, int | float) else "unknown"


@register.filter
def points(share: float) -> str:
    return verdict.points(share)


@register.filter
def usd(picodollars: int) -> str:
    return spend.in_money(int(picodollars))


@register.filter
def cost(picodollars: int, priced: bool) -> str:
    """A model without prices must not pass for a free one."""
    if priced:
        return usd(picodollars)
    if picodollars:
        return format_html('{} <span class="muted small">+ unpriced</span>', usd(picodollars))
    return format_html('<span class="muted">{}</span>', "no price")


@register.filter
def refresh_seconds(run: Run) -> str:
    """A stopped run is still watched, since anyone may resume or cancel it."""
    is_final = run.is_over and not hasattr(run, "wait")
    return "" if is_final else "1" if run.is_active else "3"


@register.filter
def money(amount: str) -> str:
    return spend.money(amount)


@register.filter
def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@register.filter
def shorten(text: str, limit: int) -> str:
    return wording.shorten(text, limit)


@register.filter
def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False).encode(errors="replace").decode()


@register.simple_tag(takes_context=True)
def panel(context: Context, folder: str, name: str, place: str = "") -> str:
    """The template that a method, task or scorer brings for this place, if it brings one."""
    try:
        found = get_template(f"{folder}/{name}{place and '.'}{place}.html")
    except TemplateDoesNotExist:
        return ""
    values: dict[Any, Any] = context.flatten()
    if folder == "methods":
        values["report"] = METHODS.get(name, Method).report_type.model_validate(
            values["run"].reported
        )
    return found.render(values)


@register.simple_tag(takes_context=True)
def current(context: Context, *url_names: str) -> str:
    match = context["request"].resolver_match
    return format_html('aria-current="{}"', "page") if match and match.url_name in url_names else ""


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def lines_shown(diff: FileDiff, most: int) -> int:
    """A file of examples gets a tenth of the room, so that it does not bury the rest."""
    return most // 10 if diff.path.endswith(".jsonl") else most


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """For keys that users choose: `.items` would find a key of that name first."""
    return list(mapping.items())


@register.filter
def named(texts: dict[str, str]) -> list[tuple[str, str]]:
    """In place of `.items`, which a key of that name would hide."""
    return list(texts.items())
