"""One reply of a judge: the form that it must have, and the checks that code makes of it."""

import json
import re
from collections.abc import Sequence

from pydantic import BaseModel, Field, ValidationError

from methods.core.canonical import Json
from methods.core.chat import Reply, Shape
from methods.core.quotes import is_quoted
from methods.core.scoring.judges.criteria import Criterion
from methods.core.scoring.words import composed
from methods.core.structured import final_object, first_json
from methods.core.wording import shorten

DIFF_MARK = re.compile(r"^[-+]", re.MULTILINE)
GAP = " […] "
"""Stands between the passages of a quote that was given as a list."""
QUOTATION_MARKS = str.maketrans("‘’“”", "''\"\"")


class Unusable(Exception):
    """Why a reply does not count, in words that the judge can act on."""


class Deduction(BaseModel, frozen=True):
    quote: str
    reason: str = ""
    points: int = Field(ge=0, le=100, strict=True)


class Rating(BaseModel, frozen=True):
    quote: str
    reason: str = ""
    deductions: list[Deduction] = []
    score: float = Field(allow_inf_nan=False)


def _object(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def shape(criteria: Sequence[Criterion]) -> Shape:
    # The evidence comes before the score, so that the score is written in view of it.
    evidence = {"quote": {"type": "string"}, "reason": {"type": "string"}}
    deductions = {"type": "array", "items": _object(**evidence, points={"type": "integer"})}
    forms = {
        1: _object(**evidence, score={"type": "number", "enum": [0, 0.5, 1]}),
        100: _object(**evidence, deductions=deductions, score={"type": "integer"}),
    }
    return Shape("judgement", _object(**{each.name: forms[each.scale] for each in criteria}))


def read_ratings(
    reply: Reply, criteria: Sequence[Criterion], work: str, version: int = 3
) -> dict[str, Rating]:
    if reply.flaw:
        raise Unusable(f"the reply was {reply.flaw.replace('_', ' ')}")
    names = [criterion.name for criterion in criteria]
    if version > 2:
        found, is_in = find_ratings(reply.text, names, work), is_plainly_quoted
    else:
        found = first_json(reply.text) if version == 1 else final_object(reply.text, names, work)
        is_in = is_quoted
    document, ratings = found or {}, {}
    # A quote of several lines of a patch may leave out their marks.
    sources = (work, DIFF_MARK.sub("", work))
    for criterion in criteria:
        try:
            rating = ratings[criterion.name] = Rating.model_validate(document.get(criterion.name))
        except ValidationError:
            raise Unusable(f"the reply has no readable rating of {criterion.name}") from None
        _check_score(criterion, rating)
        for quote in (rating.quote, *(deduction.quote for deduction in rating.deductions)):
            if not is_in(quote, *sources):
                raise Unusable(f"the quote {shorten(quote, 120)!r} is not a passage of the work")
    return ratings


def _check_score(criterion: Criterion, rating: Rating) -> None:
    if criterion.scale == 1:
        if rating.score not in (0, 0.5, 1):
            raise Unusable(f"the score of {criterion.name} is not 0, 0.5 or 1")
    elif rating.score != (left := max(0, 100 - sum(each.points for each in rating.deductions))):
        raise Unusable(f"the deductions of {criterion.name} leave {left}, not {rating.score:g}")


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
