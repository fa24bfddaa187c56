"""The scorers for numbers and formulas."""

from fractions import Fraction

import regex
from pydantic import Field

from methods.core.scoring import formulas, numbers, version_1
from methods.core.scoring.answers import quoted_answers
from methods.core.scoring.base import Score, pass_or_fail
from methods.core.scoring.decoration import after_lead_in, bare, boxed, without_fences
from methods.core.scoring.matcher import Matcher
from methods.core.wording import shorten

INLINE = regex.compile(r"(?s)(?|(?<!\\)\$\$?([^$]+)\$|\\[(\[](.{1,1000}?)\\[)\]])")
PROSE = regex.compile(r"(?<![\\{\p{L}])\p{L}{2,} \p{L}{2,}")


def _unknown(formula: str) -> Score:
    return Score(None, formula, f"Unknown: {shorten(formula, 300)!r} is too large to work out.")


class Numeric(Matcher, frozen=True):
    """The answer's final number is within a tolerance of the expected one."""

    title = "Same number"
    reads_prose = True
    tolerance: float = Field(0, ge=0, allow_inf_nan=False)
    """The largest difference that still counts as right."""
    relative: bool = False
    """Read the tolerance as a share of the expected number."""

    def is_final(self, expected: str) -> bool:
        return self._whole(expected) is not None

    def lenient_readings(self, answer: str) -> list[str]:
        return []  # It finds the number in any prose as it is.

    def problem_with_answer(self, expected: str) -> str | None:
        if self.is_final(expected):
            return None
        return f"{expected[:40]!r} is not a number (write decimals with a point, as in 1,234.5)"

    def compare(self, answer: str, expected: str) -> Score:
        read = version_1.final_number if self.version == 1 else numbers.final_number
        try:
            found, wanted = read(answer), self._whole(expected)
        except formulas.TooLarge as large:
            return _unknown(str(large))
        if not found or wanted is None:
            return Score(0.0, "", f"Wrong: the answer has no number, and {expected} was expected.")
        # Exact arithmetic: in floats, 1.01 is not within 0.01 of 1.
        allowed = Fraction(str(self.tolerance)) * (abs(wanted) if self.relative else 1)
        written, value = found
        return pass_or_fail(abs(value - wanted) <= allowed, written, expected)

    def _whole(self, text: str) -> Fraction | None:
        return (version_1.whole_number if self.version == 1 else numbers.whole_number)(text)


class Math(Matcher, frozen=True):
    """The answer's final formula, in LaTeX, is mathematically the same as the expected one."""

    title = "Same formula"
    reads_prose = True

    def listed(self, expected: str) -> list[str]:
        return quoted_answers(expected)

    def lenient_readings(self, answer: str) -> list[str]:
        return []

    def compare(self, answer: str, expected: str) -> Score:
        if self.version > 2:
            answer = without_fences(answer)
        given, wanted = _final_formula(answer), _final_formula(expected)
        try:
            same = given.split() == wanted.split() or formulas.are_equal(given, wanted)
        except formulas.TooLarge as large:
            return _unknown(str(large))
        return pass_or_fail(same, given, wanted)


def _final_formula(text: str) -> str:
    if box := boxed(text):
        return box
    stated = after_lead_in(text)
    if stated and (inline := INLINE.match(stated)) and "$" not in stated[inline.end() :][:8]:
        return str(inline[1]).strip()
    text = stated or text
    if inlines := INLINE.findall(text):
        return str(inlines[-1]).strip()
    if not PROSE.search(text):
        return bare(text.strip().rpartition("\n")[2]).replace("**", "^")
    try:
        return found[0] if (found := numbers.final_number(text)) else ""
    except formulas.TooLarge as large:
        return str(large)
