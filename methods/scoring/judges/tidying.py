"""Reading a rating that says all that it must, though not in the form that was asked for."""

import json
from collections.abc import Sequence

from methods.core.canonical import Json
from methods.core.quotes import is_quoted
from methods.core.structured import final_object
from methods.scoring.words import composed

GAP = " […] "
"""Stands between the passages of a quote that was given as a list."""
QUOTATION_MARKS = str.maketrans("‘’“”", "''\"\"")


def find_ratings(text: str, names: Sequence[str], work: str) -> dict[str, Json]:
    """Each criterion's rating in the reply's last object that has any, still to be checked."""
    spellings = {form for name in names for form in (name, name.lower(), name.capitalize())}
    found = final_object(text, {*spellings, "score"}, work)
    if isinstance(found, dict) and "score" in found and not spellings & found.keys():
        # A closing summary has no quote. With one criterion, a rating needs no name.
        is_rating = "quote" in found and len(names) == 1
        found = {names[0]: found} if is_rating else final_object(text, spellings, work)
    if not isinstance(found, dict):
        return {}
    if len(found) == 1 and not spellings & found.keys():
        [wrapped] = found.values()
        found = wrapped if isinstance(wrapped, dict) else {}
    by_lower = {key.lower(): rating for key, rating in found.items()}
    return {name: _tidy(found.get(name, by_lower.get(name.lower()))) for name in names}


def _tidy(rating: Json) -> Json:
    if not isinstance(rating, dict):
        return rating
    deductions = rating.get("deductions") or []
    if isinstance(deductions, list):
        deductions = [_with_texts(each) if isinstance(each, dict) else each for each in deductions]
    return _with_texts(rating) | {"deductions": deductions}


def _with_texts(written: dict[str, Json]) -> dict[str, Json]:
    tidy = written | {
        "quote": _as_text(written.get("quote"), GAP),
        "reason": _as_text(written.get("reason"), "; "),
    }
    points = str(written.get("points")).removesuffix(".0")
    if points.isdecimal() and len(points) <= len("100"):
        tidy["points"] = int(points)
    return tidy


def _as_text(value: Json, separator: str) -> str:
    parts = value if isinstance(value, list) else [] if value is None else [value]
    texts = (p if isinstance(p, str) else json.dumps(p, ensure_ascii=False) for p in parts)
    return separator.join(texts)


def is_plainly_quoted(quote: str, *sources: str) -> bool:
    """Whether each of its passages is in the work, whatever the style of accents and quotes."""
    plain = [_plain(source) for source in sources]
    return is_quoted(quote, *sources) or all(
        is_quoted(passage, *plain) or is_quoted(passage.strip('"'), *plain)
        for passage in _plain(quote).split(GAP)
    )


def _plain(text: str) -> str:
    return composed(text).translate(QUOTATION_MARKS)
