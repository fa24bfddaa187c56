"""Scorers for answers that are JSON."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator

from methods.core.canonical import Json
from methods.core.wording import first_few, shorten
from methods.scoring.base import Score, Scorer

FENCED = re.compile(r"```(?:json)?\s*\n(.*?)```", re.DOTALL | re.IGNORECASE)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _unfenced(answer: str) -> str:
    return fenced[1].strip() if (fenced := FENCED.search(answer)) else answer


def _parse(text: str, number: type = Decimal) -> Json:
    try:
        return json.loads(text, parse_float=number, parse_constant=_refuse)
    except (RecursionError, ArithmeticError):
        raise ValueError("it is nested too deeply, or a number is too large") from None


def _differences(given: Json, wanted: Json, path: str, partial: bool) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(wanted, dict):
        for key in wanted:
            if key in given:
                yield from _differences(given[key], wanted[key], f"{path}.{key}", partial)
            else:
                yield f"{path}.{key} is missing"
        if not partial:
            yield from (f"{path}.{key} is not expected" for key in given if key not in wanted)
    elif isinstance(given, list) and isinstance(wanted, list) and len(given) == len(wanted):
        for index, (one, other) in enumerate(zip(given, wanted, strict=True)):
            yield from _differences(one, other, f"{path}[{index}]", partial)
    elif given != wanted or isinstance(given, bool) != isinstance(wanted, bool):
        got, right = (shorten(json.dumps(value, default=float), 200) for value in (given, wanted))
        yield f"{path} is {got}, not {right}"


def _score(answer: str, faults: Callable[[str], Iterable[str]]) -> Score:
    text = _unfenced(answer)
    try:
        wrong = list(faults(text))
    except (ValueError, RecursionError) as error:
        return Score(0.0, "", f"Wrong: the answer is not JSON ({error}).")
    feedback = f"Wrong: {first_few(wrong, 5, '; ')}." if wrong else "Correct."
    return Score(float(not wrong), text, feedback)


class JsonMatch(Scorer, frozen=True):
    """The answer is the same JSON as the expected one, in any layout and order of keys."""

    partial: bool = False
    """Let the answer have keys that the expected value lacks."""

    def problem_with(self, expected: str) -> str | None:
        try:
            _parse(expected)
        except ValueError as error:
            return f"the expected answer is not JSON ({error})"
        return None

    def compare(self, answer: str, expected: str) -> Score:
        return _score(
            answer, lambda a: _differences(_parse(a), _parse(expected), "$", self.partial)
        )


def _schema_errors(schema: Json, document: Json) -> list[str]:
    from jsonschema.validators import validator_for
    from referencing import Registry

    # With an empty registry, a $ref to a URL is an error and never a request.
    validator = validator_for(schema)(schema, registry=Registry())
    return [f"{e.json_path}: {shorten(e.message, 200)}" for e in validator.iter_errors(document)]


def _references(schema: Json) -> Iterator[str]:
    if isinstance(schema, dict) and isinstance(schema.get("$ref"), str):
        yield schema["$ref"]
    if isinstance(schema, dict | list):
        for member in schema.values() if isinstance(schema, dict) else schema:
            yield from _references(member)


def _sound(schema: dict[str, Json]) -> dict[str, Json]:
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        validator_for(schema).check_schema(schema)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON schema: {error.message}") from None
    except Unresolvable:
        raise ValueError(f"{reference!r} does not point into the schema itself") from None
    return schema


class JsonSchema(Scorer, frozen=True):
    """The answer is JSON that fits a schema. The expected answer is not used, and may be empty."""

    fits: Annotated[dict[str, Json], AfterValidator(_sound)]
    """The JSON schema."""

    def problem_with(self, expected: str) -> None:
        return None

    def compare(self, answer: str, expected: str) -> Score:
        return _score(answer, lambda text: _schema_errors(self.fits, _parse(text, float)))
