"""Scorers for answers that are JSON."""

import json
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Annotated

import regex
from pydantic import AfterValidator

from methods.core.canonical import Json
from methods.core.chat import Reply
from methods.core.scoring import version_1
from methods.core.scoring.base import MISMATCH, Score
from methods.core.scoring.matcher import Matcher
from methods.core.scoring.schemas import schema_errors, sound_schema
from methods.core.structured import json_texts
from methods.core.tool_answers import RETURNED
from methods.core.wording import first_few, shorten

# Backticks inside a string close nothing.
FENCED = regex.compile(r"""(?i)(?<!`)(`{3,}+)(?:json[5c]?)?((?:"(?:[^"\\\n]|\\.)*+"?|[^`"])*+)\1""")


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _unfenced(answer: str) -> str:
    """A reply that is JSON as it stands, or else its last fenced block that is."""
    blocks = [fenced[2].strip() for fenced in FENCED.finditer(answer)]
    return next(filter(_is_json, [answer, *reversed(blocks)]), blocks[-1] if blocks else answer)


def _is_json(text: str) -> bool:
    try:
        parse_answer(text)
    except ValueError:
        return False
    return True


def parse_answer(text: str, number: type = Decimal) -> Json:
    try:
        return json.loads(text, parse_float=number, parse_constant=_refuse)
    except (RecursionError, ArithmeticError):
        raise ValueError("it is nested too deeply, or a number is too large") from None


def differences(
    given: Json, wanted: Json, path: str, partial: bool, says: str = MISMATCH
) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(wanted, dict):
        for key in wanted:
            if key in given:
                yield from differences(given[key], wanted[key], f"{path}.{key}", partial, says)
            else:
                yield f"{path}.{key} is missing"
        if not partial:
            yield from (f"{path}.{key} is not expected" for key in given if key not in wanted)
    elif isinstance(given, list) and isinstance(wanted, list) and len(given) == len(wanted):
        for index, (one, other) in enumerate(zip(given, wanted, strict=True)):
            yield from differences(one, other, f"{path}[{index}]", partial, says)
    elif given != wanted or isinstance(given, bool) != isinstance(wanted, bool):
        got, right = (shorten(json.dumps(value, default=float), 200) for value in (given, wanted))
        yield says.format(what=path, got=got, right=right)


class JsonScorer(Matcher, frozen=True):
    def read(self, reply: Reply) -> str:
        if self.version > 2 and RETURNED in reply.outputs:
            return reply.outputs[RETURNED]
        return super().read(reply)

    def listed(self, expected: str) -> list[str]:
        return [expected]

    def is_final(self, expected: str) -> bool:
        return _is_json(expected)

    def lenient_readings(self, answer: str) -> list[str]:
        """The last value among the prose. A note such as [1] does not displace an object."""
        texts = list(json_texts(answer))
        return ([text for text in texts if "{" in text] or texts)[-1:]

    def _score(self, answer: str, faults: Callable[[str], Iterable[str]]) -> Score:
        text = (version_1.unfenced if self.version == 1 else _unfenced)(self._fenced_alike(answer))
        try:
            wrong = list(faults(text))
        except (ValueError, RecursionError) as error:
            return Score(0.0, "", f"Wrong: the answer is not JSON ({error}).")
        feedback = f"Wrong: {first_few(wrong, 5, '; ')}." if wrong else "Correct."
        return Score(float(not wrong), text, feedback)


class JsonMatch(JsonScorer, frozen=True):
    """The answer is the same JSON as the expected one, in any layout and order of keys."""

    title = "Same JSON"
    partial: bool = False
    """Let the answer have keys that the expected value lacks."""

    def problem_with_answer(self, expected: str) -> str | None:
        try:
            parse_answer(expected)
        except ValueError as error:
            return f"the expected answer is not JSON ({error})"
        return None

    def compare(self, answer: str, expected: str) -> Score:
        says = version_1.JSON_MISMATCH if self.version == 1 else MISMATCH
        return self._score(
            answer,
            lambda a: differences(parse_answer(a), parse_answer(expected), "$", self.partial, says),
        )


class JsonSchema(JsonScorer, frozen=True):
    """The answer is JSON that fits a schema. The expected answer is not used, and may be empty."""

    title = "Fits a JSON schema"
    fits: Annotated[dict[str, Json], AfterValidator(sound_schema)]
    """The JSON schema."""

    def problem_with(self, expected: str) -> None:
        return None

    def compare(self, answer: str, expected: str) -> Score:
        return self._score(
            answer, lambda text: schema_errors(self.fits, parse_answer(text, float), self.version)
        )
