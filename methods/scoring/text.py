"""Scorers that compare words."""

import unicodedata
from collections import Counter
from itertools import zip_longest
from typing import Annotated

import regex
from pydantic import Field, StringConstraints

from methods.core.wording import first_few
from methods.scoring.base import Matcher, Score, compiles, last_match, pass_or_fail

# Scripts that are written without spaces count by the character.
WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W\p{Han}\p{Hiragana}\p{Katakana}]+")


def fold(text: str) -> str:
    """Letter case and the way an accent is encoded make no other answer."""
    return unicodedata.normalize("NFC", text.casefold())


class Exact(Matcher, frozen=True):
    """The answer equals the expected one, trimmed and in any letter case."""

    def compare(self, answer: str, expected: str) -> Score:
        given, wanted = (t.strip("*_`\"'. ") if self.lenient else t for t in (answer, expected))
        return pass_or_fail(fold(given) == fold(wanted), answer, expected)


class Contains(Matcher, frozen=True):
    """The answer contains the expected one, in any letter case."""

    def compare(self, answer: str, expected: str) -> Score:
        return pass_or_fail(fold(expected) in fold(answer), answer, expected)


class Pattern(Matcher, frozen=True):
    """The expected value is a regular expression, and it is found in the answer."""

    def problem_with(self, expected: str) -> str | None:
        try:
            compiles(expected)
        except ValueError as error:
            return str(error)
        return super().problem_with(expected)

    def compare(self, answer: str, expected: str) -> Score:
        if last_match(expected, answer) is not None:
            return Score(1.0, answer, "Correct.")
        return Score(0.0, answer, f"Wrong: the answer does not match {expected!r}.")


class TokenF1(Matcher, frozen=True):
    """The overlap of words between the answer and the expected one, from 0 to 1."""

    def compare(self, answer: str, expected: str) -> Score:
        given, wanted = Counter(WORD.findall(fold(answer))), Counter(WORD.findall(fold(expected)))
        if given == wanted:
            return pass_or_fail(bool(given) or answer == expected, answer, expected)
        f1 = 2 * (given & wanted).total() / (given.total() + wanted.total())
        missing, extra = (
            first_few(list(words), 20) or "none" for words in (wanted - given, given - wanted)
        )
        return Score(f1, answer, f"F1 is {f1:.2f}. Missing words: {missing}. Extra words: {extra}.")


class Choice(Matcher, frozen=True):
    """The answer names the expected label, and no other label of a list."""

    labels: list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]] = Field(
        min_length=2, max_length=10_000
    )
    """Every label that an answer could be."""

    def problem_with(self, expected: str) -> str | None:
        listed = fold(expected.strip()) in map(fold, self.labels)
        return None if listed else f"{expected[:40]!r} is not among the scorer's labels"

    def compare(self, answer: str, expected: str) -> Score:
        # A named list matches its longest entry, so "not urgent" is not also "urgent".
        found = regex.findall(
            r"(?<!\w)\L<labels>(?!\w)", fold(answer), labels=set(map(fold, self.labels))
        )
        named = list(dict.fromkeys(found))
        if len(named) == 1:
            return pass_or_fail(named[0] == fold(expected), named[0], expected)
        problem = (
            f"names several labels ({first_few(named)})" if named else "names none of the labels"
        )
        return Score(0.0, "", f"Wrong: the answer {problem}, and {expected!r} was expected.")


class SeparatedList(Matcher, frozen=True):
    """The share of positions at which two separated lists agree."""

    separator: str = Field(",", min_length=1)
    """What stands between two items."""

    def compare(self, answer: str, expected: str) -> Score:
        given, wanted = (
            [item.strip() for item in text.removesuffix(self.separator).split(self.separator)]
            for text in (answer, expected)
        )
        wrong = [
            f"item {number} was {got!r}, not {right!r}"
            for number, (got, right) in enumerate(zip_longest(given, wanted), 1)
            if got is None or right is None or fold(got) != fold(right)
        ]
        feedback = f"Wrong: {first_few(wrong, separator='; ')}." if wrong else "Correct."
        return Score(1 - len(wrong) / max(len(given), len(wanted)), answer, feedback)
