"""LaTeX formulas, read and compared by math-verify.

Its own limits are alarms, which need the main thread and would tie a score to the clock.
They are turned off, and a formula's size decides beforehand whether it is worked out.
"""

import logging
import math
import threading
from fractions import Fraction
from typing import Any

import regex

MOST_CHARACTERS, MOST_BRACKETS, DEEPEST = 300, 40, 6
MOST_GROWTH = 10_000
"""Of all exponents and factorials, multiplied together."""
HIGHEST_DEGREE = 12

GROUP = r"(?(DEFINE)(?P<group>\{(?:[^{}]|(?&group))*+\}|\((?:[^()]|(?&group))*+\)))"
EXPONENT = regex.compile(rf"{GROUP}\^\s*(?P<size>(?&group)|-?\d+|\\?\w)")
FACTORIAL = regex.compile(
    rf"{GROUP}(?:(?P<size>\d++|(?&group))\s*!|binom\s*(?P<size>(?&group))|\d[eE][-+]?(?P<size>\d+))"
)
POWER_OF_A_SUM = regex.compile(r"[)\]}|]\s*\^\s*\{?\s*-?(\d+)")
POWER_OF_A_LETTER = regex.compile(r"[a-zA-Z]\s*\^\s*\{?\s*-?(\d+)")
UNBOUNDED = regex.compile(
    r"\\(?:sum|prod|i+nt|lim|[gG]amma\s*[({\\]|choose|operatorname|det|gcd|lcm|exp\W*\\exp)"
    r"|\\frac\s*\{\s*(?:d|\\partial)|![\s)}]*!|\*\*"
)
ROOT = regex.compile(r"(?:√|(?<!\\)sqrt)(?|\(([^()]*)\)|(\d+|\w))")

_one_at_a_time = threading.Lock()  # The parser keeps its state in its classes.


class TooLarge(Exception):
    """The formula is not worked out, so nothing is known of whether it is right."""


def value_of(formula: str) -> Fraction | None:
    """The real number that it comes to, if it is one."""
    with _one_at_a_time:
        parsed = _parse(formula)[:1]
        try:
            exact = parsed[0].doit()
            return Fraction(str(exact if exact.is_Rational else exact.evalf(30)))
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError):
            return None


def are_equal(given: str, wanted: str) -> bool:
    from math_verify import verify  # type: ignore[import-untyped]

    with _one_at_a_time:
        return bool(verify(_parse(wanted), _parse(given), timeout_seconds=None))


def _parse(formula: str) -> list[Any]:
    from math_verify import LatexExtractionConfig, parse

    latex = ROOT.sub(r"\\sqrt{\1}", formula).replace("π", r"\pi ").replace("−", "-")
    if not _is_small(latex):
        raise TooLarge(formula)
    logging.getLogger("math_verify").setLevel(logging.ERROR)  # It warns of having no alarm.
    # Only its LaTeX reader: the one for plain expressions hands the text to `eval`.
    return list(parse(rf"$\boxed{{{latex}}}$", [LatexExtractionConfig()], parsing_timeout=None))


def _is_small(latex: str) -> bool:
    if len(latex) > MOST_CHARACTERS or UNBOUNDED.search(latex) or not _is_shallow(latex):
        return False
    sizes = [m["size"] for kind in (EXPONENT, FACTORIAL) for m in kind.finditer(latex)]
    if any(regex.search(r"[\d)}]\s*[\^!]|binom|\d[eE]", size) for size in sizes):
        return False  # A tower, such as 9^{9^9}.
    if _product(regex.findall(r"\d+", " ".join(sizes))) > MOST_GROWTH:
        return False
    if not regex.search(r"[a-zA-Z]", regex.sub(r"\\[a-zA-Z]+", "", latex)):
        return True
    letters = max(map(int, POWER_OF_A_LETTER.findall(latex)), default=1)
    return max(letters, _product(POWER_OF_A_SUM.findall(latex))) <= HIGHEST_DEGREE


def _is_shallow(latex: str) -> bool:
    depth = 0
    for char in latex:
        depth = max(0, depth + (char in "{([") - (char in "})]"))
        if depth > DEEPEST:
            return False
    return sum(map(latex.count, "{([")) <= MOST_BRACKETS and latex.count("|") <= DEEPEST


def _product(numbers: list[str]) -> int:
    return math.prod(max(1, int(number)) for number in numbers)
