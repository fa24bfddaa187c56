"""The scorer for numbers."""

import re
from decimal import Decimal
from fractions import Fraction

from pydantic import Field

from methods.scoring.base import Matcher, Score, pass_or_fail

# A sign counts only where it cannot be a hyphen, so that "2020-2021" ends in 2021.
NUMBER = re.compile(
    r"(?:(?<![\w)])(?P<sign>[-−+]))?[$€£]?"
    r"(?P<digits>(?:(?:\d{1,3}(?:,\d{3}(?!\d))+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?)"
)


def _value(match: re.Match[str]) -> Fraction:
    size = Fraction(Decimal(match["digits"].replace(",", "")))
    return -size if match["sign"] in ("-", "−") else size


def _whole(text: str) -> re.Match[str] | None:
    return NUMBER.fullmatch(text.strip().removesuffix("%").rstrip())


class Numeric(Matcher, frozen=True):
    """The last number in the answer is within a tolerance of the expected one."""

    tolerance: float = Field(0, ge=0, allow_inf_nan=False)
    """The largest difference that still counts as right."""
    relative: bool = False
    """Read the tolerance as a share of the expected number."""

    def problem_with(self, expected: str) -> str | None:
        if _whole(expected):
            return None
        return f"{expected[:40]!r} is not a number (write decimals with a point, as in 1,234.5)"

    def compare(self, answer: str, expected: str) -> Score:
        found, wanted = list(NUMBER.finditer(answer)), _whole(expected)
        if not found or not wanted:
            return Score(0.0, "", f"Wrong: the answer has no number, and {expected} was expected.")
        # Exact arithmetic: in floats, 1.01 is not within 0.01 of 1.
        allowed = Fraction(str(self.tolerance)) * (abs(_value(wanted)) if self.relative else 1)
        close = abs(_value(found[-1]) - _value(wanted)) <= allowed
        return pass_or_fail(close, found[-1][0], expected)
