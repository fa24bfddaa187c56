"""promptfoo's assertions as checks."""

import csv
import json
import re
from collections.abc import Mapping

from labapp.console.promptfoo.suite import Suite, as_text, filled
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.scoring.assertions import Check
from methods.core.settings import read_yaml, validate

OF_TEXT = {"contains": "contains", "starts-with": "starts_with", "llm-rubric": "rubric"}
OF_LISTS = {"contains-all": "contains", "contains-any": "contains_any"}
OF_JSON = {"is-json": "json_schema", "contains-json": "contains_json"}
CHANGES_THE_SCORE = ("transform", "contextTransform", "rubricPrompt", "config")
CELL = re.compile(
    r"(?s)((?:not-)?(?:i?contains(?:-[a-z]+)?|is-[a-z-]+|equals|regex|starts-with|word-count|similar"
    r"|levenshtein|rouge-n|bleu|gleu|meteor|cost|latency|perplexity(?:-score)?|classifier|factuality"
    r"|moderation|g-eval|(?:answer|context|model-graded)-[a-z]+|llm-rubric|javascript|python"
    r"|webhook|grade|fn|eval))(?:\([\d.]+\))?(?::(.*))?"
)
STRING = r"""(?:'([^'\\]+)'|"([^"\\]+)")"""


def from_cell(cell: str) -> dict[str, Json]:
    """An `__expected` cell of a CSV file."""
    if found := CELL.fullmatch(cell):
        kind = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
        return {"type": kind.get(found[1], found[1]), "value": (found[2] or "").strip() or None}
    return {"type": "equals", "value": cell}


def as_check(assertion: Json, variables: Mapping[str, Json], suite: Suite) -> dict[str, Json]:
    if not isinstance(assertion, dict) or not isinstance(kind := assertion.get("type"), str):
        raise AssayError("an assertion has no type")
    if option := next((key for key in CHANGES_THE_SCORE if key in assertion), None):
        raise AssayError(f"an assertion with `{option}` has no counterpart")
    value = suite.value(assertion.get("value"))
    if isinstance(value, list):
        value = [filled(each, variables) if isinstance(each, str) else each for each in value]
    value = filled(value, variables) if isinstance(value, str) else value
    check = _kind(kind.removeprefix("not-"), value)
    if kind.startswith("not-"):
        check["negate"] = not check.get("negate")
    if "weight" in assertion:
        check["weight"] = assertion["weight"]
    if metric := assertion.get("metric"):
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", filled(str(metric), variables))[:57]
        plain = name[:1].isalpha() and name not in ("score", "answered")
        check["name"] = name if plain else f"metric_{name}"
    validate(Check, check, kind)
    return check


def _kind(kind: str, value: Json) -> dict[str, Json]:
    if kind.startswith("icontains"):
        return _kind(kind[1:], value) | {"ignore_case": True}
    if kind in OF_TEXT:
        return {OF_TEXT[kind]: as_text(value)}
    if kind in OF_LISTS:
        texts = value if isinstance(value, list) else _separated(as_text(value))
        return {OF_LISTS[kind]: [*map(as_text, texts)]}
    if kind in OF_JSON:
        schema = read_yaml(value, "The schema") if isinstance(value, str) else value
        return {OF_JSON[kind]: schema or ({} if kind == "is-json" else {"type": "object"})}
    match kind, value:
        case "equals", dict() | list():
            return {"equals_json": value}
        case "equals", _:
            return {"equals": as_text(value)}
        case "regex", str():
            # In JavaScript \w, \d and \b know ASCII alone, and $ is the very end.
            return {"regex": "(?a)" + re.sub(r"(?<!\\)\$$", r"\\Z", value)}
        case "word-count", dict():
            return {f"{end}_words": number for end, number in value.items()}
        case "word-count", _:
            return {"min_words": value, "max_words": value}
        case "javascript", str() if idiom := _idiom(value.strip().removesuffix(";")):
            return idiom
    raise AssayError(f"the assertion {kind} has no counterpart")


def _separated(text: str) -> list[str]:
    [cells] = csv.reader([text.replace("\n", " ")], skipinitialspace=True)
    return [cell.strip() for cell in cells if cell.strip()]


def _idiom(code: str) -> dict[str, Json] | None:
    """The few one-line expressions that say just what a check does."""
    if found := re.fullmatch(r"output\.length\s*([<>])(=?)\s*(\d{1,9})", code):
        strict = not found[2]
        most, least = {"max_length": int(found[3]) - strict}, {"min_length": int(found[3]) + strict}
        return most if found[1] == "<" else least
    if found := re.fullmatch(rf"(!?)output\.(includes|startsWith)\({STRING}\)", code):
        kind = "contains" if found[2] == "includes" else "starts_with"
        return {kind: found[3] or found[4], "negate": bool(found[1])}
    constant = r"(true|false|null|-?(?:0|[1-9]\d{0,14}))"
    if found := re.fullmatch(
        rf"JSON\.parse\(output\)\.(\w+)\s*===\s*(?:{STRING}|{constant})", code
    ):
        wanted = {found[1]: {"const": found[2] or found[3] or json.loads(found[4])}}
        schema = {"type": "object", "required": [found[1]], "properties": wanted}
        return None if found[1] == "length" else {"json_schema": schema}
    return None
