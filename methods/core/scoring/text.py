"""Scorers that compare words."""

from collections import Counter
from itertools import zip_longest
from typing import Annotated

from pydantic import Field, StringConstraints

from methods.core.scoring import version_1
from methods.core.scoring.answers import acceptable_answers, entries_of, quoted_answers, unpadded
from methods.core.scoring.base import MISMATCH, Score, pass_or_fail
from methods.core.scoring.decoration import bare, gist, unlisted
from methods.core.scoring.labels import chosen
from methods.core.scoring.matcher import Matcher
from methods.core.scoring.patterns import compiles
from methods.core.scoring.words import fold, reading_of, words
from methods.core.wording import first_few


class TextMatcher(Matcher, frozen=True):
    """It compares text as it is written, so it must allow for how pandas writes a cell."""

    def wanted(self, expected: str) -> list[str]:
        answers = super().wanted(expected)
        if self.version < 3:
            return answers
        # A Python list may be the answer itself, as when the question is what a program prints.
        whole = [expected.strip()] if self._as_json(expected) != expected else []
        return list(dict.fromkeys([*answers, *map(unpadded, answers), *whole]))


class Exact(TextMatcher, frozen=True):
    """The answer equals the expected one, trimmed and in any letter case."""

    title = "Exact match"
    is_quick = True

    def compare(self, answer: str, expected: str) -> Score:
        right = (expected, bare(expected)) if self.lenient else (expected,)
        return pass_or_fail(fold(answer) in map(fold, right), answer, expected)


class Contains(TextMatcher, frozen=True):
    """The answer contains the expected one as whole words, in any letter case."""

    title = "Contains the answer"
    reads_prose = True
    within_words: bool = False
    """Also find it inside a longer word or number, as `refund` is in `refunded`."""

    is_quick = True

    def compare(self, answer: str, expected: str) -> Score:
        found = reading_of(self.version, self.within_words).has(fold(answer), fold(expected))
        return pass_or_fail(found, answer, expected)


class Pattern(Matcher, frozen=True):
    """The expected value is a regular expression, and it is found in the answer."""

    title = "Matches a pattern"
    reads_prose = True

    def listed(self, expected: str) -> list[str]:
        return quoted_answers(expected)

    def is_final(self, expected: str) -> bool:
        return True

    def problem_with_answer(self, expected: str) -> str | None:
        try:
            compiles(expected)
        except ValueError as error:
            return str(error)
        return super().problem_with_answer(expected)

    def compare(self, answer: str, expected: str) -> Score:
        if self._last_match(expected, answer) is not None:
            return Score(1.0, answer, "Correct.")
        return Score(0.0, answer, f"Wrong: the answer does not match {expected!r}.")


class TokenF1(TextMatcher, frozen=True):
    """The overlap of words between the answer and the expected one, from 0 to 1."""

    title = "Shared words"
    is_quick = True

    def compare(self, answer: str, expected: str) -> Score:
        split = version_1.WORD.findall if self.version == 1 else words
        given, wanted = Counter(split(fold(answer))), Counter(split(fold(expected)))
        if given == wanted:
            return pass_or_fail(bool(given) or answer == expected, answer, expected)
        f1 = 2 * (given & wanted).total() / (given.total() + wanted.total())
        missing, extra = (
            first_few(list(each), 20) or "none" for each in (wanted - given, given - wanted)
        )
        return Score(f1, answer, f"F1 is {f1:.2f}. Missing words: {missing}. Extra words: {extra}.")


class Choice(Matcher, frozen=True):
    """The answer chooses the expected label from a list."""

    title = "One of a list of labels"
    reads_prose = True
    labels: list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]] = Field(
        min_length=2, max_length=10_000
    )
    """Every label that an answer could be."""

    def choices(self) -> list[str]:
        return list({fold(label): label for label in self.labels}.values())

    def is_final(self, expected: str) -> bool:
        return fold(expected.strip()) in map(fold, self.labels)

    def lenient_readings(self, answer: str) -> list[str]:
        return []  # It finds the label in any prose as it is.

    def problem_with_answer(self, expected: str) -> str | None:
        listed = self.is_final(expected)
        return None if listed else f"{expected[:40]!r} is not among the scorer's labels"

    def compare(self, answer: str, expected: str) -> Score:
        if self.version == 1:
            named = version_1.chosen(fold(answer), map(fold, self.labels))
        else:
            named = chosen(answer, self.labels)
        if len(named) == 1:
            return pass_or_fail(named[0] == fold(expected), named[0], expected)
        problem = (
            f"names several labels ({first_few(named)})" if named else "names none of the labels"
        )
        return Score(0.0, "", f"Wrong: the answer {problem}, and {expected!r} was expected.")


class SeparatedList(Matcher, frozen=True):
    """The share of positions at which two separated lists agree."""

    title = "Same list"
    separator: str = Field(",", min_length=1)
    """What stands between two items."""

    def listed(self, expected: str) -> list[str]:
        """A JSON list of single items is the one right list, and no item alone is right."""
        entries = acceptable_answers(expected)
        if not entries or any(self.separator in entry for entry in entries):
            return entries
        return [self.separator.join(entries_of(expected))]

    def lenient_readings(self, answer: str) -> list[str]:
        items = unlisted(answer) or entries_of(gist(answer))
        return [self.separator.join(map(bare, self.separator.join(items).split(self.separator)))]

    def compare(self, answer: str, expected: str) -> Score:
        given, wanted = (
            [item.strip() for item in text.removesuffix(self.separator).split(self.separator)]
            for text in (answer, expected)
        )
        says = version_1.LIST_MISMATCH if self.version == 1 else MISMATCH
        wrong = [
            says.format(what=f"item {number}", got=repr(got), right=repr(right))
            for number, (got, right) in enumerate(zip_longest(given, wanted), 1)
            if got is None or right is None or fold(got) != fold(right)
        ]
        feedback = f"Wrong: {first_few(wrong, separator='; ')}." if wrong else "Correct."
        return Score(1 - len(wrong) / max(len(given), len(wanted)), answer, feedback)
